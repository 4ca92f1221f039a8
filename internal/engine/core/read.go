package core

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/model/schema"
)

// Read asks a provider what has become of an object. The result does not exist if the object is gone, or after an error.
func (s *Session) Read(c *Client, at addr.Object, shape *schema.Resource, last Object, meta cty.Value) (Object, hcl.Diagnostics) {
	defer s.Limit(c.Reading(at.Type))()
	found, diags := c.Read(s.CallContext(at.Instance), last.Object, meta)
	if !diags.HasErrors() && !fastcty.IsWhollyKnown(found.Value) {
		diags = append(diags, ProviderFault(c, "Provider produced invalid object", at, errors.New("what it read holds unknown values"))...)
	}
	if diags.HasErrors() {
		return Object{}, diags
	}
	found.Value = shape.WithoutWriteOnly(shape.Normalize(found.Value))
	return NewObject(shape, found, last.Sensitive), diags
}

// Reading is the work of reading an object or a data source of a type through the client.
func (c *Client) Reading(typeName string) Work {
	return Work{Provider: c.Addr, Type: typeName, Reads: true}
}
