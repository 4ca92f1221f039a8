package planner

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// planResource plans every instance of a block, and what is stored under it but no longer declared.
func (p *pass) planResource(r *eval.Resource) hcl.Diagnostics {
	blocks, diags := p.walk.Expand(r)
	if diags.HasErrors() || p.deferrals.deferResource(r, blocks) || p.withdrawIfDeferred(r) {
		return diags
	}
	p.nodes[r.ID].blocks = blocks
	if r.Addr.Mode == addr.Action { // It is planned for each of its invocations.
		p.walk.LeaveUnknown(r)
		p.session.KeepProvider(core.WorkOf(r).Provider)
		return diags
	}
	instances := core.InstancesOf(blocks)
	orphans := p.orphansOf(r, instances)
	var selected []*core.Instance
	for _, inst := range instances {
		if p.analysis.Selection.Has(inst.At) {
			selected = append(selected, inst)
			continue
		}
		more := p.useStored(inst)
		diags = append(diags, more...)
		if more.HasErrors() {
			return diags
		}
	}
	p.expectChecks(r, instances)
	p.nodes[r.ID].hasInstances = len(selected) > 0

	defer p.keepProviders(orphans)()
	diags = append(diags, core.EachWithProvider(p.walk, selected, p.workOfInstance, p.planInstance)...)
	byModule := make(map[addr.ModuleInstance]*core.Block, len(blocks))
	for _, b := range blocks {
		byModule[b.Scope.Addr] = b
	}
	diags = append(diags, core.EachWithProvider(p.walk, orphans, p.workOfObject, func(o *storedObject) hcl.Diagnostics {
		return planOrphan(p, byModule[o.at.Module], o)
	})...)
	if diags = p.deferrals.takeFromProvider(r.Addr, diags); p.withdrawIfDeferred(r) {
		return diags
	}
	p.walk.Publish(r, blocks)
	if p.mode.afterPublish != nil {
		p.mode.afterPublish(blocks)
	}
	for _, b := range blocks {
		b.Release()
	}
	return diags
}

// orphansOf lists the selected objects of a block that are deposed, or belong to no declared instance.
func (p *pass) orphansOf(r *eval.Resource, instances []*core.Instance) (orphans []*storedObject) {
	if len(p.prior.byBlock[r.Addr]) == 0 {
		return nil
	}
	declared := make(map[*storedObject]bool, len(instances))
	for _, inst := range instances {
		declared[p.prior.objects[inst.At.Current()]] = true
	}
	for _, o := range p.prior.byBlock[r.Addr] {
		if !declared[o] && p.analysis.Selection.HasObject(o.at) {
			orphans = append(orphans, o)
		}
	}
	return orphans
}

// expectChecks notes which instances of a resource have conditions to meet.
func (p *pass) expectChecks(r *eval.Resource, instances []*core.Instance) {
	if !eval.HasConditions(r) {
		return
	}
	addresses := make([]string, len(instances))
	for i, inst := range instances {
		addresses[i] = inst.At.String()
	}
	p.walk.Table.Checks.Expect(r, addresses...)
}

func (p *pass) planInstance(declared *core.Instance) hcl.Diagnostics {
	inst, diags := declared.Connect()
	if diags.HasErrors() {
		return diags
	}
	var more hcl.Diagnostics
	switch inst.Addr.Mode {
	case addr.Managed:
		more = planManaged(p, inst)
	case addr.Data:
		more = p.session.InDataSlot(func() hcl.Diagnostics { return p.planRead(inst) })
	case addr.Ephemeral:
		p.changes.addEphemeral(inst)
		more = p.session.InSlot(func() hcl.Diagnostics { return inst.Open(p.mustWait(inst)) })
	case addr.List:
		more = p.mode.list(inst)
	case addr.Action:
	}
	return append(diags, more...)
}

