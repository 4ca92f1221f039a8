package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"

	pb "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// receipt is the private data of every object. An update without it fails.
var receipt = []byte(`{"receipt":"dHJ1ZQ=="}`)

func identity(typeName string, object fields) *pb.ResourceIdentityData {
	if typeName != "sim_server" || object.text("id") == "" {
		return nil
	}
	return &pb.ResourceIdentityData{IdentityData: object.encode(identityType)}
}

// parseStored is strict, so that it notices an attribute which should have been stripped.
func parseStored(typeName string, version int64, raw *pb.RawState) (fields, error) {
	t := resourceType[typeName]
	if t == cty.NilType {
		return nil, errors.New("this provider has no type " + typeName)
	}
	old := version < resourceSchemas[typeName].Version
	if old {
		t = cty.Object(map[string]cty.Type{"id": cty.String, "name": cty.String, "label": cty.String})
	}
	data := raw.JSON
	if data == nil {
		data = must(json.Marshal(raw.Flatmap))
	}
	v, err := ctyjson.Unmarshal(data, t)
	if err != nil {
		return nil, err
	}
	object := fields(v.AsValueMap())
	if old {
		object["value"] = object["label"]
	}
	return object, nil
}

func (*server) UpgradeResourceState(_ context.Context, req *pb.UpgradeResourceStateRequest) (*pb.UpgradeResourceStateResponse, error) {
	object, err := parseStored(req.TypeName, req.Version, req.RawState)
	return &pb.UpgradeResourceStateResponse{UpgradedState: object.encode(resourceType[req.TypeName]), Diagnostics: failure(err)}, nil
}

func (*server) UpgradeResourceIdentity(_ context.Context, req *pb.UpgradeResourceIdentityRequest) (*pb.UpgradeResourceIdentityResponse, error) {
	var old struct{ ID, Key string }
	err := json.Unmarshal(req.RawIdentity.JSON, &old)
	return &pb.UpgradeResourceIdentityResponse{
		UpgradedIdentity: identity(req.TypeName, fields{"id": cty.StringVal(old.ID + old.Key)}), Diagnostics: failure(err),
	}, nil
}

func (*server) MoveResourceState(_ context.Context, req *pb.MoveResourceStateRequest) (*pb.MoveResourceStateResponse, error) {
	appendLine("calls", "move", req.SourceProviderAddress, req.SourceTypeName)
	object, err := parseStored(req.SourceTypeName, req.SourceSchemaVersion, req.SourceState)
	return &pb.MoveResourceStateResponse{
		TargetState: object.encode(resourceType[req.TargetTypeName]), TargetPrivate: req.SourcePrivate,
		TargetIdentity: identity(req.TargetTypeName, object), Diagnostics: failure(err),
	}, nil
}

func (*server) ImportResourceState(_ context.Context, req *pb.ImportResourceStateRequest) (*pb.ImportResourceStateResponse, error) {
	object := fields{"id": cty.StringVal(req.ID)}
	if req.Identity != nil {
		object = decode(req.Identity.IdentityData, identityType)
	}
	return &pb.ImportResourceStateResponse{ImportedResources: []*pb.ImportedResource{{
		TypeName: req.TypeName, State: object.encode(resourceType[req.TypeName]), Private: receipt, Identity: identity(req.TypeName, object),
	}}}, nil
}

func (*server) ReadResource(_ context.Context, req *pb.ReadResourceRequest) (*pb.ReadResourceResponse, error) {
	logMeta("read", req.ProviderMeta)
	if req.TypeName == "sim_nested" {
		return &pb.ReadResourceResponse{NewState: req.CurrentState}, nil
	}
	t := resourceType[req.TypeName]
	object := decode(req.CurrentState, t)
	if _, err := os.Stat(inCloud("defer-read-" + object.text("id"))); err == nil {
		return &pb.ReadResourceResponse{NewState: req.CurrentState, Deferred: &pb.Deferred{Reason: pb.DeferredReasonAbsentPrereq}}, nil
	}
	appendLine("calls", "read", object.text("id"))
	if err := awaitRead(); err != nil {
		return &pb.ReadResourceResponse{NewState: req.CurrentState, Diagnostics: failure(err)}, nil
	}
	live := fetch(object.text("id"))
	maps.Copy(object, live)
	if live == nil {
		object = nil
	}
	return &pb.ReadResourceResponse{NewState: object.encode(t), Private: req.Private, NewIdentity: identity(req.TypeName, object)}, nil
}
