package roots

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/graph"
	"loam/internal/lang/config"
	"loam/internal/lang/loamhcl"
	"loam/internal/lang/sketch"
)

// Changed gives those of some roots whose files have changed since HEAD and a Git revision parted, with edits that are not committed.
func (e *Estate) Changed(ctx context.Context, candidates []*Root, revision string) ([]*Root, hcl.Diagnostics) {
	files, deletedBackends, err := e.changedFiles(ctx, revision)
	if err != nil {
		return nil, diag.Errorf(diag.Nowhere, "Cannot tell what has changed", "-changed needs a Git work tree with the history of both HEAD and %q: %s.", revision, err)
	}
	return e.touchedBy(files, candidates), e.warnOfDeletedRoots(deletedBackends)
}

// touchedBy gives those of some roots that use any of some files, whose paths are absolute and in order.
func (e *Estate) touchedBy(files []string, candidates []*Root) []*Root {
	changes := e.newChanges(files)
	var mu sync.Mutex
	var changed []*Root
	graph.Each(runtime.GOMAXPROCS(0), candidates, func(r *Root) bool {
		if len(files) > 0 && changes.touch(r) {
			mu.Lock()
			defer mu.Unlock()
			changed = append(changed, r)
		}
		return true
	})
	slices.SortFunc(changed, byName)
	return changed
}

// warnOfDeletedRoots is given the deleted files that had a backend block.
func (e *Estate) warnOfDeletedRoots(files []string) (diags hcl.Diagnostics) {
	for _, file := range files {
		dir := filepath.Dir(file)
		if config.IsSource(filepath.Base(file)) && within(e.Cwd, dir) && !slices.ContainsFunc(e.Roots, func(r *Root) bool { return r.Env.Dir == dir }) {
			diags = append(diags, diag.Warningf(diag.Nowhere, "A root has been deleted",
				"%s is no longer a root, so no plan covers its state. Unless it has moved, any objects that it had are left as they are. "+
					"To destroy them, bring back its backend and provider blocks, and apply.", e.relative(dir))...)
		}
	}
	return diag.Distinct(diags)
}

// changedFiles lists absolute paths, in order. A renamed file is there under both names.
// It also lists those of the files that are gone, and had a backend block.
func (e *Estate) changedFiles(ctx context.Context, revision string) (files, deletedBackends []string, err error) {
	git := func(dir string, args ...string) string {
		if err != nil {
			return ""
		}
		var out []byte
		out, err = e.envIn(dir).Command(ctx, "git", args...).Output()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			err = fmt.Errorf("git %s failed: %s", args[0], cmp.Or(string(bytes.TrimSpace(failed.Stderr)), "the two have no commit in common"))
		}
		return strings.TrimSuffix(string(out), "\n")
	}
	top := resolved(filepath.FromSlash(git(e.Cwd, "rev-parse", "--show-toplevel")))
	base := git(top, "merge-base", "--end-of-options", revision, "HEAD")
	paths := func(list string) (paths []string) {
		for name := range strings.SplitSeq(list, "\x00") {
			if name != "" && !isWorkingFile(name) {
				paths = append(paths, filepath.Join(top, name))
			}
		}
		slices.Sort(paths)
		return paths
	}
	diff := func(options ...string) string {
		return git(top, slices.Concat([]string{"diff", "--name-only", "--no-renames", "--no-relative", "-z"}, options, []string{base, "--"})...)
	}
	files = paths(diff() + git(top, "ls-files", "--others", "--exclude-standard", "-z"))
	deletedBackends = paths(diff("--diff-filter=D", `-G^[^#/]*(backend +"[a-z0-9_]+" *[{]|cloud *[{]|"backend" *: *[{])`))
	return files, deletedBackends, err
}

// isWorkingFile reports whether a path is one that Loam writes as it works, and that a repository may not ignore.
func isWorkingFile(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return name == ".terraform" || name == ".loam" || strings.Contains(name, ".tfstate")
	})
}

// resolved follows the links in a path, as far as it exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// changes is the changed files of an estate.
type changes struct {
	estate *Estate
	files  []string
	// modules holds the folders of the modules that roots use, and owners those of them that a changed file belongs to.
	modules, owners map[string]bool
	// stray is set if a changed file belongs to no module.
	stray bool
}

