package applier

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/provider"
)

// write is one create or update on its way.
type write struct {
	applier *applier
	inst    *core.Instance
	change  *plan.Change
	// prior is the object to update. It does not exist for a create.
	prior core.Object

	// config and proposal are set by replan.
	config   plan.Value
	proposal core.Proposal

	// The rest is set by callProvider. End emits the last event, and is nil if the change never began.
	end func(ok bool, after core.Object)
	// call is zero if the provider did not have to be called.
	call state.Call
	// answered is false if nobody knows what the call did.
	answered bool
	// legacy is set if the answer came from the legacy SDK.
	legacy bool
	// made is what exists after the call, or the zero object if that is as before.
	made core.Object
}

func newWrite(a *applier, inst *core.Instance, change *plan.Change) *write {
	w := &write{applier: a, inst: inst, change: change, prior: core.NullObject(inst.Resource)}
	if change.Action == plan.Update {
		w.prior = a.priorObject(change)
	}
	return w
}

// run creates or updates the instance: plan again, check against the saved plan, apply, record, provision, publish.
func (w *write) run() hcl.Diagnostics {
	a, inst := w.applier, w.inst
	deletesBefore := a.deletes.count(w.change)
	diags := a.session.InSlot(func() hcl.Diagnostics {
		if diags := w.replan(); diags.HasErrors() { // The plan has shown the warnings.
			return diags
		}
		a.beforeChanging(w.asChild)
		if a.session.Stopping() {
			return core.Skipped()
		}
		return w.callProvider()
	})
	if w.end == nil {
		return diags
	}
	creates, succeeded := !w.prior.Exists(), !diags.HasErrors()
	provisioners := slices.DeleteFunc(slices.Clone(inst.Provisioners), func(p *eval.Provisioner) bool { return p.Config.OnDestroy || !creates })
	// A new object is tainted until all that makes it has succeeded.
	record, more := w.record(succeeded, creates && (!succeeded || len(provisioners) > 0))
	diags = append(diags, more...)
	if !diags.HasErrors() && len(provisioners) > 0 {
		diags = append(diags, w.provision(provisioners, *record)...)
	}
	w.end(!diags.HasErrors(), w.made)
	switch {
	case !diags.HasErrors():
		a.owed.wrote(w.change.Addr, w.made)
		maySurvive, echoed := a.deletes.wrote(w.change, w.made, deletesBefore), a.parents.wrote(w)
		if maySurvive || echoed { // The object may be read when the apply ends.
			a.session.KeepProvider(w.change.Provider)
		}
		return append(diags, inst.Finish(w.made)...)
	case w.made.Exists(): // What a failure leaves is held to the postconditions too, but not published.
		return append(diags, inst.CheckPostconditions(w.made)...)
	default:
		return diags
	}
}

// replan plans the instance again, now that its configuration is known, and checks that against the saved plan.
func (w *write) replan() (diags hcl.Diagnostics) {
	inst := w.inst
	if inst.Body == nil {
		w.config.Value = inst.GenerateConfig(w.applier.priorObject(w.change))
	} else {
		w.config, diags = inst.Configure()
	}
	if diags.HasErrors() {
		return diags
	}
	if !fastcty.IsWhollyKnown(w.config.Value) {
		return append(diags, stillUnknown(inst)...)
	}
	w.proposal, diags = inst.Propose(w.prior, w.config)
	if diags.HasErrors() {
		return diags
	}
	problems := inst.Schema.CheckCompatible(w.change.After.Value, w.proposal.Planned.Value)
	if len(w.proposal.ReplacePaths) > 0 {
		problems = append(problems, errors.New("it planned an update, and now asks for a replacement"))
	}
	return inst.Locate(core.ProviderFault(inst.Client, "Provider produced inconsistent final plan", w.change.Addr, problems...))
}

