package providers

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"loam/internal/base/addr"
	"loam/internal/base/limit"
	"loam/internal/lang/cliconfig"
	"loam/internal/project/install/folder"
)

// archiveScheme marks the hash of a zip, where "h1:" marks that of a package's files.
const archiveScheme = "zh:"

// hashMode says whether a cached hash will do.
type hashMode bool

const (
	useCache  hashMode = true
	readFiles hashMode = false
)

// hasher computes the h1: hashes of unpacked packages.
type hasher struct {
	// pluginCache may be empty.
	pluginCache string
	// written holds, by name, the sums of files that this process has just written to a folder of its own.
	written map[string][]byte
}

func hasherFor(cli *cliconfig.Config) hasher { return hasher{pluginCache: cli.PluginCachePath()} }

func (h hasher) dir(dir string, mode hashMode) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	names, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return "", err
	}
	return h.files(dir, names, mode)
}

func (h hasher) files(dir string, names []string, mode hashMode) (string, error) {
	cached := newCacheEntry(dir, names)
	if mode == useCache {
		if hash, ok := cached.load(); ok {
			return hash, nil
		}
	}
	settled := cached.waitForTick()
	hash, err := h.hash1(dir, names)
	if err == nil && settled && newCacheEntry(dir, names).key == cached.key {
		cached.store(hash)
	}
	return hash, err
}

// hash1 is dirhash.Hash1, which cannot be given the sums of the files.
func (h hasher) hash1(dir string, names []string) (_ string, err error) {
	list := sha256.New()
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.Contains(name, "\n") {
			return "", fmt.Errorf("the name of the file %q has a line break", name)
		}
		sum := h.written[name]
		if sum == nil {
			if sum, err = h.sumFile(filepath.Join(dir, name)); err != nil {
				return "", err
			}
		}
		_, _ = fmt.Fprintf(list, "%x  %s\n", sum, name)
	}
	return "h1:" + base64.StdEncoding.EncodeToString(list.Sum(nil)), nil
}

// unpack extracts a zip, and returns the hash of the package. It writes and hashes each part while it inflates the next.
func (h hasher) unpack(archive, dest string, p addr.Provider) (string, error) {
	h.written = map[string][]byte{}
	err := folder.UnpackZip(archive, dest, func(name string, isNew bool, to io.Writer, from io.Reader) (int64, error) {
		sum := newCheckpointedSum()
		size, err := readAhead{from}.WriteTo(io.MultiWriter(to, sum))
		if isNew && err == nil {
			h.written[name] = sum.Sum(nil)
			sum.keep(h.checkpointsOf(name, size))
		} else { // An earlier file may have been overwritten, through a link or under another spelling.
			clear(h.written)
		}
		return size, err
	})
	if err != nil {
		return "", err
	}
	executable, err := findExecutable(dest, p)
	if err == nil {
		err = os.Chmod(executable, 0o755) // A zip made on Windows has no permissions.
	}
	if err != nil {
		return "", err
	}
	return h.dir(dest, readFiles)
}

// hashArchive returns the zh: hash of a zip.
func hashArchive(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return archiveScheme + hex.EncodeToString(sum.Sum(nil)), err
}

// hashArchiveContent returns the h1: hash that a zip will have once it is unpacked.
func hashArchiveContent(path string) (string, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = archive.Close() }()
	if err := limit.Zip(&archive.Reader); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	var names []string
	for _, file := range archive.File {
		if !file.Mode().IsDir() {
			names = append(names, file.Name)
		}
	}
	return dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return archive.Open(name) })
}

// accepts reports whether one of a package's hashes is listed. An empty list accepts any package.
func accepts(listed []string, hashes ...string) bool {
	return len(listed) == 0 || slices.ContainsFunc(hashes, func(hash string) bool { return slices.Contains(listed, hash) })
}

func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

func isUnknownHash(hash string) bool {
	return !isContentHash(hash) && !strings.HasPrefix(hash, archiveScheme)
}

func isContentHash(hash string) bool { return strings.HasPrefix(hash, "h1:") }
