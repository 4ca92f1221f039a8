package plugin

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"loam/internal/base/addr"
	"loam/internal/base/cachefile"
	"loam/internal/base/notice"
	"loam/internal/model/schema"
	"loam/internal/provider/plugin/wire"
)

// declaration is a provider's schema and capabilities.
type declaration struct {
	schema                                         *schema.Provider
	plansDeletes, schemaOptional, moves, generates bool
}

// schemaAnswers is what a provider answered to GetProviderSchema and GetResourceIdentitySchemas, still encoded.
// Decoding all the types of a large provider takes longer than a small plan, so each is decoded when it is first used.
type schemaAnswers struct {
	protocol            int
	schemas, identities []byte
}

// typeFields gives the numbers of those fields of GetProviderSchema.Response that map the names of types to their schemas.
var typeFields = map[protowire.Number]addr.Mode{2: addr.Managed, 3: addr.Data, 8: addr.Ephemeral, 9: addr.List, 11: addr.Action}

var errMalformedSchema = errors.New("its schema is not a valid message")

func fetchDeclaration(ctx context.Context, c *connection, cache cachefile.Entry) (*declaration, hcl.Diagnostics) {
	var schemas, identities emptypb.Empty // All their fields are unknown, and so stay encoded.
	diags := c.call(ctx, "GetProviderSchema", &wire.GetProviderSchema_Request{}, &schemas)
	if diags.HasErrors() {
		return nil, diags
	}
	diags = c.callIfOffered(ctx, "GetResourceIdentitySchemas", &identities)
	answers := schemaAnswers{c.protocol, schemas.ProtoReflect().GetUnknown(), identities.ProtoReflect().GetUnknown()}
	d, reported, err := answers.read()
	if diags = append(reported, diags...); diags.HasErrors() {
		return nil, diags
	}
	if err != nil {
		return nil, append(diags, c.invalid(err)...)
	}
	storeAnswers(cache, answers)
	return d, diags
}

// read also returns the diagnostics that the answers hold. The declaration keeps a's bytes.
func (a schemaAnswers) read() (*declaration, hcl.Diagnostics, error) {
	var rest wire.GetProviderSchema_Response
	var identities wire.GetResourceIdentitySchemas_Response
	types, others, err := splitTypes(a.schemas)
	err = cmp.Or(err, proto.Unmarshal(others, &rest), proto.Unmarshal(a.identities, &identities))

	r := schemaReader{protocol: a.protocol}
	p := &schema.Provider{
		Config:    r.block(rest.GetProvider().GetBlock()),
		Types:     make(map[schema.TypeName]func() *schema.Resource, len(types)),
		Functions: r.functions(rest.GetFunctions()),
	}
	if meta := rest.GetProviderMeta().GetBlock(); meta != nil {
		p.Meta = r.block(meta)
	}
	for name, encoded := range types {
		p.Types[name] = sync.OnceValue(func() *schema.Resource {
			return readType(a.protocol, name, encoded, identities.GetIdentitySchemas()[name.Name])
		})
	}
	diags := append(diagnostics(rest.GetDiagnostics()), diagnostics(identities.GetDiagnostics())...)
	if err = cmp.Or(err, r.err); err != nil {
		return nil, diags, err
	}
	can := rest.GetServerCapabilities()
	return &declaration{p, can.GetPlanDestroy(), can.GetGetProviderSchemaOptional(), can.GetMoveResourceState(), can.GetGenerateResourceConfig()}, diags, nil
}

// splitTypes parts an answer to GetProviderSchema into the encoded schema of each type, and a message of the other fields.
func splitTypes(answer []byte) (types map[schema.TypeName][]byte, others []byte, err error) {
	const keyField, valueField = 1, 2
	types = map[schema.TypeName][]byte{}
	for len(answer) > 0 {
		number, _, size := protowire.ConsumeField(answer)
		if size < 0 {
			return nil, nil, errMalformedSchema
		}
		if mode, isType := typeFields[number]; isType {
			entry := bytesField(answer[:size], number)
			types[schema.TypeName{Mode: mode, Name: string(bytesField(entry, keyField))}] = bytesField(entry, valueField)
		} else {
			others = append(others, answer[:size]...)
		}
		answer = answer[size:]
	}
	return types, others, nil
}

// readType returns nil for a malformed schema, so that the type counts as one that the provider lacks.
func readType(protocol int, name schema.TypeName, encoded []byte, identity *wire.ResourceIdentitySchema) *schema.Resource {
	if name.Mode == addr.Action {
		const schemaField = 1 // of ActionSchema
		encoded = bytesField(encoded, schemaField)
	}
	var s wire.Schema
	r := schemaReader{protocol: protocol, err: proto.Unmarshal(encoded, &s)}
	resource := &schema.Resource{Block: r.block(s.GetBlock()), Version: uint64(s.GetVersion())}
	if identity != nil && name.Mode == addr.Managed {
		resource.Identity, resource.IdentityVersion = r.identity(identity), uint64(identity.GetVersion())
	}
	if r.err != nil {
		notice.Printf("The type %s cannot be used, because its provider gave an invalid schema for it: %s.", name.Name, r.err)
		return nil
	}
	return resource
}
