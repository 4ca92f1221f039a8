package plugin

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/encoding/protowire"

	"loam/internal/model/schema"
	"loam/internal/provider/plugin/wire"
)

// schemaReader converts schemas from their wire form, and remembers a fault in them.
type schemaReader struct {
	protocol int
	err      error
}

func doc(description string, kind wire.StringKind, deprecated bool) schema.Doc {
	return schema.Doc{Description: description, Markdown: kind == wire.StringKind_MARKDOWN, Deprecated: deprecated}
}

func (r *schemaReader) block(in *wire.Schema_Block) *schema.Block {
	b := &schema.Block{
		Attributes: r.attributes(in.GetAttributes()),
		Blocks:     make(map[string]*schema.Nested, len(in.GetBlockTypes())),
		Doc:        doc(in.GetDescription(), in.GetDescriptionKind(), in.GetDeprecated()),
	}
	for _, nested := range in.GetBlockTypes() {
		b.Blocks[nested.GetTypeName()] = &schema.Nested{
			Block: r.block(nested.GetBlock()), Nesting: r.nesting(nested.GetTypeName(), nested.GetNesting()),
			MinItems: int(nested.GetMinItems()), MaxItems: int(nested.GetMaxItems()),
		}
	}
	return b
}

func (r *schemaReader) attributes(in []*wire.Schema_Attribute) map[string]*schema.Attribute {
	attrs := make(map[string]*schema.Attribute, len(in))
	for _, a := range in {
		attr := &schema.Attribute{
			Required: a.GetRequired(), Optional: a.GetOptional(), Computed: a.GetComputed(),
			Sensitive: a.GetSensitive(), WriteOnly: r.writeOnly(a),
			Doc: doc(a.GetDescription(), a.GetDescriptionKind(), a.GetDeprecated()),
		}
		if nested := a.GetNestedType(); nested != nil {
			attr.Nested = &schema.Nested{
				Block:   &schema.Block{Attributes: r.attributes(nested.GetAttributes())},
				Nesting: r.nesting(a.GetName(), wire.Schema_NestedBlock_NestingMode(nested.GetNesting())),
			}
		} else {
			attr.Type = r.valueType(a.GetName(), a.GetType())
		}
		attrs[a.GetName()] = attr
	}
	return attrs
}

// writeOnly covers the one difference in the protocols' messages. Protocol 5
// has this flag where 6 has nested_type; being no message, it is left unknown.
func (r *schemaReader) writeOnly(a *wire.Schema_Attribute) bool {
	if r.protocol == 6 {
		return a.GetWriteOnly()
	}
	const writeOnlyField = 10
	flag, _ := protowire.ConsumeVarint(encodedField(a.ProtoReflect().GetUnknown(), writeOnlyField))
	return flag != 0
}

func (r *schemaReader) nesting(name string, mode wire.Schema_NestedBlock_NestingMode) schema.Nesting {
	switch mode {
	case wire.Schema_NestedBlock_SINGLE:
		return schema.NestSingle
	case wire.Schema_NestedBlock_GROUP:
		return schema.NestGroup
	case wire.Schema_NestedBlock_LIST:
		return schema.NestList
	case wire.Schema_NestedBlock_SET:
		return schema.NestSet
	case wire.Schema_NestedBlock_MAP:
		return schema.NestMap
	default:
		r.err = fmt.Errorf("%q has the unknown nesting %s", name, mode)
		return 0
	}
}

func (r *schemaReader) valueType(name string, data []byte) cty.Type {
	t, err := schema.ParseType(data)
	if err != nil {
		r.err = fmt.Errorf("the type of %q is malformed: %w", name, err)
	}
	return t
}

func (r *schemaReader) identity(in *wire.ResourceIdentitySchema) *schema.Block {
	b := &schema.Block{Attributes: map[string]*schema.Attribute{}}
	for _, a := range in.GetIdentityAttributes() {
		b.Attributes[a.GetName()] = &schema.Attribute{
			Type: r.valueType(a.GetName(), a.GetType()), Required: a.GetRequiredForImport(), Optional: a.GetOptionalForImport(),
			Doc: schema.Doc{Description: a.GetDescription()},
		}
	}
	return b
}

func (r *schemaReader) functions(in map[string]*wire.Function) map[string]*schema.Function {
	functions := make(map[string]*schema.Function, len(in))
	for name, f := range in {
		out := &schema.Function{
			Return: r.valueType(name, f.GetReturn().GetType()), Summary: f.GetSummary(), Deprecation: f.GetDeprecationMessage(),
			Doc: doc(f.GetDescription(), f.GetDescriptionKind(), f.GetDeprecationMessage() != ""),
		}
		for _, p := range f.GetParameters() {
			out.Params = append(out.Params, r.param(p))
		}
		if p := f.GetVariadicParameter(); p != nil {
			out.Variadic = new(r.param(p))
		}
		functions[name] = out
	}
	return functions
}

func (r *schemaReader) param(p *wire.Function_Parameter) schema.Param {
	return schema.Param{
		Name: p.GetName(), Type: r.valueType(p.GetName(), p.GetType()),
		AllowNull: p.GetAllowNullValue(), AllowUnknown: p.GetAllowUnknownValues(),
		Doc: doc(p.GetDescription(), p.GetDescriptionKind(), false),
	}
}
