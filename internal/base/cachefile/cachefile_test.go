package cachefile

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

func newHome(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, e Entry, want, when string) {
	t.Helper()
	if got := e.Load(); string(got) != want {
		t.Errorf("%s: the entry holds %q, not %q", when, got, want)
	}
}

func (p place) file() string { return filepath.Join(p.root, p.path) }

func TestAnEntryTravelsWithThePluginCache(t *testing.T) {
	newHome(t)
	plugins, restored := t.TempDir(), t.TempDir()
	New(plugins, "kind", "new").Store([]byte("new"))
	New("", "kind", "earlier").Store([]byte("earlier"))
	holds(t, New(plugins, "kind", "earlier"), "earlier", "from the user's cache")

	newHome(t)
	must(t, os.CopyFS(restored, os.DirFS(plugins)))
	for _, key := range []string{"new", "earlier"} {
		must(t, os.Chmod(New(restored, "kind", key).shared.file(), 0o644)) // whatever the umask
		holds(t, New(restored, "kind", key), key, "on another machine")
		holds(t, New("", "kind", key), "", "without the plugin cache")
	}
}

func TestAnUnwritablePluginCacheLeavesTheUsers(t *testing.T) {
	newHome(t)
	plugins := t.TempDir()
	must(t, os.WriteFile(filepath.Join(plugins, ".loam"), nil, 0o600))
	New(plugins, "kind", "key").Store([]byte("data"))
	holds(t, New(plugins, "kind", "key"), "data", "after the store")
}

func TestADamagedOrMisplacedEntryIsNotFound(t *testing.T) {
	newHome(t)
	e, other := New("", "kind", "key"), New("", "kind", "other")
	e.Store([]byte("data"))
	content, err := os.ReadFile(e.own.file())
	must(t, err)
	must(t, os.WriteFile(other.own.file(), content, 0o600))
	holds(t, other, "", "under another name")
	for i := range content {
		damaged := slices.Clone(content)
		damaged[i]++
		for _, bad := range [][]byte{damaged, content[:i]} {
			must(t, os.WriteFile(e.own.file(), bad, 0o600))
			holds(t, e, "", "after damage")
		}
	}
}

func TestOthersCannotPlantAnEntryOrRedirectAWrite(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permissions")
	}
	newHome(t)
	e := New(t.TempDir(), "kind", "key")
	e.Store([]byte("data"))
	must(t, os.Chmod(e.shared.file(), 0o664))
	holds(t, e, "", "writable by the group")
	must(t, os.Chmod(e.shared.file(), 0o644))
	if os.Chown(e.shared.file(), os.Geteuid()+1, -1) == nil {
		holds(t, e, "", "owned by another user")
	}

	plugins, elsewhere := t.TempDir(), t.TempDir()
	must(t, os.Symlink(elsewhere, filepath.Join(plugins, ".loam")))
	New(plugins, "kind", "key").Store([]byte("data"))
	if written, err := os.ReadDir(elsewhere); len(written) > 0 || err != nil {
		t.Errorf("the link's target holds %v: %v", written, err)
	}
}

func TestAReaderSeesOnlyWholeEntries(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows may refuse to open a file that is being replaced")
	}
	newHome(t)
	e, want := New(t.TempDir(), "kind", "key"), bytes.Repeat([]byte("data"), 1000)
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 25 {
				if e.Store(want); !bytes.Equal(e.Load(), want) {
					t.Error("the entry is missing, or not whole")
				}
			}
		})
	}
	runs.Wait()
	if left, err := os.ReadDir(filepath.Dir(e.shared.file())); len(left) != 1 {
		t.Errorf("the folder holds %v: %v", left, err)
	}
}

func TestWritingAnEntryRemovesExpiredOnes(t *testing.T) {
	newHome(t)
	old, recent, then := New("", "kind", "old"), New("", "kind", "recent"), time.Now().Add(-lifetime-time.Hour)
	old.Store([]byte("old"))
	recent.Store([]byte("recent"))
	must(t, os.Chtimes(old.own.file(), then, then))
	New("", "kind", "new").Store([]byte("new"))
	holds(t, old, "", "expired")
	holds(t, recent, "recent", "not expired")
}