// callProvider makes the change, unless nothing but its sensitivity or dependencies differ after all.
func (w *write) callProvider() hcl.Diagnostics {
	s, inst, planned := w.applier.session, w.inst, w.proposal.Planned
	op := event.Create
	if w.prior.Exists() {
		op = event.Update
	}
	if w.prior.Exists() && schema.Equal(w.prior.Value, planned.Value) {
		w.made = core.Object{Object: w.prior.Object, Sensitive: planned.Sensitive}
		w.answered = true
		w.end = func(bool, core.Object) {}
		if w.proposal.Action == plan.Update {
			w.end = s.Track(op, w.change.Addr, w.prior)
		}
		return nil
	}
	w.call = state.Call{Object: w.change.Addr, Verb: string(op)}
	if diags := w.applier.journal.intend(w.call); diags.HasErrors() {
		return diags
	}
	w.end = s.Track(op, w.change.Addr, w.prior)
	result, diags := inst.Client.Apply(s.CallContext(inst.At), provider.ApplyRequest{
		Planned: planned.Object, Prior: w.prior.Value, Config: w.config.Value, Meta: inst.Meta,
	})
	w.answered, w.legacy = result.Value != cty.NilVal, result.Legacy
	if w.answered {
		diags = append(diags, w.accept(result, diags.HasErrors())...)
	}
	return inst.Locate(diags)
}

// accept takes what the provider returned as the object, even beside errors, and checks it.
func (w *write) accept(result provider.Result, failed bool) hcl.Diagnostics {
	var problems []error
	if !fastcty.IsWhollyKnown(result.Value) {
		result.Value = cty.UnknownAsNull(result.Value)
		problems = append(problems, errors.New("its result still holds unknown values, which are stored as null"))
	}
	shape := w.inst.Schema
	if !result.Value.IsNull() {
		result.Value = shape.WithoutWriteOnly(result.Value)
		w.made = core.NewObject(shape, result.Object, w.proposal.ConfigSensitive)
	}
	switch {
	case failed:
		return nil
	case result.Value.IsNull():
		problems = append(problems, fmt.Errorf("it reported that the %s succeeded, but returned no object", w.call.Verb))
	case problems == nil && !result.Legacy:
		problems = shape.CheckCompatible(w.proposal.Planned.Value, result.Value)
	}
	return core.ProviderFault(w.inst.Client, "Provider produced inconsistent result after apply", w.change.Addr, problems...)
}

// record makes the outcome safe, and returns the new record, if there is one. Deposing the old object
// and storing the new one are one edit, so a failed or interrupted create leaves the old one current.
func (w *write) record(succeeded, tainted bool) (*state.Object, hcl.Diagnostics) {
	a, at := w.applier, w.change.Addr
	if !w.answered {
		return nil, append(a.journal.unanswered(w.call), core.Skipped()...)
	}
	if !w.made.Exists() {
		return nil, a.journal.finish(w.call, state.Edit{})
	}
	if w.proposal.Action == plan.NoOp {
		return nil, a.journal.finish(w.call, state.Edit{History: a.history.ofUnchanged(at)})
	}
	old := a.plan.Prior.Objects[at]
	var updated *state.Object
	if w.prior.Exists() {
		updated = old
	}
	base := w.inst.BaseRecord(updated)
	base.Tainted = tainted
	base.Baseline = withoutUpdated(base.Baseline, w.prior.Value, w.made.Value)
	if succeeded {
		base.OwedActions = a.owed.notes(at)
	}
	if succeeded || updated == nil {
		base.Applied = state.AppliedBy(a.history.id, at.Instance)
	}
	record, diags := w.made.Encode(at, w.inst.Schema, base)
	if diags.HasErrors() {
		return nil, diags
	}
	edit := put(at, record)
	if key := a.deposedKeys[w.change]; key != "" {
		edit.Objects[addr.Object{Instance: at.Instance, Deposed: key}] = old
	}
	if !succeeded && schema.Equal(w.prior.Value, w.made.Value) { // An update that failed and left the object as it was fires no trigger.
		return record, a.journal.finish(w.call, edit)
	}
	return record, a.triggers.finish(a.journal, w.call, edit, w.change)
}

// provision runs the provisioners of a new object, and then takes its taint off.
func (w *write) provision(provisioners []*eval.Provisioner, record state.Object) hcl.Diagnostics {
	s, inst := w.applier.session, w.inst
	diags := s.InSlot(func() hcl.Diagnostics {
		return provision(s, provisioners, inst.Block.Scope, inst.At, inst.Each, w.made)
	})
	if diags.HasErrors() {
		return diags
	}
	record.Tainted = false
	return append(diags, w.applier.journal.record(put(inst.At.Current(), &record))...)
}
