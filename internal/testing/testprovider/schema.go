package main

import (
	"context"

	pb "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

type attributes = []*pb.SchemaAttribute

func optional(name string, t tftypes.Type) *pb.SchemaAttribute {
	return &pb.SchemaAttribute{Name: name, Type: t, Optional: true}
}

func required(name string) *pb.SchemaAttribute {
	return &pb.SchemaAttribute{Name: name, Type: tftypes.String, Required: true}
}

func computed(name string, t tftypes.Type) *pb.SchemaAttribute {
	return &pb.SchemaAttribute{Name: name, Type: t, Computed: true}
}

func sensitive(a *pb.SchemaAttribute) *pb.SchemaAttribute {
	a.Sensitive = true
	return a
}

func flat(attrs ...*pb.SchemaAttribute) *pb.Schema {
	return &pb.Schema{Block: &pb.SchemaBlock{Attributes: attrs}}
}

var (
	providerSchema = flat(optional("region", tftypes.String), sensitive(optional("token", tftypes.String)))
	// A module_name in provider_meta is logged with each call that carries it.
	metaSchema = flat(optional("module_name", tftypes.String))
	// data "sim_object" reads a live object by its id.
	dataSchema = flat(required("id"), computed("value", tftypes.String), sensitive(computed("secret", tftypes.String)))
	// ephemeral "sim_token" has the value tok-NAME, and asks to be renewed every renew_ms.
	tokenSchema = flat(required("name"), optional("renew_ms", tftypes.Number), computed("value", tftypes.String))

	resourceSchemas = map[string]*pb.Schema{
		"sim_object": objectSchema(),
		// sim_server is a sim_object with rule blocks and an identity. Each can be moved to the other.
		"sim_server": objectSchema(&pb.SchemaNestedBlock{
			TypeName: "rule", Nesting: pb.SchemaNestedBlockNestingModeList,
			Block: flat(optional("port", tftypes.Number), sensitive(optional("key", tftypes.String))).Block,
		}),
		"sim_nested": nestedSchema(),
	}

	// Version 0 of the identity called it "key".
	serverIdentity = &pb.ResourceIdentitySchema{Version: 1, IdentityAttributes: []*pb.ResourceIdentitySchemaAttribute{
		{Name: "id", Type: tftypes.String, RequiredForImport: true},
	}}

	functions = map[string]*pb.Function{"shout": {
		Parameters: []*pb.FunctionParameter{{Name: "text", Type: tftypes.String}},
		Return:     &pb.FunctionReturn{Type: tftypes.String},
	}}
)

// objectSchema describes an object in the cloud. Version 0 had id, name and label, which is now value.
func objectSchema(blocks ...*pb.SchemaNestedBlock) *pb.Schema {
	return &pb.Schema{Version: 1, Block: &pb.SchemaBlock{BlockTypes: blocks, Attributes: attributes{
		computed("id", tftypes.String),
		required("name"), // a change forces replacement
		optional("value", tftypes.String),
		sensitive(optional("secret", tftypes.String)),
		{Name: "password_wo", Type: tftypes.String, Optional: true, WriteOnly: true},
		optional("tags", tftypes.Map{ElementType: tftypes.String}),
		{Name: "size", Type: tftypes.Number, Optional: true, Computed: true},
		optional("parent", tftypes.String), // an id, which must exist and cannot be deleted while in use
		computed("region", tftypes.String),
		computed("revision", tftypes.Number),
		// create, update or delete; one of these with _crash; create_partial; inconsistent; defer; validate;
		// defer_unknown, which defers while parent is unknown if the client allows that;
		// or gossip, which logs what it was given and repeats it in an error
		optional("fail", tftypes.String),
		optional("delay_ms", tftypes.Number),
		// A change writes its process id to NAME.waiting in $SIM_DIR, then waits for the file NAME there or for a stop.
		optional("wait_for", tftypes.String),
	}}}
}

// nestedSchema has every nesting mode. Its objects live in state alone, and their unknowns become "auto".
func nestedSchema() *pb.Schema {
	mode := &pb.SchemaAttribute{Name: "mode", Type: tftypes.String, Optional: true, Computed: true}
	item := attributes{required("key"), mode, computed("uid", tftypes.String), sensitive(optional("secret", tftypes.String))}
	attribute := func(name string, nesting pb.SchemaObjectNestingMode) *pb.SchemaAttribute {
		return &pb.SchemaAttribute{Name: name, Optional: true, NestedType: &pb.SchemaObject{Attributes: item, Nesting: nesting}}
	}
	block := func(name string, nesting pb.SchemaNestedBlockNestingMode, attrs attributes, inner ...*pb.SchemaNestedBlock) *pb.SchemaNestedBlock {
		return &pb.SchemaNestedBlock{TypeName: name, Nesting: nesting, Block: &pb.SchemaBlock{Attributes: attrs, BlockTypes: inner}}
	}
	return &pb.Schema{Block: &pb.SchemaBlock{
		Attributes: attributes{
			optional("any", tftypes.DynamicPseudoType),
			attribute("single", pb.SchemaObjectNestingModeSingle), attribute("list", pb.SchemaObjectNestingModeList),
			attribute("set", pb.SchemaObjectNestingModeSet), attribute("map", pb.SchemaObjectNestingModeMap),
		},
		BlockTypes: []*pb.SchemaNestedBlock{
			block("single_block", pb.SchemaNestedBlockNestingModeSingle, attributes{optional("key", tftypes.String), mode}),
			block("list_block", pb.SchemaNestedBlockNestingModeList, item),
			block("set_block", pb.SchemaNestedBlockNestingModeSet, item),
			block("outer", pb.SchemaNestedBlockNestingModeList, item, block("inner", pb.SchemaNestedBlockNestingModeSet, item)),
		},
	}}
}

func (s *server) GetProviderSchema(context.Context, *pb.GetProviderSchemaRequest) (*pb.GetProviderSchemaResponse, error) {
	s.described.Store(true)
	return &pb.GetProviderSchemaResponse{
		ServerCapabilities: &pb.ServerCapabilities{PlanDestroy: true, GetProviderSchemaOptional: true, MoveResourceState: true},
		Provider:           providerSchema, ProviderMeta: metaSchema, ResourceSchemas: resourceSchemas, Functions: functions,
		DataSourceSchemas:        map[string]*pb.Schema{"sim_object": dataSchema},
		EphemeralResourceSchemas: map[string]*pb.Schema{"sim_token": tokenSchema},
		ListResourceSchemas:      map[string]*pb.Schema{"sim_server": listSchema},
		ActionSchemas:            map[string]*pb.ActionSchema{"sim_notify": {Schema: notifySchema}},
	}, nil
}

func (*server) GetResourceIdentitySchemas(context.Context, *pb.GetResourceIdentitySchemasRequest) (*pb.GetResourceIdentitySchemasResponse, error) {
	return &pb.GetResourceIdentitySchemasResponse{IdentitySchemas: map[string]*pb.ResourceIdentitySchema{"sim_server": serverIdentity}}, nil
}

func (*server) GetFunctions(context.Context, *pb.GetFunctionsRequest) (*pb.GetFunctionsResponse, error) {
	return &pb.GetFunctionsResponse{Functions: functions}, nil
}
