package ops

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/durable"
	"loam/internal/base/environ"
	"loam/internal/base/limit"
	"loam/internal/base/timing"
	"loam/internal/model/plan"
	"loam/internal/ops/explain"
	"loam/internal/ops/remoterun"
	"loam/internal/project"
	"loam/internal/storage/planfile"
)

// SavedPlan is a plan file with its configuration loaded.
type SavedPlan struct {
	*planfile.File
	// Subject is the plan with all that is needed to explain it.
	Subject explain.Subject
}

// savePlan writes a plan file, encrypted if the configuration says so.
func (j *job) savePlan(ctx context.Context, p *plan.Plan, name string) hcl.Diagnostics {
	defer timing.Start(ctx, timing.Engine, "save the plan")()
	write, diags := j.planWriter(ctx, p)
	return append(diags, diag.FromError(CannotSavePlan, durable.StreamPrivate(j.project.Env.Path(name), write))...)
}

// The summaries of errors about plan files.
const (
	CannotSavePlan = "Cannot save the plan"
	CannotReadPlan = "Cannot read the plan"
)

func (j *job) encodePlan(ctx context.Context, p *plan.Plan) ([]byte, hcl.Diagnostics) {
	var data bytes.Buffer
	write, diags := j.planWriter(ctx, p)
	diags = append(diags, diag.FromError(CannotSavePlan, write(&data))...)
	return data.Bytes(), diags
}

// planWriter returns the function that writes a plan's file, and warnings. Only an encrypted file is held whole.
func (j *job) planWriter(ctx context.Context, p *plan.Plan) (func(io.Writer) error, hcl.Diagnostics) {
	proj := j.project
	// Making the plan needed both of these, so neither fails now.
	store, _ := proj.State.Store(ctx)
	ciphers, _ := proj.Ciphers(ctx)
	origin := planfile.Origin{Workspace: j.engine.Workspace, Backend: store.Identity, Providers: proj.Providers.Packages()}
	file, warnings := planfile.New(p, j.engine.Config, origin)
	if !ciphers.Plan.Encrypts() {
		return file.EncodeTo, warnings
	}
	return func(w io.Writer) error {
		data, err := file.Encode()
		if err == nil {
			data, err = ciphers.Plan.Seal(data)
		}
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	}, warnings
}

// ReadPlan reads a plan file, decrypting it as the project's configuration says.
func ReadPlan(ctx context.Context, proj *project.Project, name string) (SavedPlan, hcl.Diagnostics) {
	defer timing.Start(ctx, timing.Engine, "load the plan")()
	run, diags := ReadCloudPlan(proj, name)
	if diags.HasErrors() {
		return SavedPlan{}, diags
	}
	if run != nil {
		return SavedPlan{}, diag.Errorf(diag.Nowhere, "The plan is on a server",
			"%s is a saved cloud plan: it only names %s on %s, and this command needs a plan that was made here. "+
				"\"loam show\" and \"loam apply\" can use it.", name, run.RunID, run.Hostname)
	}
	if info, err := os.Stat(proj.Env.Path(name)); err == nil && info.IsDir() {
		return SavedPlan{}, diag.Errorf(diag.Nowhere, CannotReadPlan, "%s is a folder. To work in it, put -chdir=%s before the command.", name, name)
	}
	data, err := limit.State.ReadFile(proj.Env.Path(name))
	if err != nil {
		return SavedPlan{}, diag.FromError(CannotReadPlan, proj.Env.RelativeError(name, err))
	}
	return DecodePlan(ctx, proj, name, data)
}

// DecodePlan is ReadPlan for the contents of a file.
func DecodePlan(ctx context.Context, proj *project.Project, name string, data []byte) (SavedPlan, hcl.Diagnostics) {
	ciphers, diags := proj.Ciphers(ctx)
	if diags.HasErrors() {
		return SavedPlan{}, diags
	}
	var file *planfile.File
	data, err := ciphers.Plan.Open(data)
	if err == nil {
		file, err = planfile.Decode(data)
	}
	if err != nil {
		return SavedPlan{}, diag.Errorf(diag.Nowhere, CannotReadPlan, "%s cannot be used: %s.", name, err)
	}
	loader, _ := proj.Loader(ctx) // Its errors came with the ciphers.
	tree, diags := loader.LoadSnapshot(file.Config)
	if diags.HasErrors() {
		return SavedPlan{}, diags
	}
	// Any warnings were shown when the plan was made.
	return SavedPlan{file, explain.Subject{Plan: file.Plan, Config: tree, Env: proj.Env, Workspace: file.Workspace, Cwd: proj.Cwd}}, nil
}

// maxCloudPlanSize is far more than a saved cloud plan takes.
const maxCloudPlanSize = 4 << 10

// ReadCloudPlan reads the file that a remote "plan -out" writes. It returns
// nil for any other kind of file, which it leaves unread if it is large or a pipe.
func ReadCloudPlan(proj *project.Project, name string) (*remoterun.SavedPlan, hcl.Diagnostics) {
	info, err := os.Stat(proj.Env.Path(name))
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxCloudPlanSize {
		return nil, nil
	}
	data, _ := os.ReadFile(proj.Env.Path(name)) // The reader of other files reports this.
	saved, err := remoterun.DecodeSavedPlan(data)
	if err != nil {
		return nil, diag.Errorf(diag.Nowhere, CannotReadPlan, "%s cannot be used: %s.", name, err)
	}
	return saved, nil
}

// ServerOfCloudPlan is the server that can be asked about a saved cloud plan.
func ServerOfCloudPlan(ctx context.Context, proj *project.Project, progress Progress, saved *remoterun.SavedPlan) (*remoterun.Remote, hcl.Diagnostics) {
	server, diags := findServer(ctx, proj, progress)
	if server == nil && !diags.HasErrors() {
		return nil, diag.Errorf(diag.Nowhere, "The plan is on a server",
			"It is a saved cloud plan, %s on %s, but this folder is not set up for any. Use it where it was made, after \"loam init\".",
			saved.RunID, saved.Hostname)
	}
	return server, diags
}

// writeGeneratedConfig returns the file's name, or nothing if the plan generated no configuration.
func writeGeneratedConfig(env environ.Env, p *plan.Plan, name string) (string, hcl.Diagnostics) {
	var blocks strings.Builder
	for _, change := range p.Changes {
		if change.Import != nil && change.Import.Config != "" {
			blocks.WriteString("\n" + strings.TrimSpace(change.Import.Config) + "\n")
		}
	}
	if name == "" || blocks.Len() == 0 {
		return "", nil
	}
	err := createFile(env, name, "# Generated by Loam from the imported objects. Review these blocks before you apply.\n"+blocks.String())
	return name, diag.FromError("Cannot write the generated configuration", err)
}

// createFile fails if the file exists.
func createFile(env environ.Env, name, content string) error {
	file, err := os.OpenFile(env.Path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err == nil {
		_, err = file.WriteString(content)
		err = errors.Join(err, file.Close())
	}
	return env.RelativeError(name, err)
}
