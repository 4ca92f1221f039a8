package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/base/addr"
	"loam/internal/base/limit"
	"loam/internal/base/version"
)

// formatVersion is the only format of state file that is read and written.
const formatVersion = 4

// ErrEncrypted says that a state was read without the key that it needs.
var ErrEncrypted = errors.New("the state is encrypted; configure its key in an encryption block or in TF_ENCRYPTION")

type fileJSON struct {
	Version   int                        `json:"version"`
	Language  string                     `json:"terraform_version"`
	Serial    uint64                     `json:"serial"`
	Lineage   string                     `json:"lineage"`
	Outputs   map[string]Output          `json:"outputs"`
	Resources []resourceJSON             `json:"resources"`
	Checks    []Check                    `json:"check_results"`
	Notes     jsontext.Value             `json:"loam,omitzero"`
	Extra     map[string]json.RawMessage `json:",embed"`
}

type resourceJSON struct {
	Module string `json:"module,omitzero"`
	Mode   string `json:"mode"`
	Type   string `json:"type"`
	Name   string `json:"name"`
	// Each is read only to be dropped: the keys say the same.
	Each      string                     `json:"each,omitzero"`
	Provider  string                     `json:"provider,omitzero"`
	Instances []instanceJSON             `json:"instances"`
	Extra     map[string]json.RawMessage `json:",embed"`
}

// asOpenTofu writes JSON byte for byte as OpenTofu does.
var asOpenTofu = jsonv2.JoinOptions(jsonv2.Deterministic(true), jsonv2.FormatNilSliceAsNull(true),
	jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true))

func marshal(v any) ([]byte, error) { return jsonv2.Marshal(v, asOpenTofu) }

// Decode reads a state file, which must already be UTF-8 and decrypted.
// The state keeps parts of data, which must not be changed afterwards.
func Decode(data []byte) (*State, error) {
	if err := limit.JSON(data, limit.StateNesting); err != nil {
		return nil, fmt.Errorf("the state is not valid: %w", err)
	}
	var file fileJSON
	err := jsonv2.Unmarshal(data, &file, slicesOf(data))
	switch {
	case file.Extra["encrypted_data"] != nil:
		return nil, ErrEncrypted
	case file.Version > formatVersion:
		return nil, fmt.Errorf("the state has format %d, which is newer than this version of Loam", file.Version)
	case file.Version > 0 && file.Version < formatVersion:
		return nil, fmt.Errorf("the state has format %d, from before Terraform 0.12; run \"apply -refresh-only\" once with OpenTofu to upgrade it", file.Version)
	case err != nil:
		return nil, fmt.Errorf("the state is not valid: %w", withoutValue(err))
	case file.Version != formatVersion:
		return nil, errors.New(`this is not a state file: it has no "version"`)
	}
	s := New()
	s.Lineage, s.Serial, s.Version, s.Checks, s.Extra = file.Lineage, file.Serial, file.Language, file.Checks, file.Extra
	maps.Copy(s.Outputs, file.Outputs)
	names := newNames()
	for _, resource := range file.Resources {
		if err := s.addResource(resource, names); err != nil {
			return nil, fmt.Errorf("the state is not valid: resource %q %q: %w", resource.Type, resource.Name, err)
		}
	}
	s.readNotes(file.Notes)
	return s, nil
}

// withoutValue keeps the place of a JSON error and drops the value, which may be a secret.
func withoutValue(err error) error {
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		semantic.JSONValue = nil
	}
	return err
}

func (s *State) addResource(resource resourceJSON, names *names) error {
	at, err := resource.address()
	if err != nil {
		return err
	}
	for _, instance := range resource.Instances {
		key, err := decodeKey(instance.Key)
		if err != nil {
			return err
		}
		place := addr.Object{Instance: at.Instance(key), Deposed: instance.Deposed}
		if s.Objects[place] != nil {
			return fmt.Errorf("%s is listed twice", place)
		}
		instance.Provider = cmp.Or(instance.Provider, resource.Provider)
		if s.Objects[place], err = instance.object(resource.Extra, names); err != nil {
			return err
		}
	}
	return nil
}

