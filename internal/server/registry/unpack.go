package registry

import (
	"archive/tar"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
)

const (
	// maxSize is the most bytes that the files of a version have together.
	maxSize = 100 << 20
	// maxLinks is how many links may follow each other on the way to a file.
	maxLinks = 8
	// maxPath is the most bytes of a path, as on macOS.
	maxPath = 1024
)

// unpack reads a folder of a tar.gz that has passed run.CheckArchive. A link becomes a copy of its file, even of one outside
// the folder, since stock clients would unpack it as an empty file.
func unpack(archive []byte, folder string) (fileSet, error) {
	index := archiveIndex{}
	if err := run.WalkArchive(archive, index.add); err != nil {
		return nil, err
	}
	// copies has the names under which each entry is wanted, by its position.
	copies, room := map[int][]string{}, int64(maxSize)
	for _, name := range slices.Sorted(maps.Keys(index)) {
		own, within := strings.CutPrefix(name, strings.TrimPrefix(folder+"/", "/"))
		if !within {
			continue
		}
		target, err := index.resolve(name)
		if err != nil {
			return nil, err
		} else if room -= target.size + int64(len(own)); room < 0 {
			return nil, fault.TooLarge.Errorf("the files of a module have at most %d bytes together", maxSize)
		}
		copies[target.position] = append(copies[target.position], own)
	}
	files := fileSet{}
	return files, run.WalkArchive(archive, func(position int, header *tar.Header, data io.Reader) error {
		if copies[position] == nil {
			return nil
		}
		content := make([]byte, header.Size)
		_, err := io.ReadFull(data, content)
		for _, name := range copies[position] {
			files[name] = file{content, header.Mode&0o100 != 0}
		}
		return err
	})
}

// archiveIndex holds the files and links of an archive by their paths.
type archiveIndex map[string]archiveEntry

type archiveEntry struct {
	position int
	size     int64
	// link is the path that it leads to. It is empty for a file.
	link string
}

func (index archiveIndex) add(position int, header *tar.Header, _ io.Reader) error {
	if len(header.Name) > maxPath || len(header.Linkname) > maxPath {
		return fault.Invalid.Errorf("the path %.100q… or its link is longer than %d bytes", header.Name, maxPath)
	}
	name := path.Clean(header.Name)
	// A checkout's .git can hold a token, and .terraform a backend's credentials.
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part == ".git" || part == ".terraform" }) {
		return nil
	}
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeXGlobalHeader:
	case tar.TypeReg, tar.TypeGNUSparse:
		index[name] = archiveEntry{position: position, size: header.Size}
	case tar.TypeLink:
		index[name] = archiveEntry{link: path.Clean(header.Linkname)}
	case tar.TypeSymlink:
		target := header.Linkname
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(name), target)
		}
		index[name] = archiveEntry{link: target}
	default:
		return fault.Invalid.Errorf("%q is not a file, a folder or a link", name)
	}
	return nil
}

func (index archiveIndex) resolve(name string) (archiveEntry, error) {
	entry, found := index[name]
	for range maxLinks {
		if found && entry.link != "" {
			entry, found = index[entry.link]
		}
	}
	if !found || entry.link != "" {
		return entry, fault.Invalid.Errorf("the link %q leads to a folder, or to nothing in the archive; a module can only have links to its files", name)
	}
	return entry, nil
}
