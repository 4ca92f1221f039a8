package providers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"loam/internal/project/install/folder"
)

// fetched is a verified package that is not yet in its place.
type fetched struct {
	*location
	// unpacked is the folder of its files, and packed its zip if it came as one.
	unpacked, packed string
	// content is its h1: hash, and own that with the zip's.
	content string
	own     []string
}

var errNotLocked = errors.New(`the package matches none of the checksums in the lock file. ` +
	`If those were recorded on another platform, "loam providers lock" adds this one's; otherwise the package has changed and should not be trusted`)

// fetch gets a release and checks it against its source's word and the locked
// hashes. All that it writes lies at or beside the path staged.
func (in *Installer) fetch(ctx context.Context, from sources, r release, locked []string, staged string) (*fetched, error) {
	o, err := from.locate(ctx, r)
	if err != nil {
		return nil, err
	}
	f := &fetched{location: o, unpacked: o.dir, packed: o.archive}
	if o.url != nil {
		o.download = func(dest string, progress func(string)) error {
			return in.Client.Download(ctx, o.url, in.Client.NetrcHeader(o.url), dest, progress)
		}
	}
	if o.download != nil {
		f.packed = staged + ".zip"
		if err := o.download(f.packed, func(done string) { in.say("- Downloading %s: %s", r, done) }); err != nil {
			return nil, err
		}
	}
	if f.packed != "" {
		err = f.unpack(hasherFor(in.CLI), r, staged)
	} else {
		f.content, err = hasherFor(in.CLI).dir(f.unpacked, readFiles)
	}
	if err != nil {
		return nil, err
	}
	f.own = append(f.own, f.content)
	if !accepts(o.expected, f.own...) {
		return nil, f.wrongChecksum()
	}
	if !accepts(o.expectedContent, f.content) {
		return nil, fmt.Errorf("the files of the download have the checksum %s, but the registry lists %s", f.content, o.expectedContent[0])
	}
	if !accepts(locked, f.own...) {
		return nil, errNotLocked
	}
	_, err = findExecutable(f.unpacked, r.provider)
	return f, err
}

func (f *fetched) wrongChecksum() error {
	return fmt.Errorf("the download has the checksum %s, but its source lists %s", f.own[len(f.own)-1], f.expected[0])
}

func (f *fetched) unpack(h hasher, r release, dest string) error {
	hash, err := hashArchive(f.packed)
	if err != nil {
		return err
	}
	f.own, f.unpacked = []string{hash}, dest
	// A registry gives the zip's own hash, so a wrong one is never opened.
	if !slices.ContainsFunc(f.expected, isContentHash) && !accepts(f.expected, hash) {
		return f.wrongChecksum()
	}
	f.content, err = h.unpack(f.packed, dest, r.provider)
	return err
}

// hashes is what the lock file gains from the package.
func (f *fetched) hashes() []string {
	if f.locksArchive {
		return union(f.own)
	}
	return union(f.allPlatforms, []string{f.content})
}

// place puts the package at dest. An unpacked mirror's is linked, not copied.
func (f *fetched) place(h hasher, dest string) error {
	if folder.Same(f.unpacked, dest) {
		return nil
	}
	// Another process may be running an equal package from there.
	if hash, err := h.dir(dest, readFiles); err == nil && hash == f.content {
		return nil
	}
	if f.dir != "" {
		return folder.Link(f.dir, dest)
	}
	return folder.Move(f.unpacked, dest)
}
