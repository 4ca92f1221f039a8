package providers

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"loam/internal/base/addr"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestNoCheckpointsGiveAWrongSum(t *testing.T) {
	newInstaller(t, "")
	h, path := hasher{pluginCache: t.TempDir()}, filepath.Join(t.TempDir(), "program")
	genuine := randomBytes(2*segmentSize + 100)
	write(t, path, genuine)
	_, err := h.sumFile(path)
	must(t, err)
	noted, want := h.checkpointsOf(path, int64(len(genuine))).Load(), sha256.Sum256(genuine)
	if got, err := sumFromCheckpoints(bytes.NewReader(genuine), noted); !bytes.Equal(got, want[:]) {
		t.Fatalf("the file's own checkpoints gave %x: %v", got, err)
	}

	changedAt := func(at int) []byte {
		changed := slices.Clone(genuine)
		changed[at]++
		return changed
	}
	one := len(noted) / 2
	for name, c := range map[string]struct{ file, checkpoints []byte }{
		"first segment changed": {changedAt(0), noted},
		"last segment changed":  {changedAt(2*segmentSize - 1), noted},
		"tail changed":          {changedAt(2 * segmentSize), noted},
		"cut at a checkpoint":   {genuine[:segmentSize], noted},
		"too few":               {genuine, noted[:one]},
		"first left out":        {changedAt(0), noted[one:]},
		"one repeated":          {genuine, slices.Concat(noted, noted[one:])},
		"cut short":             {genuine, noted[:one+1]},
	} {
		write(t, path, c.file)
		h.checkpointsOf(path, int64(len(c.file))).Store(c.checkpoints)
		want := sha256.Sum256(c.file)
		if got, err := h.sumFile(path); !bytes.Equal(got, want[:]) {
			t.Errorf("%s: got %x, not %x: %v", name, got, want, err)
		}
	}
}

func TestHashWhileUnpackingIsThatOfTheFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs symbolic links")
	}
	newInstaller(t, "")
	type entry struct {
		name, content string
		mode          fs.FileMode
	}
	const program = "terraform-provider-x"
	for name, entries := range map[string][]entry{
		"plain":             {{program, "genuine", 0}, {"docs/b", "b", 0}, {"docs.a", "", 0}},
		"listed twice":      {{program, "genuine", 0}, {program, "other", 0}},
		"written by a link": {{program, "genuine", 0}, {"link", program, fs.ModeSymlink}, {"link", "other", 0}},
	} {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for _, e := range entries {
			header := &zip.FileHeader{Name: e.name, Method: zip.Deflate}
			header.SetMode(e.mode | 0o644)
			w, err := archive.CreateHeader(header)
			must(t, err)
			_, err = w.Write([]byte(e.content))
			must(t, err)
		}
		must(t, archive.Close())
		path, dest := filepath.Join(t.TempDir(), "x.zip"), filepath.Join(t.TempDir(), "x")
		write(t, path, packed.Bytes())
		got, err := hasher{}.unpack(path, dest, addr.Provider{Type: "x"})
		must(t, err)
		if want, err := dirhash.HashDir(dest, "", dirhash.Hash1); got != want {
			t.Errorf("%s: got %s, not %s: %v", name, got, want, err)
		}
	}
}
