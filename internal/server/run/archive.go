package run

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path/filepath"

	"loam/internal/server/base/fault"
)

// The limits on a configuration: its bytes as uploaded and as unpacked, and its files, folders and links.
const (
	MaxArchive  = 100 << 20
	MaxUnpacked = 1 << 30
	MaxEntries  = 100_000
)

// CheckArchive refuses what no worker could unpack, or should.
func CheckArchive(archive []byte) error {
	unreadable := fault.Invalid.Errorf("the configuration is not a whole tar.gz archive")
	tooLarge := fault.TooLarge.Errorf("the configuration unpacks to more than the limit of %d bytes", MaxUnpacked)
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return unreadable
	}
	// Headers count in the stream, and the holes of sparse files only in the sizes.
	stream := &io.LimitedReader{R: unzipped, N: MaxUnpacked}
	entries, room := tar.NewReader(stream), int64(MaxUnpacked)
	for range MaxEntries + 1 {
		header, err := entries.Next()
		switch {
		case stream.N == 0:
			return tooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return unreadable
		case header.Size > room:
			return tooLarge
		case header.Name != "" && !filepath.IsLocal(header.Name):
			return fault.Invalid.Errorf("the configuration has a path that leads out of it: %q", header.Name)
		}
		room -= max(header.Size, 0)
	}
	return fault.TooLarge.Errorf("the configuration has more than the limit of %d files and folders", MaxEntries)
}

// WalkArchive visits each entry of a tar.gz that has passed CheckArchive. Positions count from 0.
func WalkArchive(archive []byte, visit func(position int, header *tar.Header, data io.Reader) error) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for position := 0; ; position++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := visit(position, header, entries); err != nil {
			return err
		}
	}
}
