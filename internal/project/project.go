// Package project is one root module as a value: its folder and environment, its configuration and
// variables, its backend and workspace, and its providers. Nothing in it depends on the process's
// working folder, so one process can work on several projects at once.
//
// Each part is loaded when it is first asked for, and only once. Loading returns errors. It keeps
// warnings until the next Report, so that each is shown once however many callers need that part.
package project

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/pace"
	"loam/internal/lang/cliconfig"
	"loam/internal/lang/config"
	"loam/internal/project/backendsetup"
	"loam/internal/project/install/lockfile"
	"loam/internal/project/install/providers"
	"loam/internal/provider/plugin"
	"loam/internal/secret"
	"loam/internal/storage/encryption"
)

// Project is a root module for the length of one operation. Set its fields before
// the first call of a method, and Close it afterwards.
type Project struct {
	// Env is the working folder and the environment variables.
	Env environ.Env
	// Cwd is the value of path.cwd: the folder in which the command began, before any -chdir.
	Cwd string
	// ConfigDir holds the root module. It is "." unless a command names another folder.
	ConfigDir string
	// ReadsQueries makes the root module's query files part of it.
	ReadsQueries bool
	// VarFlags holds -var and -var-file, in order.
	VarFlags []config.VarFlag
	// HiddenVariables names input variables whose values are secret, whatever their blocks say.
	HiddenVariables []string
	// Input allows questions about what is missing.
	Input bool

	// Shared is the project's own, unless it is one of several that are worked on together.
	Shared *Shared

	Progress Progress
	Prompter Prompter

	// Sources holds the files read so far, so that diagnostics can quote them.
	Sources config.Sources
	// CopiedSecrets collects the secrets without a mark that a view must hide.
	CopiedSecrets secret.Copied

	Variables Variables
	State     State
	Providers Providers

	settings lazy[*cliconfig.Config]
	locks    lazy[lockfile.File]
	loader   lazy[*config.Loader]
	root     lazy[*config.Module]
	tree     lazy[*config.Tree]
	ciphers  lazy[encryption.Ciphers]

	warningsMu sync.Mutex
	warnings   hcl.Diagnostics

	abortMu    sync.Mutex
	abortSteps []func()
}

// Shared is what several projects have in common.
type Shared struct {
	// KnownSecrets collects what diagnostics and the log must hide.
	KnownSecrets secret.Known
	Plugins      plugin.Packages
	Pace         pace.Shared
	// Downloads is nil for a project on its own.
	Downloads *providers.Downloads
}

// Progress is where a project says what it is doing. Its methods must be safe for concurrent use.
type Progress interface {
	Diagnostics(diags hcl.Diagnostics)
	Log(message string)
	// Locking and Unlocking say that taking or releasing the state's lock is slow.
	Locking()
	Unlocking()
}

// Silent is the Progress of a project that is only looked at.
var Silent Progress = silent{}

type silent struct{}

func (silent) Diagnostics(hcl.Diagnostics) {}
func (silent) Log(string)                  {}
func (silent) Locking()                    {}
func (silent) Unlocking()                  {}

// New returns the project in the folder of env. It locks its state, and asks no questions.
func New(env environ.Env, progress Progress) *Project {
	p := &Project{Env: env, ConfigDir: ".", Shared: &Shared{}, Progress: progress}
	p.Cwd, _ = env.Abs(".") // Without a working folder, reading the first file reports the problem.
	p.Variables = Variables{project: p, answers: config.Inputs{}}
	p.State = State{project: p, Lock: true}
	p.Providers = Providers{project: p}
	return p
}

// DataDir is the folder in which init keeps its results: .terraform, or what TF_DATA_DIR names.
func (p *Project) DataDir() string { return backendsetup.DataDir(p.Env) }

// Workspace is the name of the selected workspace.
func (p *Project) Workspace() (string, hcl.Diagnostics) {
	name, err := backendsetup.Workspace(p.Env)
	return name, diag.FromError("Invalid workspace", err)
}

// Settings is the user's CLI configuration. It is never nil.
func (p *Project) Settings() (*cliconfig.Config, hcl.Diagnostics) {
	return p.settings.get(p, func() (*cliconfig.Config, hcl.Diagnostics) { return cliconfig.Load(p.Env) })
}

// Locks is the dependency lock file.
func (p *Project) Locks() (lockfile.File, hcl.Diagnostics) {
	return p.locks.get(p, func() (lockfile.File, hcl.Diagnostics) { return lockfile.Read(p.Env) })
}

// Close releases the state and stops the providers.
func (p *Project) Close() hcl.Diagnostics {
	defer p.Providers.close()
	return p.State.close()
}

// OnAbort adds a step to Abort.
func (p *Project) OnAbort(step func()) {
	p.abortMu.Lock()
	defer p.abortMu.Unlock()
	p.abortSteps = append(p.abortSteps, step)
}

// Abort is for a process that must exit while an operation is still running. It releases the state's lock
// and says what is left behind. An operation that then reaches OnAbort blocks, and so starts nothing more.
func (p *Project) Abort() {
	p.abortMu.Lock()
	for _, step := range slices.Backward(p.abortSteps) {
		step()
	}
}

// KeepWarnings sets the warnings among diags aside for the next Report, and returns the errors.
func (p *Project) KeepWarnings(diags hcl.Diagnostics) (errs hcl.Diagnostics) {
	p.warningsMu.Lock()
	defer p.warningsMu.Unlock()
	for _, d := range diags {
		if d.Severity == hcl.DiagError {
			errs = append(errs, d)
		} else {
			p.warnings = append(p.warnings, d)
		}
	}
	return errs
}

// TakeWarnings returns the warnings that were set aside, and forgets them.
func (p *Project) TakeWarnings() hcl.Diagnostics {
	p.warningsMu.Lock()
	defer p.warningsMu.Unlock()
	warnings := p.warnings
	p.warnings = nil
	return warnings
}

// Report shows the warnings that were set aside together with diags, so that similar ones are grouped.
func (p *Project) Report(diags hcl.Diagnostics) {
	p.Progress.Diagnostics(append(p.TakeWarnings(), diags...))
}

// lazy is a part of a project that is loaded once.
type lazy[T any] struct {
	once  sync.Once
	value T
	errs  hcl.Diagnostics
}

func (l *lazy[T]) get(p *Project, load func() (T, hcl.Diagnostics)) (T, hcl.Diagnostics) {
	l.once.Do(func() {
		value, diags := load()
		l.value, l.errs = value, slices.Clip(p.KeepWarnings(diags))
	})
	return l.value, l.errs
}
