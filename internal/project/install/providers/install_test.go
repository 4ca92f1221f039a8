package providers

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"loam/internal/base/addr"
	"loam/internal/lang/cliconfig"
	"loam/internal/project/install/lockfile"
)

func TestLockedVersionHoldsUntilUpgrade(t *testing.T) {
	in, dir := mirrorOf(t, widget, "1.0.0", "1.1.0"), t.TempDir()
	locks, diags := in.Install(t.Context(), dir, Requirements{widget: {"< 1.1"}, addr.Builtin: nil}, nil)
	succeeds(t, diags)
	again, diags := in.Install(t.Context(), dir, Requirements{widget: nil}, locks)
	if diags != nil || len(locks) != 1 || !again.Equal(locks) || locks[widget].Version != "1.0.0" {
		t.Fatal(locks, again, diags)
	}
	_, diags = in.Install(t.Context(), dir, Requirements{widget: {">= 1.1"}}, locks)
	fails(t, diags, "init -upgrade")

	in.Upgrade = true
	newer, diags := in.Install(t.Context(), dir, Requirements{widget: nil}, locks)
	if entry := newer[widget]; diags != nil || entry.Version != "1.1.0" || len(entry.Hashes) != 1 {
		t.Fatal(newer, diags)
	}
}

func TestHashIsOpenTofus(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.zip")
	write(t, path, packageOf(release{addr.ImpliedProvider("x"), "1.0.0", "linux_amd64"}))
	if got, err := hashArchiveContent(path); got != "h1:TwA6YAq2EUKPcesc37tRnyWHL2TPtyrpWxsByfXbFmQ=" {
		t.Error(got, err)
	}
}

func TestImpliedMirrorIsLinkedAndKeepsProviderFromRegistry(t *testing.T) {
	in, required := newInstaller(t, ""), Requirements{widget: nil}
	t.Chdir(t.TempDir())
	r := release{widget, "1.0.0", Platform}
	write(t, filepath.Join(r.dir("terraform.d/plugins"), "terraform-provider-widget"), nil)
	in.Methods = Methods(in.CLI, nil, required)
	if last := in.Methods[len(in.Methods)-1]; last.Kind != cliconfig.Direct || last.Serves(widget) {
		t.Fatal(in.Methods)
	}
	_, diags := in.Install(t.Context(), ".terraform", required, nil)
	succeeds(t, diags)
	if target, err := os.Readlink(r.dir(".terraform/providers")); runtime.GOOS != "windows" && !filepath.IsAbs(target) {
		t.Error(target, err)
	}
}

func TestTerraformsPinKeepsItsVersion(t *testing.T) {
	ours := addr.ImpliedProvider("null")
	theirs := addr.Provider{Host: addr.TerraformHost, Namespace: "hashicorp", Type: "null"}
	required := Requirements{}
	required.AddStored([]addr.Provider{theirs}, addr.DefaultHost)
	locks, diags := mirrorOf(t, ours, "1.0.0", "2.0.0").Install(t.Context(), t.TempDir(), required, lockfile.File{theirs: {Version: "1.0.0", Hashes: []string{"h1:theirs"}}})
	if len(diags) != 1 || diags.HasErrors() || len(locks) != 1 || locks[ours].Version != "1.0.0" || len(locks[ours].Hashes) != 1 {
		t.Error(locks, diags)
	}
	if got := (Requirements{theirs: nil}).Resolve(theirs, addr.DefaultHost); got != theirs {
		t.Errorf("a provider that the configuration names became %s", got)
	}
}

func TestFindSaysWhyToRunInit(t *testing.T) {
	in, dir, required := mirrorOf(t, widget, "1.0.0"), t.TempDir(), Requirements{widget: nil}
	locks, _ := in.Install(t.Context(), dir, required, nil)
	found, diags := Find(dir, locks, in.CLI, required)
	if got := found[widget]; diags != nil || got.Version != "1.0.0" || got.Hash != locks[widget].Hashes[0] || filepath.Base(got.Executable) != "terraform-provider-widget_v1.0.0" {
		t.Fatal(found, diags)
	}
	_, diags = Find(dir, nil, in.CLI, required)
	fails(t, diags, "example.test/acme/widget: it is required, but the lock file has no version")
	_, diags = Find(dir, locks, in.CLI, Requirements{widget: {"2.0.0"}})
	fails(t, diags, "does not meet the constraint")
	_, diags = Find(t.TempDir(), locks, in.CLI, required)
	fails(t, diags, "is not installed")

	// A new program of the same size and time, in the same inode.
	program := found[widget].Executable
	before, err := os.Stat(program)
	must(t, err)
	write(t, program, make([]byte, before.Size()))
	must(t, os.Chtimes(program, before.ModTime(), before.ModTime()))
	_, diags = Find(dir, locks, in.CLI, required)
	fails(t, diags, "matches none of the checksums")

	_, diags = in.Install(t.Context(), dir, required, locks)
	succeeds(t, diags)
	_, diags = Find(dir, locks, in.CLI, required)
	succeeds(t, diags)
}

