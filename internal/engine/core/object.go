package core

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/provider"
)

// Object is a remote object in its current schema. The zero Object, like one whose value is null, does not exist.
type Object struct {
	provider.Object
	Sensitive []cty.Path
}

// NewObject finds the sensitive parts of what a provider returned: those that
// its schema names, and those among paths that the value has.
func NewObject(shape *schema.Resource, from provider.Object, paths []cty.Path) Object {
	declared := shape.SensitivePaths(from.Value)
	if all := mark.Union(declared, paths); len(all) > len(declared) {
		_, declared, _ = mark.Split(mark.Sensitive.At(from.Value, all))
	}
	return Object{from, declared}
}

// NullObject is an object of a resource that does not exist.
func NullObject(r *eval.Resource) Object {
	return Object{Object: provider.Object{Type: r.Addr.Type, Value: cty.NullVal(r.Schema.Type())}}
}

// UnknownObject is an object of a resource of which nothing is known.
func UnknownObject(r *eval.Resource) Object {
	return Object{Object: provider.Object{Value: cty.UnknownVal(r.Schema.Type())}}
}

// Exists reports whether there is an object.
func (o Object) Exists() bool { return o.Value != cty.NilVal && !o.Value.IsNull() }

// PlanValue is the value as a plan holds it.
func (o Object) PlanValue() plan.Value { return plan.Value{Value: o.Value, Sensitive: o.Sensitive} }

// Marked is the value as expressions see it.
func (o Object) Marked() cty.Value { return o.PlanValue().Marked() }

// id picks the attribute by which a reader knows the object.
func (o Object) id() (name, value string) {
	if !o.Exists() || !o.Value.IsKnown() {
		return "", ""
	}
	for _, name := range []string{"id", "name"} {
		if !o.Value.Type().HasAttribute(name) || slices.ContainsFunc(o.Sensitive, cty.GetAttrPath(name).HasPrefix) {
			continue
		}
		if v := o.Value.GetAttr(name); v.Type() == cty.String && v.IsKnown() && !v.IsNull() && !o.Reveals(v.AsString()) {
			return name, v.AsString()
		}
	}
	return "", ""
}

// StringAttribute is empty unless the object has the attribute, and that is a known string.
func StringAttribute(object cty.Value, name string) string {
	if object.IsNull() || !object.IsKnown() || !object.Type().HasAttribute(name) {
		return ""
	}
	if v := object.GetAttr(name); v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
		return v.AsString()
	}
	return ""
}

// Encode returns the object's record for the state. What a provider does not decide is taken from base.
func (o Object) Encode(at addr.Object, shape *schema.Resource, base state.Object) (*state.Object, hcl.Diagnostics) {
	failed := func(part string, err error) (*state.Object, hcl.Diagnostics) {
		return nil, diag.Errorf(diag.Nowhere, "Cannot store "+at.String(), "The provider returned an object, but its %s cannot be stored: %s.", part, err)
	}
	record := base
	record.SchemaVersion, record.Sensitive, record.Private = shape.Version, o.Sensitive, o.Private
	record.Flat, record.Identity, record.IdentityVersion = nil, nil, 0
	var err error
	record.Attributes, err = fastcty.Marshal(shape.WithoutWriteOnly(o.Value), shape.Type())
	if err != nil {
		return failed("attributes", err)
	}
	if shape.Identity != nil && o.Identity != cty.NilVal && !o.Identity.IsNull() {
		record.IdentityVersion = shape.IdentityVersion
		record.Identity, err = fastcty.Marshal(cty.UnknownAsNull(o.Identity), shape.Identity.Type())
		if err != nil {
			return failed("identity", err)
		}
	}
	return &record, nil
}

// Decode reads a record without its provider's help, so it must be in the current schema.
func Decode(typeName string, shape *schema.Resource, record *state.Object) (Object, error) {
	value, _, err := record.Decode(shape)
	if err != nil {
		return Object{}, err
	}
	decoded := NewObject(shape, provider.Object{Type: typeName, Value: value, Private: record.Private}, record.Sensitive)
	decoded.Identity, err = record.DecodeIdentity(shape)
	return decoded, err
}

// ObjectOf is the object of a plan's value, without private data or identity.
func ObjectOf(v plan.Value) Object { return Object{provider.Object{Value: v.Value}, v.Sensitive} }
