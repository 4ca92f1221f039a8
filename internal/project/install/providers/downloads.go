package providers

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
)

// Downloads lets the installers of several root modules fetch and verify each package once. It is safe for concurrent use.
type Downloads struct {
	// CacheDir stands in for the plugin cache where the user has none.
	CacheDir string

	// filled holds a *filled for each package's folder in a cache, and hashed the folders whose files have been read.
	filled, hashed sync.Map
}

// filled is the hashes of a package that was put in a cache, or checked there.
type filled struct {
	mu     sync.Mutex
	hashes []string
}

// hashModeFor reads the files behind several links only for the first. The receiver may be nil.
func (d *Downloads) hashModeFor(dir string) hashMode {
	target, err := filepath.EvalSymlinks(dir)
	if d == nil || err != nil {
		return readFiles
	}
	_, seen := d.hashed.LoadOrStore(target, true)
	return hashMode(seen)
}

// fillCacheOnce is fillCache, but takes the word of another root's installer where this root's lock file agrees.
func (in *Installer) fillCacheOnce(ctx context.Context, c choice, cache string) ([]string, error) {
	entry, _ := in.Shared.filled.LoadOrStore(c.dir(cache), &filled{})
	earlier := entry.(*filled)
	earlier.mu.Lock()
	defer earlier.mu.Unlock()
	if earlier.hashes != nil {
		hash, err := hasherFor(in.CLI).dir(c.dir(cache), useCache)
		if err == nil && slices.Contains(earlier.hashes, hash) && (len(c.entry.Hashes) == 0 || slices.Contains(c.entry.Hashes, hash)) {
			in.say("- Using %s from the shared cache directory", c.release)
			if len(c.entry.Hashes) > 0 {
				return nil, nil
			}
			return earlier.hashes, nil
		}
	}
	hashes, err := in.fillCache(ctx, c, cache)
	if err == nil {
		earlier.hashes = union(c.entry.Hashes, hashes)
	}
	return hashes, err
}
