package planfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"loam/internal/base/limit"
	"loam/internal/base/version"
)

// The plan of several roots is a zip archive of a header, and of each root's own plan file.
const (
	partsFormat       = 1
	partsHeaderMember = "loam-roots.json"
)

// Part is one root's share of such a plan.
type Part struct {
	Root  string `json:"root"`
	Links []Link `json:"links,omitempty"`
	Reads []Read `json:"reads,omitempty"`
	// Plan is the root's plan file, encrypted if that root says so.
	Plan []byte `json:"-"`
}

// Link is one way in which a root depends on another of the plan, which comes before it unless the link is a former one.
type Link struct {
	Root     string `json:"root"`
	Source   string `json:"source,omitempty"`
	Variable string `json:"variable,omitempty"`
	Output   string `json:"output,omitempty"`
	Former   bool   `json:"former,omitempty"`
}

// Read is the version of a state that was read, of a root that the plan leaves out.
type Read struct {
	Root string `json:"root"`
	// Through is the address of a terraform_remote_state, or empty for an input.
	Through string `json:"through,omitempty"`
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
}

type partsHeader struct {
	Format int    `json:"format"`
	Loam   string `json:"loam_version"`
	Parts  []Part `json:"roots"`
}

func partMember(i int) string { return fmt.Sprintf("roots/%d.plan", i) }

// EncodeParts returns the bytes of the plan of several roots.
func EncodeParts(parts []Part) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	head, err := json.Marshal(partsHeader{partsFormat, version.Loam, parts})
	add := func(name string, content []byte) {
		w, failure := archive.CreateHeader(&zip.FileHeader{Name: name}) // The plans are compressed already.
		if failure == nil {
			_, failure = w.Write(content)
		}
		err = errors.Join(err, failure)
	}
	add(partsHeaderMember, head)
	for i, part := range parts {
		add(partMember(i), part.Plan)
	}
	err = errors.Join(err, archive.Close())
	return out.Bytes(), err
}

// HasParts reports whether a file is the plan of several roots.
func HasParts(path string) bool {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	return len(archive.File) > 0 && archive.File[0].Name == partsHeaderMember
}

// DecodeParts reads what EncodeParts wrote. Its errors finish the sentence "The file cannot be used: …".
func DecodeParts(data []byte) ([]Part, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && IsArchive(data) {
		return nil, damaged(err)
	}
	if err != nil || len(archive.File) == 0 || archive.File[0].Name != partsHeaderMember {
		return nil, errors.New(`it is not a plan from "loam all plan -out"`)
	}
	if err := limit.Zip(archive); err != nil {
		return nil, err
	}
	var head partsHeader
	if err := readMember(archive, partsHeaderMember, decodeJSON[partsHeader], &head); err != nil {
		return nil, err
	}
	if head.Format > partsFormat {
		return nil, tooNew(head.Loam)
	}
	for i := range head.Parts {
		if err := readMember(archive, partMember(i), readWhole, &head.Parts[i].Plan); err != nil {
			return nil, err
		}
	}
	return head.Parts, checkLinks(head.Parts)
}

func checkLinks(parts []Part) error {
	positions := map[string]int{}
	for i, part := range parts {
		positions[part.Root] = i
	}
	for i, part := range parts {
		for _, link := range part.Links {
			if position, ok := positions[link.Root]; !ok || position >= i && !link.Former {
				return damaged(fmt.Errorf("the root %q follows %q, which does not come before it", part.Root, link.Root))
			}
		}
	}
	if len(positions) < len(parts) {
		return damaged(errors.New("it has two plans for one root"))
	}
	return nil
}
