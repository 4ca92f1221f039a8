package planfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"

	"loam/internal/base/addr"
	"loam/internal/base/limit"
	"loam/internal/base/version"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
)

// IsArchive reports whether data begins as the plan files of Loam, OpenTofu and Terraform do.
func IsArchive(data []byte) bool { return bytes.HasPrefix(data, []byte("PK\x03\x04")) }

// Decode reads what Encode wrote. Its errors finish the sentence "The file cannot be used: …".
func Decode(data []byte) (*File, error) {
	if !IsArchive(data) {
		return nil, ErrNotPlan
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, damaged(err)
	}
	if err := limit.Zip(archive); err != nil {
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	head, err := readHeader(archive)
	if err != nil {
		return nil, err
	}
	f := &File{Origin: head.Origin, Config: &config.Snapshot{}}
	var stored, prior *state.State
	var schemas schema.Set
	var group errgroup.Group
	group.Go(func() error { return readMember(archive, planMember, decodePlan, &f.Plan) })
	group.Go(func() error { return readMember(archive, configMember, decodeJSON[config.Snapshot], f.Config) })
	group.Go(func() error { return readMember(archive, schemasMember, decodeSchemas, &schemas) })
	group.Go(func() (err error) {
		stored, prior, err = readStates(archive)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	f.Plan.Stored, f.Plan.Prior, f.Plan.Schemas = stored, prior, schemas
	return f, nil
}

// readStates holds only once what the two states have in common, which is usually all.
func readStates(archive *zip.Reader) (stored, prior *state.State, err error) {
	var storedFile []byte
	err = readMember(archive, storedMember, func(member fs.File) (_ *state.State, err error) {
		if storedFile, err = readWhole(member); err != nil {
			return nil, err
		}
		return state.Decode(storedFile)
	}, &stored)
	if err != nil {
		return nil, nil, err
	}
	if holds(archive, priorMember, storedFile) {
		return stored, stored.Clone(), nil
	}
	if err := readMember(archive, priorMember, decodeState, &prior); err != nil {
		return nil, nil, err
	}
	prior.ShareMemory(stored)
	return stored, prior, nil
}

// holds reports whether a member is intact, and has just that content.
func holds(archive fs.FS, name string, content []byte) bool {
	member, err := archive.Open(name)
	if err != nil {
		return false
	}
	defer member.Close()
	if info, err := member.Stat(); err != nil || info.Size() != int64(len(content)) {
		return false
	}
	for part := make([]byte, 32<<10); ; {
		n, err := member.Read(part)
		rest, same := bytes.CutPrefix(content, part[:n])
		if content = rest; !same || err != nil {
			return same && errors.Is(err, io.EOF)
		}
	}
}

func readHeader(archive *zip.Reader) (head header, err error) {
	has := func(name string) bool {
		return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == name })
	}
	switch {
	case has(terraformMember):
		return head, errors.New(`it was saved by OpenTofu or Terraform, and Loam reads only its own plans; make a new one with "loam plan -out=FILE"`)
	case has(partsHeaderMember):
		return head, errors.New(`it is a plan of several roots; use it with "loam all"`)
	case !has(headerMember):
		return head, ErrNotPlan
	}
	err = readMember(archive, headerMember, decodeJSON[header], &head)
	if head.Format > fileFormat {
		return head, tooNew(head.Loam)
	}
	return head, err
}

func tooNew(savedBy string) error {
	return fmt.Errorf("it was saved by Loam %s, whose plans Loam %s cannot read; upgrade, or make a new plan", savedBy, version.Loam)
}

func readMember[T any](archive fs.FS, name string, decode func(fs.File) (T, error), into *T) (err error) {
	// cty panics on a value that contradicts itself, such as a list of mixed types.
	defer func() {
		if recover() != nil {
			err = damaged(fmt.Errorf("%s holds an impossible value", name))
		}
	}()
	member, err := archive.Open(name)
	if err == nil {
		defer member.Close()
		err = limit.State.Check(claimedSize(member))
	}
	if err == nil {
		*into, err = decode(member)
	}
	if err != nil {
		return damaged(fmt.Errorf("%s: %w", name, err))
	}
	return nil
}

// claimedSize is what the archive says. Reading the member fails if it has more or less.
func claimedSize(member fs.File) int64 {
	info, _ := member.Stat() // A zip's has no error.
	return info.Size()
}

// readWhole believes a member's size only as far as deflating can have shrunk it.
func readWhole(member fs.File) ([]byte, error) {
	const bestRatio = 1032
	var content bytes.Buffer
	if info, err := member.Stat(); err == nil {
		if header, ok := info.Sys().(*zip.FileHeader); ok && header.UncompressedSize64/bestRatio <= header.CompressedSize64 {
			content.Grow(int(header.UncompressedSize64) + bytes.MinRead)
		}
	}
	_, err := content.ReadFrom(member)
	return content.Bytes(), err
}

func damaged(err error) error { return fmt.Errorf("it is damaged (%w); make a new plan", err) }

func decodeJSON[T any](member fs.File) (value T, err error) {
	err = jsonv2.UnmarshalRead(member, &value, streamedJSON)
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		semantic.JSONValue = nil // It may be a secret.
	}
	return value, err
}

func decodeState(member fs.File) (*state.State, error) {
	data, err := readWhole(member)
	if err != nil {
		return nil, err
	}
	return state.Decode(data)
}

func decodePlan(member fs.File) (*plan.Plan, error) {
	stored, err := decodeJSON[storedPlan](member)
	if err != nil {
		return nil, err
	}
	return restorePlan(&stored)
}

func decodeSchemas(member fs.File) (schema.Set, error) {
	encoded, err := decodeJSON[map[string][]byte](member)
	if err != nil {
		return nil, err
	}
	schemas := schema.Set{}
	for source, data := range encoded {
		provider, err := addr.ParseProvider(source)
		if err != nil {
			return nil, err
		}
		if schemas[provider], err = schema.Decode(data); err != nil {
			return nil, err
		}
	}
	return schemas, nil
}