func (r resourceJSON) address() (addr.AbsResource, error) {
	module, err := addr.ParseModuleInstance(r.Module)
	if err != nil {
		return addr.AbsResource{}, err
	}
	mode := slices.Index([]string{"managed", "data", "ephemeral"}, r.Mode)
	if mode < 0 {
		return addr.AbsResource{}, fmt.Errorf("its mode %q is neither managed nor data", r.Mode)
	}
	resource := addr.Resource{Mode: addr.Mode(mode), Type: r.Type, Name: r.Name}
	if parsed, err := addr.ParseInstance(resource.String()); err != nil || parsed.Resource != resource {
		return addr.AbsResource{}, errors.New("its type or name is not a valid name")
	}
	return addr.AbsResource{Module: module, Resource: resource}, nil
}

// Encode writes the state file. Equal inputs give equal bytes.
func (s *State) Encode() ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, s.estimateSize()))
	// Given a bytes.Buffer itself, the encoder would double it before it is full.
	err := s.EncodeTo(struct{ io.Writer }{data})
	return data.Bytes(), err
}

// EncodeTo is Encode for a caller who need not hold the whole file.
func (s *State) EncodeTo(w io.Writer) error {
	file := fileJSON{
		Version: formatVersion, Language: version.Language(), Serial: s.Serial, Lineage: s.Lineage,
		Outputs: s.Outputs, Resources: []resourceJSON{}, Extra: s.Extra,
	}
	if len(s.Checks) > 0 {
		file.Checks = s.Checks
	}
	groups := map[addr.AbsResource][]addr.Object{}
	for at := range s.Objects {
		groups[at.AbsResource] = append(groups[at.AbsResource], at)
	}
	for _, at := range slices.SortedFunc(maps.Keys(groups), fileOrder) {
		file.Resources = append(file.Resources, s.encodeResource(at, groups[at]))
	}
	file.Notes = s.encodeNotes()
	if err := jsonv2.MarshalEncode(jsontext.NewEncoder(w, asOpenTofu), file, asOpenTofu); err != nil { // It ends the line.
		return fmt.Errorf("the state cannot be written as JSON: %w", err)
	}
	return nil
}

func fileOrder(a, b addr.AbsResource) int {
	if c := strings.Compare(string(a.Module), string(b.Module)); c != 0 {
		return c
	}
	return a.Compare(b.Resource)
}

// encodeResource names the first object's provider configuration for all: the
// format has one for each resource, and only its key may differ by instance.
func (s *State) encodeResource(at addr.AbsResource, objects []addr.Object) resourceJSON {
	slices.SortFunc(objects, func(a, b addr.Object) int {
		return cmp.Or(a.Key.Compare(b.Key), strings.Compare(a.Deposed, b.Deposed))
	})
	provider := s.Objects[objects[0]].Provider.ProviderConfig
	keyed := slices.ContainsFunc(objects, func(o addr.Object) bool { return s.Objects[o].Provider.Key != addr.NoKey })
	resource := resourceJSON{
		Module: string(at.Module), Mode: at.Mode.String(), Type: at.Type, Name: at.Name,
		Instances: make([]instanceJSON, len(objects)),
	}
	if !keyed {
		resource.Provider = provider.String()
	}
	for i, place := range objects {
		object := s.Objects[place]
		instance := encodeObject(object)
		instance.Key, instance.Deposed = encodeKey(place.Key), place.Deposed
		if keyed {
			instance.Provider = addr.ProviderInstance{ProviderConfig: provider, Key: object.Provider.Key}.String()
		}
		if resource.Extra == nil {
			resource.Extra = object.ResourceExtra
		}
		resource.Instances[i] = instance
	}
	return resource
}
