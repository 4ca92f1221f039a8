package providers

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"
)

func recallsTheTrueHash(t *testing.T, dir, when string) {
	t.Helper()
	want, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	if got, recallErr := (hasher{}).dir(dir, useCache); err != nil || got != want {
		t.Errorf("%s: got %q, not %q: %v, %v", when, got, want, err, recallErr)
	}
}

func TestEveryChangeToAPackageIsNoticed(t *testing.T) {
	newInstaller(t, "")
	for name, change := range map[string]func(program string){
		"overwritten": func(program string) { write(t, program, []byte("new")) },
		"replaced": func(program string) {
			write(t, program+"~", []byte("new"))
			must(t, os.Rename(program+"~", program))
		},
		"joined by a file": func(program string) { write(t, program+".so", []byte("old")) },
	} {
		dir := t.TempDir()
		program := filepath.Join(dir, "program")
		write(t, program, []byte("old"))
		recallsTheTrueHash(t, dir, "at first")
		before, err := os.Stat(program)
		must(t, err)
		change(program)
		must(t, os.Chtimes(program, before.ModTime(), before.ModTime()))
		recallsTheTrueHash(t, dir, name)
	}
}

func TestSharedOrUnwritableMemoIsHarmless(t *testing.T) {
	newInstaller(t, "")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "program"), []byte("content"))
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() { recallsTheTrueHash(t, dir, "shared") })
	}
	runs.Wait()

	cache, err := os.UserCacheDir()
	must(t, err)
	must(t, os.RemoveAll(filepath.Join(cache, "loam")))
	write(t, filepath.Join(cache, "loam"), nil)
	recallsTheTrueHash(t, dir, "unwritable")
}
