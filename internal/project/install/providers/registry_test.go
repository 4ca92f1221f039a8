package providers

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/lang/cliconfig"
	"loam/internal/project/install/lockfile"
)

func TestRegistryInstallLocksEveryPlatformsSignedHash(t *testing.T) {
	g, in := newRegistry(t)
	var said []string
	in.Report = func(line string) { said = append(said, line) }
	dir, required := t.TempDir(), Requirements{g.provider: nil}
	locks, diags := in.Install(t.Context(), dir, required, nil)
	entry, other := locks[g.provider], fmt.Sprintf("zh:%x", sha256.Sum256(g.zip(otherPlatform)))
	if entry.Version != "1.0.0" || len(entry.Hashes) != 3 || !slices.Contains(entry.Hashes, other) {
		t.Fatal(locks, diags)
	}
	if !strings.Contains(diags.Error(), "It has moved.") || !strings.Contains(said[len(said)-1], "signed, key ID "+g.signer.PrimaryKey.KeyIdString()) {
		t.Error(diags, said)
	}

	// A lock file from another platform has only the zh: hash for this one.
	entry.Hashes = entry.Hashes[1:]
	again, diags := in.Install(t.Context(), t.TempDir(), required, lockfile.File{g.provider: entry})
	if !again.Equal(locks) {
		t.Error(again, diags)
	}
}

func TestRegistryInstallLocksTheContentHashesThatTheRegistryLists(t *testing.T) {
	g, in := newRegistry(t)
	install := func(packages map[string]listedPackage) ([]string, hcl.Diagnostics) {
		g.tamper = func(d *download) { d.Packages = packages }
		locks, diags := in.Install(t.Context(), t.TempDir(), Requirements{g.provider: nil}, nil)
		return locks[g.provider].Hashes, diags
	}
	listing := func(platform, content string) listedPackage {
		return listedPackage{[]string{fmt.Sprintf("zh:%x", sha256.Sum256(g.zip(platform))), content, "h9:future"}}
	}
	plain, _ := install(nil)
	own, other := listing(Platform, plain[0]), listing(otherPlatform, "h1:other")
	got, diags := install(map[string]listedPackage{Platform: own, otherPlatform: other, "unsigned_arm": listing("unsigned_arm", "h1:unsigned")})
	if want := union(plain, []string{"h1:other"}); !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, diags, want)
	}
	if got, diags := install(map[string]listedPackage{otherPlatform: other}); !slices.Equal(got, plain) {
		t.Errorf("a list that the download cannot test gave %v (%v)", got, diags)
	}
	_, diags = install(map[string]listedPackage{Platform: listing(Platform, "h1:wrong"), otherPlatform: other})
	fails(t, diags[len(diags)-1:], "but the registry lists h1:wrong")
}

func TestDownloadsUseTheLoginInNetrc(t *testing.T) {
	g, in := newRegistry(t)
	netrc := filepath.Join(t.TempDir(), "netrc")
	write(t, netrc, []byte("\ufeffmachine 127.0.0.1\r\nlogin me\r\npassword planted\r\n"))
	t.Setenv("NETRC", netrc)
	open := g.Config.Handler
	g.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); strings.HasPrefix(r.URL.Path, "/files/") && user+":"+password != "me:planted" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	})
	if _, diags := in.Install(t.Context(), t.TempDir(), Requirements{g.provider: nil}, nil); diags.HasErrors() {
		t.Error(diags)
	}
}

func TestUntrustworthyPackageLeavesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*testRegistry, lockfile.File){
		"but its source lists": func(g *testRegistry, _ lockfile.File) { g.swapped = zipOf("terraform-provider-widget", "other") },
		"does not verify":      func(g *testRegistry, _ lockfile.File) { g.signer = newKey(t) },
		"lists no key":         func(g *testRegistry, _ lockfile.File) { g.tamper = func(d *download) { d.SigningKeys.GPG = nil } },
		"not in the release's": func(g *testRegistry, _ lockfile.File) { g.tamper = func(d *download) { d.Filename = "other.zip" } },
		"when asked for":       func(g *testRegistry, _ lockfile.File) { g.tamper = func(d *download) { d.OS = "plan9" } },
		"plugin protocol":      func(g *testRegistry, _ lockfile.File) { g.tamper = func(d *download) { d.Protocols = []string{"4.0"} } },
		"outside the archive":  func(g *testRegistry, _ lockfile.File) { g.pack = func(release) []byte { return zipOf("../../x", "") } },
		"has no program":       func(g *testRegistry, _ lockfile.File) { g.pack = func(release) []byte { return zipOf("README", "") } },
		"no package of":        func(g *testRegistry, locks lockfile.File) { locks[g.provider] = lockfile.Entry{Version: "0.1.0"} },
		"matches none": func(g *testRegistry, locks lockfile.File) {
			locks[g.provider] = lockfile.Entry{Version: "1.0.0", Hashes: []string{"h1:other"}}
		},
	} {
		g, in := newRegistry(t)
		dir, locks := t.TempDir(), lockfile.File{}
		spoil(g, locks)
		_, diags := in.Install(t.Context(), dir, Requirements{g.provider: nil}, locks)
		fails(t, diags[len(diags)-1:], want)
		if left := filesIn(dir); left != nil {
			t.Errorf("%s: left %v", want, left)
		}
	}
}

func TestUnavailableProviderIsExplained(t *testing.T) {
	g, in := newRegistry(t)
	unknown := addr.Provider{Host: g.provider.Host, Namespace: "acme", Type: "unknown"}
	for want, required := range map[string]Requirements{
		"was not found in the registry": {unknown: nil},
		"only built-in":                 {{Host: "terraform.io", Namespace: "builtin", Type: "other"}: nil},
		"has no version":                {addr.Builtin: {"1.0.0"}},
		"speaks neither":                {g.provider: {"2.0.0"}},
		`meets the constraint "3.0.0"`:  {g.provider: {"3"}},
	} {
		_, diags := in.Install(t.Context(), t.TempDir(), required, nil)
		fails(t, diags[len(diags)-1:], want)
	}
}

func TestLockAddsTheContentHashOfEachPlatform(t *testing.T) {
	g, in := newRegistry(t)
	locks, diags := in.Lock(t.Context(), []addr.Provider{g.provider}, Requirements{g.provider: nil}, nil, []string{Platform, otherPlatform})
	if hashes := locks[g.provider].Hashes; len(hashes) != 4 || !strings.HasPrefix(hashes[1], "h1:") {
		t.Error(locks, diags)
	}
}

func TestMirroredFolderServesAsBothKindsOfMirror(t *testing.T) {
	g, in := newRegistry(t)
	root, required := t.TempDir(), Requirements{g.provider: nil}
	succeeds(t, in.Mirror(t.Context(), root, required, nil, []string{Platform, otherPlatform}))
	server := httptest.NewTLSServer(http.FileServer(http.Dir(root)))
	defer server.Close()
	for _, method := range []cliconfig.Method{{Kind: cliconfig.FilesystemMirror, Location: root}, {Kind: cliconfig.NetworkMirror, Location: server.URL}} {
		in.Methods = []cliconfig.Method{method}
		locks, diags := in.Install(t.Context(), t.TempDir(), required, nil)
		if diags != nil || len(locks[g.provider].Hashes) != 1 {
			t.Fatal(method, locks, diags)
		}
	}
	must(t, os.WriteFile(release{g.provider, "1.0.0", Platform}.archive(root), g.zip(otherPlatform), 0o644))
	_, diags := in.Install(t.Context(), t.TempDir(), required, nil)
	fails(t, diags, "but its source lists")
}

func TestOnlyATrustedMirrorLocksOtherPlatforms(t *testing.T) {
	g, in := newRegistry(t)
	root, required := t.TempDir(), Requirements{g.provider: nil}
	succeeds(t, in.Mirror(t.Context(), root, required, nil, []string{Platform, otherPlatform}))
	server := httptest.NewTLSServer(http.FileServer(http.Dir(root)))
	defer server.Close()
	for trusted, want := range map[bool]int{false: 1, true: 2} {
		rc := fmt.Sprintf("provider_installation {\nnetwork_mirror {\nurl = %q\ntrust_all_hashes = %t\n}\n}", server.URL, trusted)
		in.Methods = newInstaller(t, rc).CLI.Installation.Methods
		if locks, diags := in.Install(t.Context(), t.TempDir(), required, nil); len(locks[g.provider].Hashes) != want {
			t.Error(trusted, locks, diags)
		}
	}
}
