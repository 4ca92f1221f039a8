package providers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/lang/cliconfig"
	"loam/internal/project/install/lockfile"
)

// Installed is a provider that is ready to run.
type Installed struct {
	// Executable is an absolute path.
	Executable string
	// Version is empty for a development override.
	Version string
	// Hash identifies the package's content.
	Hash string
}

// Find returns the installed package of each required provider but the built-in
// one, after checking it against the lock file and the constraints. With errors,
// it still returns the providers that are in order. Paths are relative to the folder of cli.Env.
func Find(dataDir string, locks lockfile.File, cli *cliconfig.Config, required Requirements) (map[addr.Provider]Installed, hcl.Diagnostics) {
	wanted := required.Installable()
	packages := make([]Installed, len(wanted))
	failures := inParallel(wanted, func(i int, p addr.Provider) (err error) {
		if dir, ok := cli.DevOverride(p); ok {
			packages[i], err = findOverride(cli, dir, p)
		} else {
			packages[i], err = findLocked(cli, dataDir, locks, p, required[p])
		}
		return err
	})
	found := map[addr.Provider]Installed{}
	diags := OverridesWarning(cli)
	for i, p := range wanted {
		if failures[i] != nil {
			diags = append(diags, diag.Errorf(diag.Nowhere, findSummary(failures[i]), "Provider %s: %v.", p, failures[i])...)
		} else {
			found[p] = packages[i]
		}
	}
	return found, diags
}

// lockError is a lock file that no longer fits the configuration.
type lockError struct{ error }

// findSummary gives the headings by which wrappers know to run init.
func findSummary(err error) string {
	if _, ok := errors.AsType[lockError](err); ok {
		return "Inconsistent dependency lock file"
	}
	return "Required plugins are not installed"
}

func findLocked(cli *cliconfig.Config, dataDir string, locks lockfile.File, p addr.Provider, wanted []string) (Installed, error) {
	entry, ok := locks[p]
	if !ok {
		return Installed{}, lockError{errors.New(`it is required, but the lock file has no version of it; run "loam init"`)}
	}
	constraints, err := ParseConstraints(wanted)
	if err == nil {
		err = constraints.checkLocked(entry.Version)
	}
	if err != nil {
		return Installed{}, lockError{err}
	}
	dir := release{p, entry.Version, Platform}.dir(installRoot(dataDir))
	hash, err := hasherFor(cli).dir(cli.Env.Path(dir), useCache)
	if errors.Is(err, fs.ErrNotExist) {
		return Installed{}, fmt.Errorf(`version %s is not installed in %s; run "loam init"`, entry.Version, installRoot(dataDir))
	}
	if err != nil {
		return Installed{}, fmt.Errorf(`%w; run "loam init"`, err)
	}
	if !accepts(entry.Hashes, hash) {
		return Installed{}, fmt.Errorf(`the package in %s matches none of the checksums in the lock file; run "loam init" to install it again`, dir)
	}
	executable, err := findExecutable(cli.Env.Path(dir), p)
	return Installed{executable, entry.Version, hash}, err
}

func findOverride(cli *cliconfig.Config, dir string, p addr.Provider) (Installed, error) {
	executable, err := findExecutable(cli.Env.Path(dir), p)
	if err != nil {
		return Installed{}, fmt.Errorf("its development override %s cannot be used: %w", dir, err)
	}
	// The folder may be one that holds many other programs.
	hash, err := hasherFor(cli).files(cli.Env.Path(dir), []string{filepath.Base(executable)}, useCache)
	return Installed{Executable: executable, Hash: hash}, err
}

// OverridesWarning names the development overrides, if there are any.
func OverridesWarning(cli *cliconfig.Config) hcl.Diagnostics {
	if len(cli.DevOverrides) == 0 {
		return nil
	}
	var list strings.Builder
	for _, p := range slices.SortedFunc(maps.Keys(cli.DevOverrides), addr.Provider.Compare) {
		list.WriteString(" - " + p.Short() + " in " + cli.DevOverrides[p] + "\n")
	}
	return diag.Warningf(diag.Nowhere, "Provider development overrides are in effect",
		"The CLI configuration replaces these providers with local builds:\n%s\nTheir versions and checksums are not checked, and a released version may be unable to read the state that they write.", list.String())
}

// inParallel runs work for each item, a few at a time, and returns the error of each.
func inParallel[T any](items []T, work func(int, T) error) []error {
	failures := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(8)
	for i, item := range items {
		group.Go(func() error {
			failures[i] = work(i, item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	return failures
}
