package explain_test

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/model/attrpath"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/provider"
	"loam/internal/testing/fakeprovider"
)

// cloud is a provider of sim_server and data.sim_object, whose objects a test can change behind Loam's back.
type cloud interface {
	provider.Factory
	// setValue also makes an object that does not exist.
	setValue(id, value string)
}

var textMap = cty.Map(cty.String)

// memoryCloud is the test provider's sim_server in the test's own process, with default tags.
//
// The legacy form has the old SDK's habits: it stores zero values for what is not set, which a replacement
// resets. It reads no tags as an empty map, and as tags it reads all but the present default ones.
type memoryCloud struct {
	legacy bool
	shape  *schema.Resource

	mu      sync.Mutex
	objects map[string]cty.Value
	made    int
	// failing is the id of an object that can be neither updated nor deleted.
	failing string
}

func newMemoryCloud(legacy bool) *memoryCloud {
	rule := &schema.Nested{Nesting: schema.NestList, Block: &schema.Block{Attributes: map[string]*schema.Attribute{"port": {Type: cty.Number, Optional: true}}}}
	if legacy {
		rule.Nesting = schema.NestSet
	}
	return &memoryCloud{legacy: legacy, objects: map[string]cty.Value{}, shape: &schema.Resource{Block: &schema.Block{
		Blocks: map[string]*schema.Nested{"rule": rule},
		Attributes: map[string]*schema.Attribute{
			"id": {Type: cty.String, Computed: true}, "revision": {Type: cty.Number, Computed: true},
			"name": {Type: cty.String, Required: true}, "value": {Type: cty.String, Optional: true},
			"secret": {Type: cty.String, Optional: true, Sensitive: true}, "password_wo": {Type: cty.String, Optional: true, WriteOnly: true},
			"tags": {Type: textMap, Optional: true}, "tags_all": {Type: textMap, Optional: true, Computed: true},
			"public": {Type: cty.Bool, Optional: true}, "note": {Type: cty.String, Optional: true},
		},
	}}}
}

func (c *memoryCloud) Schema(context.Context) (*schema.Provider, hcl.Diagnostics) {
	data := &schema.Resource{Block: &schema.Block{Attributes: map[string]*schema.Attribute{
		"id": {Type: cty.String, Required: true}, "value": {Type: cty.String, Computed: true},
	}}}
	return &schema.Provider{
		Config: &schema.Block{Attributes: map[string]*schema.Attribute{
			"token": {Type: cty.String, Optional: true}, "login": {Type: cty.String, Optional: true}, "default_tags": {Type: textMap, Optional: true},
			"endpoints": {Type: textMap, Optional: true}, "assume_role": {Type: cty.Object(map[string]cty.Type{"role_arn": cty.String, "session": cty.String}), Optional: true},
			"base_url": {Type: cty.String, Optional: true},
		}},
		Types: map[schema.TypeName]func() *schema.Resource{
			{Mode: addr.Managed, Name: "sim_server"}: func() *schema.Resource { return c.shape },
			{Mode: addr.Data, Name: "sim_object"}:    func() *schema.Resource { return data },
		},
	}, nil
}

func (c *memoryCloud) Start(ctx context.Context) (provider.Provider, hcl.Diagnostics) {
	plumbing, diags := fakeprovider.New().Start(ctx)
	return &memoryProvider{Provider: plumbing, cloud: c}, diags
}

func (*memoryCloud) Close() {}

func (c *memoryCloud) setValue(id, value string) {
	object, ok := c.objects[id]
	if !ok {
		object = cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal(id)})
	}
	c.objects[id] = fakeprovider.With(object, "value", cty.StringVal(value))
}

type memoryProvider struct {
	provider.Provider
	cloud       *memoryCloud
	defaultTags map[string]cty.Value
}

func (p *memoryProvider) Configure(_ context.Context, config cty.Value) hcl.Diagnostics {
	p.defaultTags = attrpath.Entries(config.GetAttr("default_tags"))
	return nil
}

