package roots

import (
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/graph"
	"loam/internal/lang/config"
	"loam/internal/lang/funcs"
	"loam/internal/lang/loamhcl"
	"loam/internal/project/backendsetup"
	"loam/internal/project/install/lockfile"
)

// find fills in the estate's folders and its roots, without their needs.
func (e *Estate) find() hcl.Diagnostics {
	var err error
	e.Cwd, err = e.Env.Abs(".")
	if err == nil {
		e.Cwd, err = filepath.EvalSymlinks(e.Cwd)
	}
	if err != nil {
		return diag.FromError("Cannot find the current folder", err)
	}
	file, diags := e.findTop()
	declared, more := file.Roots(funcs.Table(funcs.Options{Env: e.envIn(e.Top)}))
	diags = append(diags, more...)
	folders, more := e.rootFolders()
	diags = append(diags, more...)
	if diags.HasErrors() {
		return diags
	}
	sharing := map[string]int{}
	for _, block := range declared {
		sharing[from(e.Top, block.Dir)]++
	}
	for _, dir := range folders {
		if sharing[dir] == 0 {
			diags = append(diags, e.add(e.relative(dir), dir, loamhcl.Root{}, false)...)
		}
	}
	for _, block := range declared {
		dir := from(e.Top, block.Dir)
		diags = append(diags, e.add(block.Name, dir, block, sharing[dir] > 1)...)
	}
	if len(file.Rules) > 0 && sharing[e.Top] == 0 && !slices.Contains(folders, e.Top) {
		diags = append(diags, diag.Errorf(file.Rules[0].Range, "Rule outside a root",
			"A rule acts on the root module in its own folder, and this folder is none. Put it in the %s of each root that it is for.", loamhcl.FileName)...)
	}
	e.Roots = slices.SortedFunc(maps.Values(e.byName), byName)
	return diags
}

