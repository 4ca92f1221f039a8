// Package planfile reads and writes saved plans.
package planfile

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/flate"

	"loam/internal/base/addr"
	"loam/internal/base/version"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/storage/backend"
)

// A plan file is a zip archive of these members. Their checksums reveal damage.
const (
	// Format 2 added fields that a reader of format 1 would pass over, and so apply another plan.
	fileFormat = 2

	headerMember  = "loam-plan.json"
	planMember    = "plan.json"
	configMember  = "configuration.json"
	schemasMember = "schemas.json"
	storedMember  = "stored.tfstate"
	priorMember   = "prior.tfstate"

	// terraformMember is what the plan files of OpenTofu and Terraform have instead.
	terraformMember = "tfplan"
)

// ErrNotPlan is the error for bytes that are no kind of plan file.
var ErrNotPlan = errors.New("it is not a plan file")

// File is a saved plan, with all that applying it needs but credentials.
type File struct {
	Plan *plan.Plan
	// Config is the configuration as it was planned, without credentials.
	Config *config.Snapshot
	Origin
}

// Origin is where a plan was made. It can be applied only in the same place.
type Origin struct {
	Workspace string           `json:"workspace"`
	Backend   backend.Identity `json:"backend"`
	// Providers is keyed by source address.
	Providers map[string]Package `json:"providers"`
}

// Package identifies the build of a provider. A development override has no version.
type Package struct {
	Version string `json:"version,omitempty"`
	Hash    string `json:"hash,omitempty"`
}

type header struct {
	Format int    `json:"format"`
	Loam   string `json:"loam_version"`
	Origin
}

// Encode returns the bytes of the file.
func (f *File) Encode() ([]byte, error) {
	var out bytes.Buffer
	err := f.EncodeTo(&out)
	return out.Bytes(), err
}

// EncodeTo writes the file piece by piece: together, the plan and its two states are three times the size of a state.
func (f *File) EncodeTo(out io.Writer) error {
	members := []struct {
		name   string
		encode func(io.Writer) error
	}{
		{headerMember, func(w io.Writer) error { return writeJSON(w, header{fileFormat, version.Loam, f.Origin}) }},
		{planMember, func(w io.Writer) error { return encodePlan(w, f.Plan) }},
		{configMember, func(w io.Writer) error { return writeJSON(w, f.Config) }},
		{schemasMember, func(w io.Writer) error { return encodeSchemas(w, f.Plan.Schemas) }},
		{storedMember, orEmpty(f.Plan.Stored).EncodeTo},
		{priorMember, orEmpty(f.Plan.Prior).EncodeTo},
	}
	buffered := bufio.NewWriterSize(out, 64<<10)
	archive := zip.NewWriter(buffered)
	archive.RegisterCompressor(zip.Deflate, fastCompressor())
	for _, member := range members {
		w, err := archive.Create(member.name)
		if err == nil {
			err = member.encode(w)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), buffered.Flush())
}

// fastCompressor shares one compressor among the members: making one costs more than a small plan does.
func fastCompressor() zip.Compressor {
	shared, err := flate.NewWriter(nil, flate.BestSpeed)
	return func(w io.Writer) (io.WriteCloser, error) {
		shared.Reset(w)
		return shared, err
	}
}

// orEmpty stands in for a state that an errored plan did not reach.
func orEmpty(s *state.State) *state.State {
	if s == nil {
		return state.New()
	}
	return s
}

// streamedJSON is the JSON of encoding/json, which would hold all of a member at once.
var streamedJSON = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

func writeJSON(w io.Writer, v any) error { return jsonv2.MarshalWrite(w, v, streamedJSON) }

func encodeSchemas(w io.Writer, schemas schema.Set) error {
	encoded := map[string][]byte{}
	for provider, s := range schemas {
		var err error
		if encoded[provider.String()], err = schema.Encode(s); err != nil {
			return err
		}
	}
	return writeJSON(w, encoded)
}

// trimSchemas drops the schemas of the types that neither the plan nor its configuration has.
func trimSchemas(p *plan.Plan, tree *config.Tree) {
	used := map[schema.TypeName]bool{}
	use := func(r addr.Resource) { used[schema.TypeName{Mode: r.Mode, Name: r.Type}] = true }
	for module := range tree.All() {
		for resource := range module.Resources {
			use(resource)
		}
	}
	for _, change := range slices.Concat(p.Changes, p.Drift) {
		use(change.Addr.Resource)
	}
	for _, s := range []*state.State{p.Stored, p.Prior} {
		for at := range orEmpty(s).Objects {
			use(at.Resource)
		}
	}
	trimmed := schema.Set{}
	for provider, s := range p.Schemas {
		trimmed[provider] = s.Only(slices.Collect(maps.Keys(used))...)
	}
	p.Schemas = trimmed
}
