package applier

import (
	"maps"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
)

// resource is what the steps of one resource block hand on to each other.
type resource struct {
	// expanded, blocks and changing are set from its Expand to its Publish.
	expanded bool
	blocks   []*core.Block
	changing map[*plan.Change]*changingInstance
	// appliedKeys holds, after its Publish, the keys whose changes succeeded in every module instance.
	appliedKeys map[addr.Key]bool
}

type changingInstance struct {
	declared *core.Instance
	applied  bool
}

// expand works out a resource's instances again, now that all it refers to is known. Those that do not change get their values.
func (a *applier) expand(r *eval.Resource) hcl.Diagnostics {
	blocks, diags := a.walk.Expand(r)
	changing := map[*plan.Change]*changingInstance{}
	for _, inst := range core.InstancesOf(blocks) {
		change := a.changes[inst.At]
		switch {
		case change != nil && change.Action != plan.NoOp:
			changing[change] = &changingInstance{declared: inst}
		case change != nil:
			diags = append(diags, keep(inst, change)...)
		case !r.Referenced:
		case a.plan.Prior.Objects[inst.At.Current()] != nil:
			inst.Block.SetValue(inst.At.Key, a.plan.Prior.Objects[inst.At.Current()].Value(r.Schema))
		case a.plan.Mode == plan.Normal && a.walk.Analysis.Selection.Has(inst.At):
			inst.Block.Set(inst.At.Key, core.UnknownObject(r))
		}
	}
	a.resources[r.ID] = resource{expanded: !diags.HasErrors(), blocks: blocks, changing: changing}
	return diags
}

// keep gives its value to an instance that does not change. Its conditions may refer to things that did.
func keep(inst *core.Instance, change *plan.Change) hcl.Diagnostics {
	if eval.HasConditions(inst.Resource) {
		inst = inst.WithContext()
	}
	diags := inst.CheckPreconditions()
	if diags.HasErrors() {
		return diags
	}
	return append(diags, inst.Finish(core.ObjectOf(change.After))...)
}

// publish gives a resource its value. It fails, without a message of its own, if any of the resource's steps did.
func (a *applier) publish(r *eval.Resource) hcl.Diagnostics {
	if !a.resources[r.ID].expanded {
		return core.Skipped()
	}
	applied, failed := map[addr.Key]bool{}, map[addr.Key]bool{}
	for _, inst := range a.resources[r.ID].changing {
		if inst.applied {
			applied[inst.declared.At.Key] = true
		} else {
			failed[inst.declared.At.Key] = true
		}
	}
	maps.DeleteFunc(applied, func(key addr.Key, _ bool) bool { return failed[key] })
	a.walk.Publish(r, a.resources[r.ID].blocks)
	a.resources[r.ID] = resource{appliedKeys: applied}
	if len(failed) > 0 {
		return core.Skipped()
	}
	return nil
}

// applyInstance creates, updates or reads the declared instance that a change is for.
func (a *applier) applyInstance(r *eval.Resource, change *plan.Change) hcl.Diagnostics {
	changing := a.resources[r.ID].changing[change]
	if changing == nil {
		return diag.Errorf(r.Range, "Planned instance is not declared",
			"The plan has a change for %s, but its count or for_each now gives no such instance. Plan again.", change.Addr)
	}
	inst, diags := changing.declared.Connect()
	if diags.HasErrors() {
		return diags
	}
	if change.Action == plan.Read {
		diags = append(diags, a.session.InSlot(func() hcl.Diagnostics { return a.read(inst) })...)
	} else {
		diags = append(diags, newWrite(a, inst, change).run()...)
	}
	changing.applied = !diags.HasErrors()
	return diags
}

// read reads a data source that the plan postponed.
func (a *applier) read(inst *core.Instance) hcl.Diagnostics {
	config, diags := inst.Configure()
	if diags.HasErrors() {
		return diags
	}
	if !fastcty.IsWhollyKnown(config.Value) {
		return append(diags, stillUnknown(inst)...)
	}
	result, record, more := inst.ReadData(config)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return diags
	}
	a.history.noteRead(inst.At, record)
	diags = append(diags, a.journal.record(put(inst.At.Current(), record))...)
	if diags.HasErrors() {
		return diags
	}
	return append(diags, inst.Finish(result)...)
}

func stillUnknown(inst *core.Instance) hcl.Diagnostics {
	return diag.Errorf(inst.Range, "Configuration is still unknown",
		"%s refers to something that this apply leaves out, as -target and -exclude can. Apply that first.", inst.At)
}

// priorObject joins the value that a change starts from with the rest of the object's record.
func (a *applier) priorObject(change *plan.Change) core.Object {
	record := a.plan.Prior.Objects[change.Addr]
	o := core.ObjectOf(change.Before)
	o.Type, o.Private = change.Addr.Type, record.Private
	o.Identity, _ = record.DecodeIdentity(a.schemaOf(change)) // Planning stored it in this schema.
	return o
}

func (a *applier) schemaOf(change *plan.Change) *schema.Resource {
	return a.session.Program.Schemas.Resource(change.Provider.Provider, change.Addr.Resource)
}
