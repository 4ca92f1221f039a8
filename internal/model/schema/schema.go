// Package schema describes the shape of providers' objects, and holds the
// pure rules about values of those shapes. A schema never changes once built.
package schema

import (
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// Nesting says how the objects of a nested block or attribute are collected.
type Nesting uint8

// The ways to nest. NestGroup is a single block that is never null.
const (
	NestSingle Nesting = iota + 1
	NestGroup
	NestList
	NestSet
	NestMap
)

// Doc is what a provider says about one part of its schema.
type Doc struct {
	Description string
	Markdown    bool
	Deprecated  bool
}

// Block is the body of a resource, a provider or a nested block.
type Block struct {
	Attributes map[string]*Attribute
	Blocks     map[string]*Nested
	Doc

	once    sync.Once
	implied cty.Type
	dynamic bool

	surveyOnce sync.Once
	surveyed   *memberIndex
}

// Attribute is one argument or result. It has either a Type or a Nested shape.
type Attribute struct {
	Type cty.Type
	// Nested has only attributes, never blocks.
	Nested                       *Nested
	Required, Optional, Computed bool
	Sensitive, WriteOnly         bool
	Doc
}

// Nested is a nested block, or the shape of an attribute that holds objects.
type Nested struct {
	*Block
	Nesting            Nesting
	MinItems, MaxItems int
}

// Type is the object type of the block's values.
func (b *Block) Type() cty.Type {
	b.once.Do(func() {
		types := make(map[string]cty.Type, len(b.Attributes)+len(b.Blocks))
		for name, attr := range b.Attributes {
			types[name] = attr.ValueType()
			b.dynamic = b.dynamic || types[name].HasDynamicTypes()
		}
		for name, nested := range b.Blocks {
			types[name] = nested.BlocksType()
			b.dynamic = b.dynamic || nested.hasDynamicTypes()
		}
		b.implied = cty.Object(types)
	})
	return b.implied
}

// hasDynamicTypes is b.Type().HasDynamicTypes(), without a walk over the type.
func (b *Block) hasDynamicTypes() bool {
	b.Type()
	return b.dynamic
}

// ValueType is the type of the attribute's values.
func (a *Attribute) ValueType() cty.Type {
	if a.Nested == nil {
		return a.Type
	}
	return a.Nested.Nesting.Of(a.Nested.Type())
}

// BlocksType is the type of all the blocks of one kind together. Blocks with
// dynamic parts may differ in type, so a list of them is a tuple and a map an object.
func (n *Nested) BlocksType() cty.Type {
	if (n.Nesting == NestList || n.Nesting == NestMap) && n.hasDynamicTypes() {
		return cty.DynamicPseudoType
	}
	return n.Nesting.Of(n.Type())
}

// Of is the type that collects elements in this way.
func (n Nesting) Of(element cty.Type) cty.Type {
	switch n {
	case NestList:
		return cty.List(element)
	case NestSet:
		return cty.Set(element)
	case NestMap:
		return cty.Map(element)
	default:
		return element
	}
}
