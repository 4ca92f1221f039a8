package commit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"path/filepath"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
)

// repack takes a forge's archive out of the folder that holds all of it. It reads no more than an upload may have.
func repack(body io.Reader) ([]byte, error) {
	packed := &io.LimitedReader{R: body, N: run.MaxArchive}
	unpacked := &io.LimitedReader{N: run.MaxUnpacked}
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	unzipped, err := gzip.NewReader(packed)
	if err == nil {
		unpacked.R = unzipped
		err = copyEntries(tar.NewWriter(zipped), tar.NewReader(unpacked))
	}
	if err == nil { // Only the checksum at its end shows that an archive is whole.
		_, err = io.Copy(io.Discard, unpacked)
	}
	switch {
	case packed.N == 0 || unpacked.N == 0 || errors.Is(err, errTooLarge):
		return nil, errTooLarge
	case err != nil:
		return nil, &forge.Error{Reason: forge.ErrDown, Detail: "the archive of a commit was cut short or damaged"}
	}
	err = zipped.Close()
	return out.Bytes(), err
}

var errTooLarge = fault.TooLarge.Errorf("the commit is larger than an upload may be: %d bytes, %d when unpacked, and %d files and folders",
	run.MaxArchive, run.MaxUnpacked, run.MaxEntries)

func copyEntries(to *tar.Writer, from *tar.Reader) error {
	room := int64(run.MaxUnpacked)
	for range run.MaxEntries {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return err
		} else if room -= max(header.Size, 0); room < 0 {
			break
		}
		_, name, _ := strings.Cut(header.Name, "/")
		if !isWanted(header, name) {
			continue
		}
		entry := &tar.Header{Typeflag: header.Typeflag, Name: name, Linkname: header.Linkname, Size: header.Size, Mode: header.Mode & 0o777, ModTime: header.ModTime}
		if err := to.WriteHeader(entry); err != nil {
			return err
		}
		if _, err := io.CopyN(to, from, header.Size); err != nil {
			return err
		}
	}
	return errTooLarge
}

// isWanted leaves out a link that leads out of the repository. A worker would refuse the whole archive for it, in every workspace.
func isWanted(header *tar.Header, name string) bool {
	if header.Typeflag == tar.TypeSymlink {
		return name != "" && !path.IsAbs(header.Linkname) && filepath.IsLocal(path.Join(path.Dir(name), header.Linkname))
	}
	return name != "" && (header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeDir)
}
