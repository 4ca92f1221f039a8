package processes

import (
	"context"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/pace"
	"loam/internal/model/schema"
	"loam/internal/provider"
)

func (h handle) Read(ctx context.Context, prior provider.Object, meta cty.Value) (found provider.Object, diags hcl.Diagnostics) {
	read := func() (found provider.Object, _ hcl.Diagnostics, _ pace.Outcome) {
		a := h.once(func(p provider.Provider) (diags hcl.Diagnostics) {
			found, diags = p.Read(ctx, prior, meta)
			return diags
		})
		switch {
		case a.diags.HasErrors():
			return found, a.diags, a.outcome()
		case found.Value.IsNull():
			return found, a.diags, pace.Gone
		case len(a.diags) > 0:
			return found, a.diags, pace.Warned
		}
		return found, nil, pace.Good
	}
	made := h.paced(pace.Call{
		Kind: prior.Type,
		Do: func() (outcome pace.Outcome) {
			found, diags, outcome = read()
			return outcome
		},
		Probe: func() pace.Outcome {
			_, _, outcome := read()
			return outcome
		},
	})
	if !made {
		return provider.Object{}, h.pool.Skipped()
	}
	return found, diags
}

func (h handle) Open(ctx context.Context, typeName string, config cty.Value) (value cty.Value, opened provider.Ephemeral, diags hcl.Diagnostics) {
	diags = h.remote("open "+typeName, func(p provider.Provider) (diags hcl.Diagnostics) {
		if value, opened, diags = p.Open(ctx, typeName, config); !diags.HasErrors() {
			h.pool.pin(h.configuration)
		}
		return diags
	})
	return value, opened, diags
}

func (h handle) CallFunction(ctx context.Context, name string, args []cty.Value) (result cty.Value, err error) {
	diags := h.once(func(p provider.Provider) hcl.Diagnostics {
		result, err = p.CallFunction(ctx, name, args)
		return nil
	}).diags
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	return result, err
}

func (h handle) ValidateConfig(ctx context.Context, config cty.Value) hcl.Diagnostics {
	return h.once(func(p provider.Provider) hcl.Diagnostics { return p.ValidateConfig(ctx, config) }).diags
}

func (h handle) ValidateResource(ctx context.Context, kind schema.TypeName, config cty.Value) hcl.Diagnostics {
	return h.local(func(p provider.Provider) hcl.Diagnostics { return p.ValidateResource(ctx, kind, config) })
}

func (h handle) Functions(ctx context.Context) (offered map[string]*schema.Function, diags hcl.Diagnostics) {
	diags = h.once(func(p provider.Provider) (diags hcl.Diagnostics) {
		offered, diags = p.Functions(ctx)
		return diags
	}).diags
	return offered, diags
}

func (h handle) Configure(ctx context.Context, config cty.Value) hcl.Diagnostics {
	return h.once(func(p provider.Provider) hcl.Diagnostics { return p.Configure(ctx, config) }).diags
}

func (h handle) Upgrade(ctx context.Context, stored provider.Stored) (upgraded provider.Object, diags hcl.Diagnostics) {
	diags = h.local(func(p provider.Provider) (diags hcl.Diagnostics) {
		upgraded, diags = p.Upgrade(ctx, stored)
		return diags
	})
	return upgraded, diags
}

func (h handle) Move(ctx context.Context, stored provider.Stored, from addr.Provider, toType string) (moved provider.Object, diags hcl.Diagnostics) {
	diags = h.local(func(p provider.Provider) (diags hcl.Diagnostics) {
		moved, diags = p.Move(ctx, stored, from, toType)
		return diags
	})
	return moved, diags
}

func (h handle) Import(ctx context.Context, typeName, id string, identity cty.Value) (found []provider.Object, diags hcl.Diagnostics) {
	diags = h.remote("import "+typeName, func(p provider.Provider) (diags hcl.Diagnostics) {
		found, diags = p.Import(ctx, typeName, id, identity)
		return diags
	})
	return found, diags
}

func (h handle) GenerateConfig(ctx context.Context, object provider.Object) (config cty.Value, diags hcl.Diagnostics) {
	diags = h.local(func(p provider.Provider) (diags hcl.Diagnostics) {
		config, diags = p.GenerateConfig(ctx, object)
		return diags
	})
	return config, diags
}

func (h handle) Plan(ctx context.Context, req provider.PlanRequest) (result provider.Result, diags hcl.Diagnostics) {
	diags = h.remote("plan "+req.Prior.Type, func(p provider.Provider) (diags hcl.Diagnostics) {
		result, diags = p.Plan(ctx, req)
		return diags
	})
	return result, diags
}

func (h handle) Apply(ctx context.Context, req provider.ApplyRequest) (result provider.Result, diags hcl.Diagnostics) {
	diags = h.once(func(p provider.Provider) (diags hcl.Diagnostics) {
		result, diags = p.Apply(ctx, req)
		return diags
	}).diags
	return result, diags
}

func (h handle) ReadData(ctx context.Context, typeName string, config, meta cty.Value) (value cty.Value, diags hcl.Diagnostics) {
	diags = h.remote("data "+typeName, func(p provider.Provider) (diags hcl.Diagnostics) {
		value, diags = p.ReadData(ctx, typeName, config, meta)
		return diags
	})
	return value, diags
}

func (h handle) Renew(ctx context.Context, opened provider.Ephemeral) (renewed provider.Ephemeral, diags hcl.Diagnostics) {
	diags = h.once(func(p provider.Provider) (diags hcl.Diagnostics) {
		renewed, diags = p.Renew(ctx, opened)
		return diags
	}).diags
	return renewed, diags
}

func (h handle) Release(ctx context.Context, opened provider.Ephemeral) hcl.Diagnostics {
	return h.once(func(p provider.Provider) hcl.Diagnostics { return p.Release(ctx, opened) }).diags
}

func (h handle) PlanAction(ctx context.Context, typeName string, config cty.Value) hcl.Diagnostics {
	return h.remote("plan "+typeName, func(p provider.Provider) hcl.Diagnostics { return p.PlanAction(ctx, typeName, config) })
}

func (h handle) Invoke(ctx context.Context, typeName string, config cty.Value, progress func(string)) (answered bool, diags hcl.Diagnostics) {
	diags = h.once(func(p provider.Provider) (diags hcl.Diagnostics) {
		answered, diags = p.Invoke(ctx, typeName, config, progress)
		return diags
	}).diags
	return answered, diags
}

func (h handle) List(ctx context.Context, req provider.ListRequest) (found []provider.Found, diags hcl.Diagnostics) {
	diags = h.remote("list "+req.Type, func(p provider.Provider) (diags hcl.Diagnostics) {
		found, diags = p.List(ctx, req)
		return diags
	})
	return found, diags
}

// Stop and Close do nothing: the pool stops and ends its processes.
func (handle) Stop(context.Context) {}
func (handle) Close()               {}
