package folder

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/ulikunitz/xz"

	"loam/internal/base/limit"
	"loam/internal/base/notice"
)

// formats lists the kinds of archive by the endings of their names.
var formats = []string{"zip", "tar.gz", "tgz", "tar.bz2", "tar.tbz2", "tbz2", "tar.xz", "txz", "tar"}

// ArchiveFormat returns the format that a file's name implies, or "".
func ArchiveFormat(name string) string {
	for _, format := range formats {
		if strings.HasSuffix(name, "."+format) {
			return format
		}
	}
	return ""
}

// DetectFormat tells an archive's format by its first bytes.
func DetectFormat(archive string) (string, error) {
	file, err := os.Open(archive)
	if err != nil {
		return "", err
	}
	start, err := io.ReadAll(io.LimitReader(file, 8))
	err = errors.Join(err, file.Close())
	for magic, format := range map[string]string{"PK": "zip", "\x1f\x8b": "tar.gz", "BZh": "tar.bz2", "\xfd7zXZ": "tar.xz"} {
		if strings.HasPrefix(string(start), magic) {
			return format, err
		}
	}
	return "tar", err
}

// Unpack extracts an archive into the new folder dest. On an error it removes dest.
func Unpack(archive, format, dest string) error {
	return newUnpacker().unpack(archive, format, dest)
}

// Copier writes the content of one file, as io.Copy does. The name has forward slashes.
// Unless isNew is set, the write replaces a file or goes through a link.
type Copier func(name string, isNew bool, to io.Writer, from io.Reader) (int64, error)

// UnpackZip is Unpack for a caller who must see what is written.
func UnpackZip(archive, dest string, copier Copier) error {
	u := newUnpacker()
	u.copy = copier
	return u.unpack(archive, "zip", dest)
}

func newUnpacker() *unpacker {
	return &unpacker{
		maxBytes: int64(limit.Archive), maxEntries: limit.ArchiveEntries,
		copy: func(_ string, _ bool, to io.Writer, from io.Reader) (int64, error) { return io.Copy(to, from) },
	}
}

type unpacker struct {
	maxBytes, bytes     int64
	maxEntries, entries int
	copy                Copier
	root                *os.Root
	links               []string
}

func (u *unpacker) unpack(archive, format, dest string) (err error) {
	if err := os.Mkdir(dest, 0o755); err != nil {
		return err
	}
	if u.root, err = os.OpenRoot(dest); err != nil {
		return err
	}
	if format == "zip" {
		err = u.readZip(archive)
	} else {
		err = u.readTar(archive, format)
	}
	if err == nil {
		err = u.dropOutwardLinks()
	}
	if err = errors.Join(err, u.root.Close()); err != nil {
		return errors.Join(fmt.Errorf("cannot unpack the %s archive: %w", format, err), os.RemoveAll(dest))
	}
	return nil
}

func (u *unpacker) readZip(archive string) error {
	reader, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	if err := limit.Zip(&reader.Reader); err != nil {
		return err
	}
	reader.RegisterDecompressor(zip.Deflate, flate.NewReader) // It is faster than the standard library's.
	for _, file := range reader.File {
		content, err := file.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(u.add(file.Name, file.Mode(), content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) readTar(archive, format string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	stream, err := decompress(bufio.NewReader(file), format)
	if err != nil {
		return err
	}
	for reader := tar.NewReader(stream); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := u.addTarEntry(header, reader); err != nil {
			return err
		}
	}
}

func decompress(r io.Reader, format string) (io.Reader, error) {
	switch format {
	case "tar":
		return r, nil
	case "tar.gz", "tgz":
		return gzip.NewReader(r)
	case "tar.bz2", "tar.tbz2", "tbz2":
		return bzip2.NewReader(r), nil
	case "tar.xz", "txz":
		return xz.NewReader(r)
	}
	return nil, fmt.Errorf("the known formats are %s", strings.Join(formats, ", "))
}

func (u *unpacker) addTarEntry(header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode()
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeSymlink:
		content = strings.NewReader(header.Linkname)
	case tar.TypeLink:
		original, err := u.root.Open(entryPath(header.Linkname))
		if err != nil {
			reportSkipped(header.Name)
			return nil
		}
		defer func() { _ = original.Close() }()
		content = original
	}
	return u.add(header.Name, mode, content)
}

// entryPath reads a leading slash as the archive's top, as tar and unzip do. Some Windows programs write backslashes.
func entryPath(entry string) string {
	return filepath.Clean(strings.TrimLeft(strings.ReplaceAll(entry, `\`, "/"), "/"))
}

// add writes one entry. The content of a link is its target.
func (u *unpacker) add(entry string, mode fs.FileMode, content io.Reader) error {
	u.entries++
	if u.entries > u.maxEntries {
		return fmt.Errorf("it has more than %d entries", u.maxEntries)
	}
	name := entryPath(entry)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the entry %q lies outside the archive's folder", entry)
	}
	if mode.IsDir() || name == "." {
		return u.root.MkdirAll(name, 0o755)
	}
	if err := u.root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	switch mode.Type() {
	case 0:
		return u.addFile(name, mode, content)
	case fs.ModeSymlink:
		return u.addLink(name, content)
	}
	return fmt.Errorf("the entry %q is not a file, a folder or a link", entry)
}

func (u *unpacker) addFile(name string, mode fs.FileMode, content io.Reader) error {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|mode&0o111)
	isNew := err == nil
	if errors.Is(err, fs.ErrExist) {
		file, err = u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|mode&0o111)
	}
	if err != nil {
		return err
	}
	n, err := u.copy(filepath.ToSlash(name), isNew, file, io.LimitReader(content, u.maxBytes-u.bytes+1))
	u.bytes += n
	if u.bytes > u.maxBytes {
		err = fmt.Errorf("it holds more than %s", limit.Size(u.maxBytes))
	}
	return errors.Join(err, file.Close())
}

func (u *unpacker) addLink(name string, content io.Reader) error {
	raw, err := io.ReadAll(io.LimitReader(content, 4096))
	if err != nil {
		return err
	}
	// Cleaning leaves ".." only at the start, so that a missing folder cannot hide one from dropOutwardLinks.
	target := filepath.Clean(string(raw))
	u.links = append(u.links, name)
	return u.root.Symlink(target, name)
}

// dropOutwardLinks runs last, since a later entry can change where a link leads.
func (u *unpacker) dropOutwardLinks() error {
	for _, name := range u.links {
		if _, err := u.root.Stat(name); err == nil || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		reportSkipped(filepath.ToSlash(name))
		if err := u.root.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func reportSkipped(link string) {
	notice.Printf("Skipping the link %q, which does not lead to a file inside its archive.", link)
}