func (p *memoryProvider) result(value cty.Value) provider.Result {
	return provider.Result{Object: provider.Object{Type: "sim_server", Value: value}, Legacy: p.cloud.legacy}
}

func tagsValue(tags map[string]cty.Value) cty.Value {
	if len(tags) == 0 {
		return cty.MapValEmpty(cty.String)
	}
	return cty.MapVal(tags)
}

func (p *memoryProvider) Upgrade(_ context.Context, stored provider.Stored) (provider.Object, hcl.Diagnostics) {
	value, err := state.DecodeAttributes(stored.JSON, p.cloud.shape.Type())
	return p.result(value).Object, diag.FromError("Invalid server", err)
}

func (p *memoryProvider) Read(_ context.Context, prior provider.Object, _ cty.Value) (provider.Object, hcl.Diagnostics) {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	object := p.cloud.objects[prior.Value.GetAttr("id").AsString()]
	if p.cloud.legacy {
		tags := attrpath.Entries(object.GetAttr("tags_all"))
		maps.DeleteFunc(tags, func(key string, value cty.Value) bool {
			return p.defaultTags[key] != cty.NilVal && p.defaultTags[key].RawEquals(value)
		})
		object = fakeprovider.With(object, "tags", tagsValue(tags))
	}
	return p.result(object).Object, nil
}

func (p *memoryProvider) Import(_ context.Context, _, id string, _ cty.Value) ([]provider.Object, hcl.Diagnostics) {
	return []provider.Object{p.result(p.cloud.objects[id]).Object}, nil
}

func (p *memoryProvider) ReadData(_ context.Context, _ string, config, _ cty.Value) (cty.Value, hcl.Diagnostics) {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	return p.cloud.objects[config.GetAttr("id").AsString()], nil
}

func (p *memoryProvider) Plan(_ context.Context, req provider.PlanRequest) (provider.Result, hcl.Diagnostics) {
	if req.Proposed.IsNull() {
		return p.result(req.Proposed), nil
	}
	planned, prior := req.Proposed.AsValueMap(), req.Prior.Value
	planned["password_wo"], planned["tags_all"] = cty.NullVal(cty.String), cty.UnknownVal(textMap)
	if planned["tags"].IsWhollyKnown() {
		all := maps.Clone(p.defaultTags)
		maps.Copy(all, attrpath.Entries(planned["tags"]))
		planned["tags_all"] = tagsValue(all)
	}
	for name, value := range planned {
		if p.cloud.legacy && !prior.IsNull() && value.IsNull() && schema.IsZero(prior.GetAttr(name)) {
			planned[name] = prior.GetAttr(name)
		}
	}
	if prior.IsNull() {
		planned["id"] = cty.UnknownVal(cty.String)
	}
	if !cty.ObjectVal(planned).RawEquals(prior) {
		planned["revision"] = cty.UnknownVal(cty.Number)
	}
	result := p.result(cty.ObjectVal(planned))
	result.RequiresReplace = []cty.Path{cty.GetAttrPath("name")}
	return result, nil
}

func (p *memoryProvider) Apply(_ context.Context, req provider.ApplyRequest) (provider.Result, hcl.Diagnostics) {
	c := p.cloud
	c.mu.Lock()
	defer c.mu.Unlock()
	if !req.Prior.IsNull() && req.Prior.GetAttr("id").AsString() == c.failing {
		return p.result(req.Prior), diag.Errorf(diag.Nowhere, "Refused", "The test asked for this failure.")
	}
	if req.Planned.Value.IsNull() {
		return p.result(req.Planned.Value), nil
	}
	c.made++
	made := req.Planned.Value.AsValueMap()
	made["revision"] = cty.NumberIntVal(int64(c.made))
	if !made["id"].IsKnown() {
		made["id"] = cty.StringVal(fmt.Sprint("id-", c.made))
	}
	if c.legacy {
		made["public"], made["note"] = cty.False, cty.StringVal("")
	}
	c.objects[made["id"].AsString()] = cty.ObjectVal(made)
	return p.result(cty.ObjectVal(made)), nil
}