// planRead reads a data source now, or plans to read it during the apply.
func (p *pass) planRead(inst *core.Instance) hcl.Diagnostics {
	config, diags := inst.Configure()
	if diags.HasErrors() {
		return diags
	}
	change := &plan.Change{
		Addr: inst.At.Current(), Previous: inst.At, Provider: inst.Client.Addr,
		Action: plan.Read, Before: core.NullObject(inst.Resource).PlanValue(),
	}
	stored := p.prior.objects[change.Addr]
	if stored != nil {
		change.Previous = stored.previous
	}
	var result core.Object
	var record *state.Object
	switch {
	case !fastcty.IsWhollyKnown(config.Value):
		result, change.Reason = inst.Pending(config), plan.ReadConfigUnknown
	case p.mustWait(inst):
		result, change.Reason = inst.Pending(config), plan.ReadDependencyPending
	default:
		var more hcl.Diagnostics
		result, record, more = inst.ReadData(config)
		diags = append(diags, more...)
		if diags.HasErrors() {
			return diags
		}
		if stored != nil && record != nil {
			record.KeepApplied(stored.record)
		}
		if record == nil {
			change.Reason = plan.ReadDependencyPending
		} else if inst.Check != nil { // A check looks again once the apply is done.
			change.Reason = plan.ReadInCheck
		}
	}
	p.prior.set(change.Addr, record)
	if change.Reason != plan.NoReason && p.mode.plansReads {
		change.After = result.PlanValue()
		change.SchemaOnly = mark.Without(result.Sensitive, config.Sensitive)
		change.After.Sensitive = slices.Concat(change.After.Sensitive, inst.SensitiveOutputs)
		change.Secrets = inst.Secrets
		p.changes.add(change, inst.Resource)
	}
	return append(diags, inst.Finish(result)...)
}

// mustWait reports whether something that a data source or ephemeral resource waits for is going to change.
func (p *pass) mustWait(inst *core.Instance) bool {
	wasRead := p.header.Stored.Objects[inst.At.Current()] != nil || inst.Addr.Mode == addr.Ephemeral
	return p.upstream.Changing[inst.Addr] || p.upstream.Creating[inst.Addr] && !wasRead ||
		p.changes.anyPending(p.analysis.Resources[inst.ID].WaitsFor, inst)
}

// useStored gives an instance that is not selected the value that the state has for it. One that was never made has none.
func (p *pass) useStored(inst *core.Instance) hcl.Diagnostics {
	o := p.prior.objects[inst.At.Current()]
	if o == nil || !inst.Referenced {
		return nil
	}
	stored, err := core.Decode(inst.Addr.Type, inst.Schema, o.record)
	switch {
	case inst.Addr.Mode == addr.Managed && (err != nil || o.record.SchemaVersion != inst.Schema.Version):
		return p.useUpgraded(inst, o)
	case err != nil:
		return diag.Errorf(inst.Range, "Stored data no longer fits its schema",
			"This plan leaves out %s, but what the state has for it cannot be read: %s. Include it in the plan.", inst.At, diag.Describe(err))
	}
	inst.Block.Set(inst.At.Key, stored)
	return nil
}

// useUpgraded is useStored for an object in an older schema. The apply needs the value too, so the state takes the upgrade.
func (p *pass) useUpgraded(declared *core.Instance, o *storedObject) hcl.Diagnostics {
	inst, diags := declared.Connect()
	if diags.HasErrors() {
		return diags
	}
	return append(diags, p.session.InSlot(func() hcl.Diagnostics {
		upgraded, diags := p.prior.upgrade(o, inst.Client, inst.Schema)
		diags = inst.Locate(diags)
		if diags.HasErrors() {
			return diags
		}
		record, more := upgraded.Encode(o.at, inst.Schema, *o.record)
		if !more.HasErrors() {
			p.prior.set(o.at, record)
			inst.Block.Set(inst.At.Key, upgraded)
		}
		return append(diags, more...)
	})...)
}
