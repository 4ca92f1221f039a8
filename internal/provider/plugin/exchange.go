package plugin

import (
	"context"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"google.golang.org/protobuf/proto"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/model/schema"
	"loam/internal/provider"
	"loam/internal/provider/plugin/wire"
)

// exchange is one request about one block, with its answer. It converts the
// values in both directions and gathers what goes wrong: after an error it
// sends nothing.
type exchange struct {
	*client
	typeName string
	resource *schema.Resource
	diags    hcl.Diagnostics
}

func (c *client) about(mode addr.Mode, typeName string) *exchange {
	x := &exchange{client: c, typeName: typeName, resource: c.schema.Resource(addr.Resource{Mode: mode, Type: typeName})}
	if x.resource == nil {
		x.resource = &schema.Resource{Block: &schema.Block{}}
		x.fail("Invalid resource type", "The provider %s has no such type as %q.", c.addr.Short(), typeName)
	}
	return x
}

func (c *client) aboutProvider() *exchange {
	return &exchange{client: c, typeName: "the provider's configuration", resource: &schema.Resource{Block: c.schema.Config}}
}

func (x *exchange) fail(summary, detail string, args ...any) {
	x.diags = append(x.diags, diag.Errorf(diag.Nowhere, summary, detail, args...)...)
}

// send reports whether all is well so far.
func (x *exchange) send(ctx context.Context, method string, request, response proto.Message) bool {
	if !x.diags.HasErrors() {
		x.diags = append(x.diags, x.call(ctx, method, request, response)...)
	}
	return !x.diags.HasErrors()
}

// encodeAs takes cty.NilVal as null.
func (x *exchange) encodeAs(v cty.Value, t cty.Type) *wire.DynamicValue {
	if v == cty.NilVal {
		v = cty.NullVal(t)
	}
	data, err := fastcty.MarshalMsgpack(v, t)
	if err != nil && !x.diags.HasErrors() {
		x.fail("Invalid value for the provider", "A value does not fit the schema of %s: %s.", x.typeName, err)
	}
	return &wire.DynamicValue{Msgpack: data}
}

func (x *exchange) encode(v cty.Value) *wire.DynamicValue { return x.encodeAs(v, x.resource.Type()) }

// encodeMeta gives a provider that takes provider_meta a null where there is no such block.
func (x *exchange) encodeMeta(v cty.Value) *wire.DynamicValue {
	if x.schema.Meta == nil {
		return nil
	}
	return x.encodeAs(v, x.schema.Meta.Type())
}

func (x *exchange) encodeIdentity(v cty.Value) *wire.ResourceIdentityData {
	if x.resource.Identity == nil || v.IsNull() {
		return nil
	}
	return &wire.ResourceIdentityData{IdentityData: x.encodeAs(v, x.resource.Identity.Type())}
}

// decodeAs returns cty.NilVal for a malformed value.
func (x *exchange) decodeAs(in *wire.DynamicValue, t cty.Type) cty.Value {
	v, err := decodeValue(in, t)
	if err != nil {
		x.diags = append(x.diags, x.invalid(fmt.Errorf("its value for %s does not fit the schema: %w", x.typeName, err))...)
		return cty.NilVal
	}
	return v
}

func (x *exchange) decode(in *wire.DynamicValue) cty.Value { return x.decodeAs(in, x.resource.Type()) }

func (x *exchange) decodeIdentity(in *wire.ResourceIdentityData) cty.Value {
	if in == nil || x.resource.Identity == nil {
		return cty.NilVal
	}
	if v := x.decodeAs(in.GetIdentityData(), x.resource.Identity.Type()); !v.IsNull() {
		return v
	}
	return cty.NilVal
}

func (x *exchange) object(value *wire.DynamicValue, private []byte, identity *wire.ResourceIdentityData) provider.Object {
	return provider.Object{Type: x.typeName, Value: x.decode(value), Private: private, Identity: x.decodeIdentity(identity)}
}

func decodeValue(in *wire.DynamicValue, t cty.Type) (v cty.Value, err error) {
	// cty panics on a collection whose dynamic elements differ in type.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	switch {
	case len(in.GetMsgpack()) > 0:
		return fastcty.UnmarshalMsgpack(in.GetMsgpack(), t)
	case len(in.GetJson()) > 0:
		return ctyjson.Unmarshal(in.GetJson(), t)
	default:
		return cty.NullVal(t), nil
	}
}

func diagnostics(in []*wire.Diagnostic) (diags hcl.Diagnostics) {
	for _, d := range in {
		out := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: d.GetSummary(), Detail: d.GetDetail()}
		if d.GetSeverity() == wire.Diagnostic_WARNING {
			out.Severity = hcl.DiagWarning
		}
		if path := attributePath(d.GetAttribute()); len(path) > 0 {
			out.Extra = diag.Attribute{Path: path}
		}
		diags = append(diags, out)
	}
	return diags
}

func attributePath(in *wire.AttributePath) (path cty.Path) {
	for _, step := range in.GetSteps() {
		switch s := step.GetSelector().(type) {
		case *wire.AttributePath_Step_AttributeName:
			path = path.GetAttr(s.AttributeName)
		case *wire.AttributePath_Step_ElementKeyString:
			path = path.IndexString(s.ElementKeyString)
		case *wire.AttributePath_Step_ElementKeyInt:
			path = path.IndexInt(int(s.ElementKeyInt))
		}
	}
	return path
}
