package commit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"testing"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
)

// archiveOf has no bytes of any file.
func archiveOf(t *testing.T, headers ...*tar.Header) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipped)
	for _, header := range headers {
		if err := entries.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
	}
	_ = entries.Close() // It fails if the last file has a size.
	if err := zipped.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestAnArchiveLosesItsFolderAndTheLinksThatLeadOutOfIt(t *testing.T) {
	link := func(name, to string) *tar.Header {
		return &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: to}
	}
	data, err := repack(bytes.NewReader(archiveOf(t,
		&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "0123"}},
		&tar.Header{Name: "infra-0123/"}, &tar.Header{Name: "infra-0123/a/"}, &tar.Header{Name: "infra-0123/a/main.tf"},
		link("infra-0123/a/near", "../b"), link("infra-0123/a/far", "../../b"), link("infra-0123/absolute", "/b"),
	)))
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	var names []string
	for entries := tar.NewReader(unzipped); err == nil; {
		var header *tar.Header
		if header, err = entries.Next(); err == nil {
			names = append(names, header.Name)
		}
	}
	if want := []string{"a/", "a/main.tf", "a/near"}; !errors.Is(err, io.EOF) || !slices.Equal(names, want) {
		t.Errorf("got %q and %v, want %q", names, err, want)
	}
}

// A commit that lacked some of its files would plan to destroy what they declare.
func TestAnArchiveThatIsCutAnywhereIsFetchedAgain(t *testing.T) {
	whole := archiveOf(t, &tar.Header{Name: "infra/a.tf"}, &tar.Header{Name: "infra/b.tf"})
	for size := range whole {
		if _, err := repack(bytes.NewReader(whole[:size])); !errors.Is(err, forge.ErrDown) {
			t.Fatalf("%d of %d bytes give %v", size, len(whole), err)
		}
	}
}

func TestACommitHasTheLimitsOfAnUpload(t *testing.T) {
	if _, err := repack(bytes.NewReader(archiveOf(t, &tar.Header{Name: "infra/huge", Size: run.MaxUnpacked + 1}))); !fault.TooLarge.Is(err) {
		t.Errorf("got %v", err)
	}
}
