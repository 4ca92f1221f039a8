package api

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// maxDocument limits a JSON request that holds no state or archive.
const maxDocument = 1 << 20

// incoming is a resource in a request.
type incoming struct {
	ID            string         `json:"id"`
	Attributes    jsontext.Value `json:"attributes"`
	Relationships map[string]struct {
		Data oneOrMany `json:"data"`
	} `json:"relationships"`
}

// oneOrMany is the data of a document or a relationship, as a list.
type oneOrMany []incoming

func (list *oneOrMany) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		*list = make(oneOrMany, 1)
		return json.Unmarshal(data, &(*list)[0])
	}
	return json.Unmarshal(data, (*[]incoming)(list))
}

// readAll reads a document of any number of resources, up to a limit in bytes.
func (c *call) readAll(limit int64) ([]incoming, error) {
	data, err := c.body(limit)
	if err != nil {
		return nil, err
	}
	var doc struct {
		Data oneOrMany `json:"data"`
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, malformed(err)
	}
	return doc.Data, nil
}

// read reads a document of one resource. A relationship that is not among the known ones is refused, unless it is empty.
func (c *call) read(limit int64, relationships ...string) (incoming, error) {
	list, err := c.readAll(limit)
	if err != nil {
		return incoming{}, err
	} else if len(list) != 1 {
		return incoming{}, fault.Malformed.Errorf("the request needs one resource as its data")
	}
	in := list[0]
	for _, name := range slices.Sorted(maps.Keys(in.Relationships)) {
		if len(in.Relationships[name].Data) > 0 && !slices.Contains(relationships, name) {
			return in, fault.Invalid.Errorf("this server does not support the relationship %q here", name)
		}
	}
	return in, nil
}

// readInto reads a document of one resource, and its attributes as decode does.
func readInto[T any](c *call, attributes *T, relationships ...string) (incoming, error) {
	in, err := c.read(maxDocument, relationships...)
	if err != nil {
		return in, err
	}
	return in, decode(in, attributes)
}

// decode sets the fields that the resource has attributes for, and leaves the others.
// An attribute without a field is refused, unless it asks for what the server does anyway.
func decode[T any](in incoming, attributes *T) error {
	if in.Attributes == nil {
		return nil
	}
	all := struct {
		Known *T                        `json:",embed"`
		Rest  map[string]jsontext.Value `json:",embed"`
	}{Known: attributes}
	if err := json.Unmarshal(in.Attributes, &all, json.RejectUnknownMembers(true)); err != nil {
		return malformed(err)
	}
	for _, name := range slices.Sorted(maps.Keys(all.Rest)) {
		if err := checkFixed(name, all.Rest[name]); err != nil {
			return err
		}
	}
	return nil
}

// malformed says where JSON is wrong without quoting it, since it may hold a secret.
func malformed(err error) error {
	if e, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return unsupportedAttribute(e.JSONPointer.LastToken())
	} else if ok {
		return fault.Invalid.Errorf("the value of %q has the wrong type or form", e.JSONPointer.LastToken())
	}
	return fault.Malformed.Errorf("the request is not valid JSON")
}

// related is the ID of the one resource in a relationship, or empty.
func (in incoming) related(name string) string {
	if list := in.Relationships[name].Data; len(list) > 0 {
		return list[0].ID
	}
	return ""
}

func idsOf(list []incoming) []string { return each(list, func(in incoming) string { return in.ID }) }

// page is the part of a list that the request asks for.
func (c *call) page() store.Page {
	number, _ := strconv.Atoi(c.query("page[number]")) // zero is the default
	size, _ := strconv.Atoi(c.query("page[size]"))
	return store.Page{Number: number, Size: size}
}
