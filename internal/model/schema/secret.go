package schema

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

var (
	sensitiveSearch = search{
		among:   func(s *memberIndex) []member { return s.sensitive },
		matches: func(m member, _ cty.Value) bool { return m.isSensitive() },
	}
	writeOnlySearch = search{
		among:   func(s *memberIndex) []member { return s.writeOnly },
		matches: func(m member, v cty.Value) bool { return m.isWriteOnly() && !v.IsNull() },
	}
)

// SensitivePaths returns the places in v that the schema declares sensitive,
// null or not. A set with such a place in any element is sensitive as a whole.
func (b *Block) SensitivePaths(v cty.Value) []cty.Path {
	return sensitiveSearch.inObject(nil, b, v, nil)
}

// SensitiveAttributes is like SensitivePaths, but its paths go on into sets, with an unknown key.
func (b *Block) SensitiveAttributes(v cty.Value) []cty.Path {
	deep := sensitiveSearch
	deep.intoSets = true
	return deep.inObject(nil, b, v, nil)
}

// WriteOnlyPaths returns the write-only attributes of v that are not null.
func (b *Block) WriteOnlyPaths(v cty.Value) []cty.Path {
	return writeOnlySearch.inObject(nil, b, v, nil)
}

// WithoutWriteOnly returns v with its write-only attributes null.
func (b *Block) WithoutWriteOnly(v cty.Value) cty.Value {
	v, _ = writeOnlySearch.nullMatches(b, v)
	return v
}

// IsWriteOnly reports whether path is at or inside a write-only attribute.
func (b *Block) IsWriteOnly(path cty.Path) bool {
	if len(path) == 0 {
		return false
	}
	key := keyOf(path[0])
	for _, m := range b.members().writeOnly {
		switch {
		case !key.RawEquals(cty.StringVal(m.name)):
		case m.isWriteOnly():
			return true
		case m.nested.isSingle():
			return m.nested.IsWriteOnly(path[1:])
		case len(path) > 1:
			return m.nested.IsWriteOnly(path[2:])
		}
	}
	return false
}

// A search finds the attributes of one kind in a value.
type search struct {
	// among picks the members that may be or hold a match.
	among   func(*memberIndex) []member
	matches func(member, cty.Value) bool
	// intoSets lets a path lead into a set. Otherwise it ends there.
	intoSets bool
}

// inObject appends the paths of the matches to found.
func (s search) inObject(found []cty.Path, b *Block, object cty.Value, path cty.Path) []cty.Path {
	if !isPresent(object) {
		return found
	}
	for _, m := range s.among(b.members()) {
		switch v, at := m.in(object), stepTo(path, m.name); {
		case s.matches(m, v):
			found = append(found, at.Copy())
		case m.nested == nil || !isIterable(v):
		case m.nested.isSingle():
			found = s.inObject(found, m.nested.Block, v, at)
		case v.Type().IsSetType() && s.intoSets:
			for _, element := range fastcty.Elements(v) {
				found = s.inObject(found, m.nested.Block, element, at.Index(cty.DynamicVal))
			}
		case v.Type().IsSetType():
			hasMatch := func(element cty.Value) bool { return s.inObject(nil, m.nested.Block, element, nil) != nil }
			if slices.ContainsFunc(elements(v), hasMatch) {
				found = append(found, at.Copy())
			}
		default:
			for key, element := range fastcty.Elements(v) {
				found = s.inObject(found, m.nested.Block, element, stepInto(at, v, key))
			}
		}
	}
	return found
}

// nullMatches makes the matches null.
func (s search) nullMatches(b *Block, object cty.Value) (cty.Value, bool) {
	return editMembers(object, s.among(b.members()), func(m member, v cty.Value) (cty.Value, bool) {
		switch {
		case s.matches(m, v):
			return cty.NullVal(m.valueType()), true
		case m.nested == nil:
			return v, false
		default:
			return m.nested.editObjects(v, func(inner cty.Value) (cty.Value, bool) { return s.nullMatches(m.nested.Block, inner) })
		}
	})
}