// findTop looks upwards for a loam.hcl with root blocks, and no further than the top of a Git work tree. Without either, Cwd is the top.
func (e *Estate) findTop() (loamhcl.File, hcl.Diagnostics) {
	for e.Top = e.Cwd; ; e.Top = filepath.Dir(e.Top) {
		file, diags := loamhcl.Read(&e.Sources, e.envIn(e.Cwd), e.relative(e.Top))
		if file.HasRoots() || diags.HasErrors() || exists(filepath.Join(e.Top, ".git")) {
			return file, diags
		}
		if filepath.Dir(e.Top) == e.Top {
			e.Top = e.Cwd
			return loamhcl.Read(&e.Sources, e.envIn(e.Cwd), ".")
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// rootFolders lists the folders below Top that have the marks of a root, and that no other calls as a module.
func (e *Estate) rootFolders() ([]string, hcl.Diagnostics) {
	modules, diags := e.moduleFolders()
	var mu sync.Mutex
	var marked []string
	called := map[string]bool{}
	graph.Each(runtime.GOMAXPROCS(0), modules, func(dir string) bool {
		loader := config.Loader{Env: e.envIn(dir), Sources: &config.Sources{Dir: e.relative(dir), Shared: &e.parsed}}
		module, faults := loader.LoadModule(".")
		mu.Lock()
		defer mu.Unlock()
		if isMarkedAsRoot(dir, module) || faults.HasErrors() && mayHaveBackend(loader.Sources) {
			marked = append(marked, dir)
		}
		for _, source := range localSources(module) {
			if target, err := filepath.EvalSymlinks(filepath.Join(dir, source)); err == nil && target != dir {
				called[target] = true
			}
		}
		return true
	})
	return slices.DeleteFunc(marked, func(dir string) bool { return called[dir] }), diags
}

// moduleFolders lists the folders with configuration files. It passes over hidden ones, and does not follow links.
func (e *Estate) moduleFolders() (folders []string, diags hcl.Diagnostics) {
	_ = filepath.WalkDir(e.Top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && within(e.Cwd, path):
			diags = append(diags, diag.FromError("Cannot look for roots", err)...)
		case err != nil:
		case entry.IsDir() && !within(path, e.Cwd) && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && config.IsSource(entry.Name()):
			folders = append(folders, filepath.Dir(path))
		}
		return nil
	}) // Its errors are among the diagnostics.
	slices.Sort(folders)
	return slices.Compact(folders), diags
}

func isMarkedAsRoot(dir string, module *config.Module) bool {
	marks := []string{lockfile.Name, "terraform.tfstate", "terraform.tfstate.d"}
	return module.Backend != nil || slices.ContainsFunc(marks, func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// mayHaveBackend keeps a root from being passed over in silence because a syntax error hides its backend block.
func mayHaveBackend(sources *config.Sources) bool {
	for _, file := range sources.Files() {
		if backendBlock.Match(file.Bytes) {
			return true
		}
	}
	return false
}

var backendBlock = regexp.MustCompile(`\bbackend\s+"?\w+"?\s*\{|\bcloud\s*\{|"(backend|cloud)"\s*:`)

// localSources lists the literal paths of a module's calls.
func localSources(module *config.Module) (paths []string) {
	for _, call := range module.Calls {
		if call.Source == nil {
			continue
		}
		source, diags := call.Source.Value(nil)
		if diags.HasErrors() || source.Type() != cty.String || source.IsNull() {
			continue
		}
		if dir, local := (config.Request{Parent: &config.Tree{Module: module}, Source: source.AsString()}).LocalDir(); local {
			paths = append(paths, dir)
		}
	}
	return paths
}

// envIn is the command's environment in another folder. The paths of the CLI configuration stay relative to where the command runs.
func (e *Estate) envIn(dir string) environ.Env {
	env := e.Env
	env.Dir = dir
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "TF_PLUGIN_CACHE_DIR"} {
		if path := env.Get(name); path != "" && !filepath.IsAbs(path) {
			env = env.With(name, from(e.Cwd, path))
		}
	}
	return env
}

// add adds a root. One that shares its folder, or a TF_DATA_DIR, with others gets a data folder of its own.
func (e *Estate) add(name, dir string, block loamhcl.Root, sharesFolder bool) hcl.Diagnostics {
	if other := e.byName[name]; other != nil {
		return diag.Errorf(block.Range, "Duplicate root", "There is already a root named %q, in %s. Give this one another label.", name, other.Dir)
	}
	if !hasSources(dir) {
		return diag.Errorf(block.Range, "No configuration files", "The root %q is to be in %s, which has no .tf or .tofu file.", name, e.relative(dir))
	}
	r := &Root{Name: name, Dir: e.relative(dir), Env: e.envIn(dir), declared: block}
	if data := backendsetup.DataDir(r.Env); sharesFolder || filepath.IsAbs(data) {
		r.Env = r.Env.With("TF_DATA_DIR", filepath.Join(data, "roots", "_"+url.QueryEscape(name)))
	}
	if block.Workspace != "" {
		r.Env = r.Env.With(backendsetup.WorkspaceEnv, block.Workspace)
	}
	e.setArguments(r)
	e.byName[name] = r
	return nil
}

func hasSources(dir string) bool {
	entries, _ := os.ReadDir(dir) // A missing folder has none.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return config.IsSource(entry.Name()) })
}

// setArguments gives a root the variables and backend settings of its block, and then those of the command.
func (e *Estate) setArguments(r *Root) {
	pathFrom := func(base, path string) string {
		if relative, err := filepath.Rel(r.Env.Dir, from(base, path)); err == nil && !filepath.IsAbs(path) {
			return relative
		}
		return from(base, path)
	}
	for _, path := range r.declared.VarFiles {
		r.varFlags = append(r.varFlags, config.VarFlag{File: true, Value: pathFrom(e.Top, path)})
	}
	for name, value := range r.declared.VariableValues() {
		r.varFlags = append(r.varFlags, config.VarFlag{Value: name, Parsed: &config.Input{Value: value, Source: loamhcl.FileName}})
	}
	for _, flag := range e.VarFlags {
		if flag.File {
			flag.Value = pathFrom(e.Cwd, flag.Value)
		}
		r.varFlags = append(r.varFlags, flag)
	}
	for _, path := range r.declared.BackendFiles {
		r.backendConfig = append(r.backendConfig, pathFrom(e.Top, path))
	}
	r.backendConfig = append(r.backendConfig, r.declared.BackendSettings()...)
	for _, argument := range e.BackendConfig {
		if argument != "" && !strings.Contains(argument, "=") {
			argument = pathFrom(e.Cwd, argument)
		}
		r.backendConfig = append(r.backendConfig, argument)
	}
}