// newChanges gives a configuration file to its own folder, and any other file to the nearest module around it.
func (e *Estate) newChanges(files []string) *changes {
	c := &changes{estate: e, files: files, modules: map[string]bool{}, owners: map[string]bool{}}
	for _, r := range e.Roots {
		for _, dir := range r.moduleFolders() {
			c.modules[dir] = true
		}
	}
	for _, file := range files {
		dir := filepath.Dir(file)
		for !c.modules[dir] && dir != filepath.Dir(dir) && !config.IsSource(filepath.Base(file)) {
			dir = filepath.Dir(dir)
		}
		c.owners[dir] = true
		c.stray = c.stray || !c.modules[dir] && !config.IsSource(filepath.Base(file))
	}
	return c
}

// moduleFolders lists the folders of the root module and of the local modules that it calls, even if they are gone.
func (r *Root) moduleFolders() []string {
	folders := r.modulePaths()
	for i, path := range folders {
		folders[i] = resolved(path)
	}
	return folders
}

// modulePaths is moduleFolders with the links left in.
func (r *Root) modulePaths() (folders []string) {
	for tree := range r.sketch.Tree.All() {
		if tree.Remote() {
			continue
		}
		for _, dir := range append(localSources(tree.Module), tree.Dir) {
			folders = append(folders, from(r.Env.Dir, dir))
		}
	}
	return folders
}

// startWith lists the changed files whose paths begin with a text.
func (c *changes) startWith(prefix string) []string {
	first, _ := slices.BinarySearch(c.files, prefix)
	last := first
	for last < len(c.files) && strings.HasPrefix(c.files[last], prefix) {
		last++
	}
	return c.files[first:last]
}

// cover reports whether a file or folder has changed, itself or as what a link or a submodule around it stands for.
func (c *changes) cover(path string) bool {
	for _, form := range []string{path, resolved(path)} {
		if len(c.startWith(form+string(filepath.Separator))) > 0 || c.leadTo(form) {
			return true
		}
	}
	return false
}

// leadTo reports whether a path is itself a changed file, or passes through a changed link or submodule.
func (c *changes) leadTo(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, found := slices.BinarySearch(c.files, path); found {
			return true
		}
	}
	return false
}

func (c *changes) touch(r *Root) bool {
	covers := func(path string) bool { return c.cover(from(r.Env.Dir, path)) }
	if slices.ContainsFunc(r.modulePaths(), c.leadTo) {
		return true
	}
	for _, dir := range r.moduleFolders() {
		if c.owners[dir] || slices.ContainsFunc(filesIn(dir), c.cover) {
			return true
		}
	}
	if r.declared.Name != "" && c.cover(filepath.Join(c.estate.Top, loamhcl.FileName)) || slices.ContainsFunc(r.argumentFiles(), covers) {
		return true
	}
	read := sketch.FilesRead(r.sketch)
	for path := range read.Paths {
		// An argument such as "/" or "../" is hardly meant as a folder to read.
		if !within(from(r.Env.Dir, path), r.Env.Dir) && covers(path) {
			return true
		}
	}
	for listing := range read.Patterns {
		if c.match(resolved(from(r.Env.Dir, listing[0])), listing[1]) {
			return true
		}
	}
	for prefix := range read.Prefixes {
		if c.mayBeRead(r, prefix) {
			return true
		}
	}
	return false
}

// filesIn lists the files of a folder, any of which may be a link to a changed one.
func filesIn(dir string) (files []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// argumentFiles lists the root's variables files and files of backend settings.
func (r *Root) argumentFiles() []string {
	files := slices.DeleteFunc(slices.Clone(r.backendConfig), func(argument string) bool { return argument == "" || strings.Contains(argument, "=") })
	for _, flag := range r.varFlags {
		if flag.File {
			files = append(files, flag.Value)
		}
	}
	return files
}

// match reports whether a changed file is one that fileset would list.
func (c *changes) match(dir, pattern string) bool {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	dir = filepath.Join(dir, base) + string(filepath.Separator)
	return slices.ContainsFunc(c.startWith(dir), func(file string) bool {
		matches, _ := doublestar.Match(rest, filepath.ToSlash(strings.TrimPrefix(file, dir)))
		return matches
	})
}

// mayBeRead is for a path of which only the beginning is known. If none of it is, it may be any file that belongs to no module.
func (c *changes) mayBeRead(r *Root, prefix string) bool {
	if prefix == "" {
		return c.stray
	}
	dir, name := filepath.Split(prefix)
	return len(c.startWith(resolved(from(r.Env.Dir, dir))+string(filepath.Separator)+name)) > 0
}
