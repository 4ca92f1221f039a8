package schema

import "github.com/zclconf/go-cty/cty"

// Empty is the value of a body in which nothing is written.
func (b *Block) Empty() cty.Value {
	attrs := make(map[string]cty.Value, len(b.Attributes)+len(b.Blocks))
	for name, attr := range b.Attributes {
		attrs[name] = cty.NullVal(attr.ValueType())
	}
	for name, nested := range b.Blocks {
		attrs[name] = nested.Empty()
	}
	return cty.ObjectVal(attrs)
}

// Empty is the value when no block of this kind is written.
func (n *Nested) Empty() cty.Value {
	switch element := n.Type(); n.Nesting {
	case NestGroup:
		return n.Block.Empty()
	case NestList:
		if n.hasDynamicTypes() {
			return cty.EmptyTupleVal
		}
		return cty.ListValEmpty(element)
	case NestMap:
		if n.hasDynamicTypes() {
			return cty.EmptyObjectVal
		}
		return cty.MapValEmpty(element)
	case NestSet:
		return cty.SetValEmpty(element)
	default:
		return cty.NullVal(element)
	}
}

// Normalize repairs an object from the legacy SDK, which may answer null where
// a list, set or group of blocks can only be empty.
func (b *Block) Normalize(v cty.Value) cty.Value {
	v, _ = b.normalize(v)
	return v
}

func (b *Block) normalize(object cty.Value) (cty.Value, bool) {
	return editMembers(object, b.members().blocks, func(m member, v cty.Value) (cty.Value, bool) {
		switch n := m.nested; {
		case n.Nesting == NestMap: // The legacy SDK has no such blocks, nor any of dynamic type.
			return v, false
		case v.IsNull() && n.Nesting != NestSingle && !n.hasDynamicTypes():
			return n.Empty(), true
		case n.members().blocks == nil:
			return v, false
		default:
			return n.editObjects(v, n.normalize)
		}
	})
}
