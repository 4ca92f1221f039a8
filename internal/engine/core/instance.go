package core

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/engine/generate"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/provider"
)

// Instance is one resource instance that the configuration declares.
type Instance struct {
	*eval.Resource
	Block *Block
	Each  eval.Instance
	At    addr.Instance

	// Context is set by WithContext. Connect sets it too, and Client and Meta.
	Context *hcl.EvalContext
	Client  *Client
	Meta    cty.Value
	// Secrets holds the digests of the secrets without a mark in its body, once that is evaluated.
	Secrets []string
	// SensitiveOutputs holds the paths of the secrets in a terraform_remote_state that was read only in part.
	SensitiveOutputs []cty.Path
	// ephemeralSettings holds the paths of the ephemeral backend settings of a terraform_remote_state.
	ephemeralSettings []cty.Path
}

// WithContext returns a copy of the instance whose expressions can be evaluated.
// Only copies hold a context, so that it is freed once the work on an instance is done.
func (inst *Instance) WithContext() *Instance {
	shared := inst.Block.shared
	if shared == nil {
		shared = inst.Block.Scope.Context(inst.Refs)
	}
	ready := *inst
	ready.Context = inst.Each.Context(shared)
	if inst.UsesCaller {
		ready.Context = eval.WithCaller(ready.Context, cty.DynamicVal)
	}
	return &ready
}

// Connect returns a copy of the instance that is ready to be evaluated and sent to its provider.
func (inst *Instance) Connect() (*Instance, hcl.Diagnostics) {
	w := inst.Block.walk
	ready := inst.WithContext()
	ready.Context = w.Table.LogFilesFor(inst.Resource, inst.At, ready.Context)
	key, diags := inst.Block.ProviderKey(ready.Context)
	if diags.HasErrors() {
		return nil, diags
	}
	var noClient, badMeta hcl.Diagnostics
	ready.Client, noClient = w.Clients.For(addr.ProviderInstance{ProviderConfig: inst.Provider.Addr, Key: key}, inst.At.Current(), inst.Range)
	ready.Meta, badMeta = w.ProviderMeta(inst.Resource)
	return ready, slices.Concat(diags, noClient, badMeta)
}

// Work names the instance's provider and type. If the provider's key is invalid, Connect reports that.
func (inst *Instance) Work() Work {
	work := WorkOf(inst.Resource)
	if inst.ProviderKey != nil {
		work.Provider.Key, _ = inst.Block.ProviderKey(inst.WithContext().Context)
	}
	return work
}

// Locate ties a provider's diagnostics to the instance.
func (inst *Instance) Locate(diags hcl.Diagnostics) hcl.Diagnostics {
	return Locate(diags, inst.Body, inst.At)
}

// Configure checks the instance's preconditions, then evaluates its body and has the provider validate it.
func (inst *Instance) Configure() (plan.Value, hcl.Diagnostics) {
	diags := inst.CheckPreconditions()
	if diags.HasErrors() {
		return plan.Value{}, diags
	}
	config, more := inst.EvaluateBody()
	diags = append(diags, more...)
	if diags.HasErrors() {
		return plan.Value{}, diags
	}
	_, more = Cached(inst.Block.walk.Cache, inst.Client, "validate", inst.At.Current(), func() (struct{}, hcl.Diagnostics) {
		return struct{}{}, inst.Validate(inst.Client, config.Value)
	}, config)
	return config, append(diags, inst.Locate(more)...)
}

// GenerateConfig makes up a configuration for an instance that has an object but no block.
func (inst *Instance) GenerateConfig(object Object) cty.Value {
	if !object.Exists() {
		return inst.Schema.Empty()
	}
	return generate.Configuration(inst.Block.walk.Session.CallContext(inst.At), inst.Client, inst.Schema.Block, object.Object, inst.Meta)
}

// Validate has a provider validate a configuration of the instance.
func (inst *Instance) Validate(p provider.Provider, config cty.Value) hcl.Diagnostics {
	return p.ValidateResource(inst.Block.walk.Session.CallContext(inst.At), schema.TypeName{Mode: inst.Addr.Mode, Name: inst.Addr.Type}, config)
}

// EvaluateBody gives the value of the instance's body, which must be fit to be stored.
func (inst *Instance) EvaluateBody() (plan.Value, hcl.Diagnostics) {
	s := inst.Block.walk.Session
	marked, unmarked, diags := inst.Body.ValueAndSecrets(inst.Context)
	inst.Secrets = s.registerUnmarked(unmarked...)
	inst.ephemeralSettings = nil
	value, sensitive, ephemeral := mark.Split(marked)
	s.registerConfig(inst.Body.Schema, value, sensitive, ephemeral)
	config := plan.Value{Value: value, Sensitive: sensitive}
	if inst.Addr.Mode == addr.Ephemeral {
		return config, diags
	}
	for _, path := range ephemeral {
		if isBackendSetting(inst.Resource, path) {
			inst.ephemeralSettings = append(inst.ephemeralSettings, path)
		} else if !inst.Schema.IsWriteOnly(path) {
			diags = append(diags, diag.Errorf(inst.Body.RangeOf(path), "Ephemeral value in a stored argument",
				"The value of %s%s is ephemeral, but would be stored. Only a write-only argument can take it.",
				inst.Name, addr.FormatPath(path))...)
		}
	}
	return config, append(diags, eval.CheckStorable(value, inst.Body.RangeOf)...)
}

// CheckPreconditions evaluates the instance's preconditions.
func (inst *Instance) CheckPreconditions() hcl.Diagnostics {
	if len(inst.Preconditions) == 0 {
		return nil
	}
	return inst.Block.Scope.CheckConditions(inst.Resource, inst.At.String(), inst.Preconditions, inst.Context, "Resource precondition failed")
}

// CheckPostconditions evaluates the instance's postconditions on an object.
func (inst *Instance) CheckPostconditions(self Object) hcl.Diagnostics {
	if len(inst.Postconditions) == 0 {
		return nil
	}
	ctx := eval.WithSelf(inst.Context, self.Marked())
	return inst.Block.Scope.CheckConditions(inst.Resource, inst.At.String(), inst.Postconditions, ctx, "Resource postcondition failed")
}

// Finish gives the instance its value, and checks its postconditions.
func (inst *Instance) Finish(self Object) hcl.Diagnostics {
	inst.Block.Set(inst.At.Key, self)
	return inst.CheckPostconditions(self)
}

// BaseRecord is what the configuration decides of the instance's record in the state, on top of an earlier record, which may be nil.
func (inst *Instance) BaseRecord(earlier *state.Object) state.Object {
	var record state.Object
	if earlier != nil {
		record = *earlier
	}
	record.Provider = inst.Client.Addr
	if inst.Secrets != nil { // Otherwise the body may not have been evaluated.
		record.Secrets = inst.Secrets
	}
	if inst.Addr.Mode == addr.Managed {
		info := inst.Block.walk.Analysis.Resources[inst.ID]
		record.Dependencies = info.Dependencies()
		record.CreateBeforeDestroy = info.CreateBeforeDestroy
		record.SkipDestroy = inst.Config.Forget
		record.Location = cmp.Or(inst.Client.Location, record.Location)
	}
	return record
}
