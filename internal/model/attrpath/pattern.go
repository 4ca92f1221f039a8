package attrpath

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
)

// Pattern is a path that may hold wildcards. A name in it also matches below
// any position, so settings.version means settings[*].version.
type Pattern cty.Path

// PatternOf reads a traversal in which [*] is a wildcard.
func PatternOf(traversal hcl.Traversal) (p Pattern) {
	for i, step := range traversal {
		if _, ok := step.(hcl.TraverseSplat); ok {
			p = append(p, AnyElement)
		} else {
			p = append(p, addr.PathOf(traversal[i:i+1])...)
		}
	}
	return p
}

// Overlaps reports whether the pattern leads to, into or above a path.
func (p Pattern) Overlaps(path cty.Path) bool {
	_, ok := p.follow(path)
	return ok
}

// Covers reports whether the pattern leads to a path, or to something that holds it.
func (p Pattern) Covers(path cty.Path) bool {
	rest, ok := p.follow(path)
	return ok && len(rest) == 0
}

// follow reports whether the pattern and a path overlap, and what is left of the pattern where the path ends.
func (p Pattern) follow(path cty.Path) (rest Pattern, ok bool) {
	for _, step := range path {
		if len(p) == 0 {
			break
		}
		_, wantsName := Name(p[0])
		_, isName := Name(step)
		switch {
		case IsWildcard(p[0]) || addr.StepKey(p[0]).RawEquals(addr.StepKey(step)):
			p = p[1:]
		case !wantsName || isName:
			return nil, false
		}
	}
	return p, true
}

// Fits reports whether values of a type can have anything at the pattern.
func (p Pattern) Fits(t cty.Type) bool {
	if len(p) == 0 || t == cty.DynamicPseudoType {
		return true
	}
	name, isName := Name(p[0])
	switch {
	case t.IsObjectType() && isName:
		return t.HasAttribute(name) && p[1:].Fits(t.AttributeType(name))
	case t.IsObjectType() && IsWildcard(p[0]):
		for _, inner := range t.AttributeTypes() {
			if p[1:].Fits(inner) {
				return true
			}
		}
		return false
	case t.IsMapType():
		return p[1:].Fits(t.ElementType())
	case t.IsCollectionType() && isName:
		return p.Fits(t.ElementType())
	default:
		return t.IsListType() && p[1:].Fits(t.ElementType()) || t.IsSetType() && IsWildcard(p[0]) && p[1:].Fits(t.ElementType())
	}
}

// EntersSet reports whether the pattern leads to a part of the elements of a set, in values of a type that it fits.
func (p Pattern) EntersSet(t cty.Type) bool {
	if p.isWhole() {
		return false
	}
	name, isName := Name(p[0])
	switch {
	case t.IsObjectType() && isName:
		return t.HasAttribute(name) && p[1:].EntersSet(t.AttributeType(name))
	case t.IsObjectType():
		return slices.ContainsFunc(slices.Collect(maps.Values(t.AttributeTypes())), p[1:].EntersSet)
	case t.IsListType() && isName:
		return p.EntersSet(t.ElementType())
	case t.IsListType() || t.IsMapType():
		return p[1:].EntersSet(t.ElementType())
	default:
		return t.IsSetType()
	}
}

// isWhole reports whether the pattern stands for all of a value, as [*] does.
func (p Pattern) isWhole() bool {
	return !slices.ContainsFunc(p, func(step cty.PathStep) bool { return !IsWildcard(step) })
}

// PathsIn lists the paths that the pattern stands for in a known, unmarked value, outside its sets.
// The last step of a path may be a key that a map lacks.
func (p Pattern) PathsIn(v cty.Value) (paths []cty.Path) {
	if p.isWhole() {
		return []cty.Path{nil}
	}
	below := func(step cty.PathStep, rest Pattern) {
		for _, path := range rest.PathsIn(Element(v, step)) {
			paths = append(paths, slices.Concat(cty.Path{step}, path))
		}
	}
	t := v.Type()
	name, isName := Name(p[0])
	switch {
	case isName && (t.IsMapType() || t.IsObjectType()):
		below(stepInto(t, cty.StringVal(name)), p[1:])
	case v.IsNull() || !v.CanIterateElements() || t.IsSetType():
	case isName:
		for key := range fastcty.Elements(v) {
			below(stepInto(t, key), p)
		}
	case IsWildcard(p[0]):
		for key := range fastcty.Elements(v) {
			below(stepInto(t, key), p[1:])
		}
	case t.IsListType() || t.IsTupleType():
		below(p[0], p[1:])
	}
	return paths
}

func stepInto(t cty.Type, key cty.Value) cty.PathStep {
	if t.IsObjectType() {
		return cty.GetAttrStep{Name: key.AsString()}
	}
	return cty.IndexStep{Key: key}
}

// DifferOnlyIn reports whether two values differ at a path only where one of the patterns leads.
func DifferOnlyIn(patterns []Pattern, a, b cty.Value, path cty.Path) bool {
	var deeper []Pattern
	for _, p := range patterns {
		if p.Covers(path) {
			return true
		}
		if rest, ok := p.follow(path); ok {
			deeper = append(deeper, rest)
		}
	}
	return len(deeper) > 0 && Equal(blank(Get(a, path), deeper), blank(Get(b, path), deeper))
}

// blank makes the parts of v null that the patterns lead to.
func blank(v cty.Value, patterns []Pattern) cty.Value {
	blanked, _ := cty.Transform(Unmarked(v), func(path cty.Path, part cty.Value) (cty.Value, error) { // This never fails.
		if slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Covers(path) }) {
			return cty.NullVal(part.Type()), nil
		}
		return part, nil
	})
	return blanked
}
