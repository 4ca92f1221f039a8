package folder

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"
)

// tarOf packs entries of the forms "FILE", "LINK -> TARGET" and "HARDLINK => TARGET". A file holds its name.
func tarOf(t *testing.T, entries ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o4755, Size: int64(len(entry))}
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			header = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, " => "); ok {
			header = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}
		}
		if strings.HasSuffix(entry, "/") {
			header = &tar.Header{Name: entry, Typeflag: tar.TypeDir}
		}
		must(t, w.WriteHeader(header))
		_, err := w.Write([]byte(entry[:header.Size]))
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, content []byte) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	path := filepath.Join(t.TempDir(), "archive")
	must(t, os.WriteFile(path, content, 0o644))
	return path
}

func TestUnpackKeepsLinksInsideAndDropsSpecialModes(t *testing.T) {
	var packed bytes.Buffer
	w, err := xz.NewWriter(&packed)
	must(t, err)
	_, err = w.Write(tarOf(t, "a/file", "b/link -> ../a/file", "hard => a/file", "dangling -> nothing"))
	must(t, err)
	must(t, w.Close())
	dest := filepath.Join(t.TempDir(), "out")
	must(t, Unpack(save(t, packed.Bytes()), ArchiveFormat("module.tar.xz"), dest))
	for _, name := range []string{"a/file", "b/link", "hard"} {
		if got, err := os.ReadFile(filepath.Join(dest, name)); string(got) != "a/file" {
			t.Errorf("%s holds %q: %v", name, got, err)
		}
	}
	if info, _ := os.Stat(filepath.Join(dest, "a/file")); info.Mode()&os.ModeSetuid != 0 || info.Mode()&0o100 == 0 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestUnpackReadsGzipAndBzip2(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(tarOf(t, "./", "file"))
	must(t, errors.Join(err, w.Close()))
	for format, archive := range map[string]string{"tgz": save(t, packed.Bytes()), "tar.bz2": "testdata/file.tar.bz2"} {
		dest := filepath.Join(t.TempDir(), "out")
		must(t, Unpack(archive, format, dest))
		if got, err := os.ReadFile(filepath.Join(dest, "file")); string(got) != "file" {
			t.Errorf("%s gave %q: %v", format, got, err)
		}
	}
}

func TestUnpackSkipsLinksThatLeadOutside(t *testing.T) {
	parent := t.TempDir()
	must(t, os.WriteFile(filepath.Join(parent, "secret"), nil, 0o600))
	for _, entries := range [][]string{
		{"link -> .."},
		{"link -> " + filepath.Join(parent, "secret")},
		{"link -> link"},
		{"a/b/up -> ../..", "a/b/up/link -> ../missing"},
		{"link -> missing/../../secret"},
		{"link => ../secret"},
		{"link => " + filepath.Join(parent, "secret")},
	} {
		dest := filepath.Join(parent, "out")
		must(t, Unpack(save(t, tarOf(t, append(entries, "file")...)), "tar", dest))
		if _, err := os.Lstat(filepath.Join(dest, "link")); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%q left the link: %v", entries, err)
		}
		must(t, os.Remove(filepath.Join(dest, "file")))
		must(t, os.RemoveAll(dest))
	}
}

func TestALeadingSlashIsTheTopOfTheArchive(t *testing.T) {
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	for _, name := range []string{"/", "/a/file"} {
		_, err := w.Create(name)
		must(t, err)
	}
	must(t, w.Close())
	for format, archive := range map[string][]byte{"zip": zipped.Bytes(), "tar": tarOf(t, "/", "/a/file")} {
		dest := filepath.Join(t.TempDir(), "out")
		must(t, Unpack(save(t, archive), format, dest))
		must(t, os.Remove(filepath.Join(dest, "a/file")))
	}
}

func TestUnpackRefusesBadArchivesAndLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	for name, entries := range map[string][]string{
		"parent":           {"ok", "../escaped"},
		"slash and parent": {"/../escaped"},
		"backslash":        {`..\escaped`},
		"through a link":   {"link -> ..", "link/escaped"},
		"too many":         {"a", "b", "c", "d"},
		"too large":        {strings.Repeat("a", 150), strings.Repeat("b", 151)},
		"large by copies":  {strings.Repeat("a", 101), "b => " + strings.Repeat("a", 101), "c => b"},
	} {
		u := newUnpacker()
		u.maxBytes, u.maxEntries = 300, 3
		err := u.unpack(save(t, tarOf(t, entries...)), "tar", filepath.Join(parent, "out"))
		if left, _ := os.ReadDir(parent); err == nil || len(left) > 0 {
			t.Fatalf("%s: got %v, and left %v", name, err, left)
		}
	}
}