func TestOnlyAnIntactPrivateMemoIsBelieved(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("hashes are not remembered on Windows")
	}
	newInstaller(t, "")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "program"), []byte("content"))
	actual, err := (hasher{}).dir(dir, readFiles)
	must(t, err)
	m := newCacheEntry(dir, []string{"program"})
	if got, ok := m.load(); !ok || got != actual {
		t.Fatalf("hashing remembered %q", got)
	}
	for name, c := range map[string]struct {
		content string
		mode    os.FileMode
		how     hashMode
		want    string
	}{
		"intact":  {m.record("h1:planted"), 0o600, useCache, "h1:planted"},
		"init":    {m.record("h1:planted"), 0o600, readFiles, actual},
		"shared":  {m.record("h1:planted"), 0o666, useCache, actual},
		"damaged": {strings.Replace(m.record(actual), "h1:", "h1:x", 1), 0o600, useCache, actual},
	} {
		write(t, m.path, []byte(c.content))
		must(t, os.Chmod(m.path, c.mode))
		if got, err := (hasher{}).dir(dir, c.how); got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOverrideNeedsNoLockAndWarns(t *testing.T) {
	build := t.TempDir()
	write(t, filepath.Join(build, "terraform-provider-widget"), nil)
	in, required := newInstaller(t, fmt.Sprintf("provider_installation {\ndev_overrides { %q = %q }\n}", widget, build)), Requirements{widget: {"9.0.0"}}
	locks, diags := in.Install(t.Context(), t.TempDir(), required, nil)
	succeeds(t, diags)
	found, diags := Find(t.TempDir(), locks, in.CLI, required)
	if len(locks) > 0 || len(diags) != 1 || diags.HasErrors() || filepath.Dir(found[widget].Executable) != build {
		t.Error(locks, found, diags)
	}
}

func TestManyInitsShareOneDownload(t *testing.T) {
	g, first := newRegistry(t)
	required := Requirements{g.provider: nil}
	locks, diags := first.Install(t.Context(), t.TempDir(), required, nil)
	succeeds(t, diags)
	g.downloads.Store(0)
	first.CLI.PluginCacheDir = filepath.Join(t.TempDir(), "cache")
	failures := inParallel(make([]int, 8), func(int, int) error {
		in, dir := &Installer{CLI: first.CLI, Client: first.Client, Methods: first.Methods, Report: first.Report}, t.TempDir()
		_, diags := in.Install(t.Context(), dir, required, locks)
		_, more := Find(dir, locks, in.CLI, required)
		diags = append(diags, more...)
		if diags != nil {
			return diags
		}
		return nil
	})
	if slices.ContainsFunc(failures, func(err error) bool { return err != nil }) || g.downloads.Load() != 1 {
		t.Fatalf("%d downloads: %v", g.downloads.Load(), failures)
	}

	// Without a lock file the cache is used only if it may leave the other platforms out.
	for _, c := range []struct {
		mayBreak bool
		hashes   int
	}{{false, 3}, {true, 1}} {
		first.CLI.PluginCacheMayBreakLockFile = c.mayBreak
		locks, _ = first.Install(t.Context(), t.TempDir(), required, nil)
		if len(locks[g.provider].Hashes) != c.hashes || g.downloads.Load() != 2 {
			t.Errorf("%+v: %d downloads for %v", c, g.downloads.Load(), locks)
		}
	}
}

func TestTerraformsRegistryIsAskedOnlyIfTheUserNamesIt(t *testing.T) {
	theirs := addr.Provider{Host: addr.TerraformHost, Namespace: "hashicorp", Type: "null"}
	for _, test := range []struct {
		direct       string
		named, asked bool
	}{
		{direct: ``},
		{direct: `include = ["*/*/*", "hashicorp/*"]`},
		{direct: `include = ["registry.terraform.io/acme/*"]`},
		{direct: `include = ["registry.terraform.io/*/*"]`, asked: true},
		{named: true, asked: true},
	} {
		in := newInstaller(t, "provider_installation {\ndirect { "+test.direct+" }\n}")
		in.Methods, in.Named = Methods(in.CLI, nil, nil), map[addr.Provider]bool{theirs: test.named}
		from, err := in.sourcesOf(theirs)
		if err != nil || (len(from.list) > 0) != test.asked {
			t.Errorf("with %+v, the sources are %s: %v", test, from, err)
		}
	}
}
