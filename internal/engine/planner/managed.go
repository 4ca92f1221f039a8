package planner

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/engine/analysis"
	"loam/internal/engine/core"
	"loam/internal/engine/generate"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/provider/provisioner"
)

// managed is one declared instance of a managed resource while it is planned.
type managed struct {
	pass *pass
	inst *core.Instance
	// stored is its refreshed or imported object, or nil if it has none.
	stored *storedObject
}

// planManaged refreshes or imports an instance's object, and leaves the rest to the mode.
func planManaged(p *pass, inst *core.Instance) (diags hcl.Diagnostics) {
	m := &managed{pass: p, inst: inst, stored: p.prior.objects[inst.At.Current()]}
	target := p.imports.take(inst.At)
	if m.stored != nil {
		diags = p.prior.load(p.walk, m.stored, inst.Client)
	} else if target != nil {
		diags = p.session.InDataSlot(func() hcl.Diagnostics { return m.importObject(target) })
	}
	if diags.HasErrors() {
		return diags
	}
	if m.exists() {
		// Until it is settled that the object stays as it is, its old dependencies still order its changes.
		// Only a refresh adds the new ones to them.
		dependencies := m.stored.record.Dependencies
		if m.stored.imported == nil && !p.header.SkipRefresh {
			dependencies = mergeDependencies(dependencies, m.info().Dependencies())
		}
		m.updateRecord(dependencies)
	}
	return append(diags, p.mode.planManaged(m)...)
}

func (m *managed) exists() bool { return m.stored != nil && m.stored.current.Exists() }

func (m *managed) info() *analysis.ResourceInfo { return m.pass.analysis.Resources[m.inst.ID] }

// keep takes the object as it is, and only checks the conditions.
func (m *managed) keep() hcl.Diagnostics {
	diags := m.inst.CheckPreconditions()
	if diags.HasErrors() || !m.exists() {
		return diags
	}
	return append(diags, m.inst.Finish(m.stored.current)...)
}

// planChange plans what makes the object match the configuration.
func (m *managed) planChange() hcl.Diagnostics {
	change, diags := m.decideInSlot()
	if diags.HasErrors() {
		return diags
	}
	diags = append(diags, checkConnections(m.inst, change.Action)...)
	if diags.HasErrors() {
		return diags
	}
	m.addChange(change)
	diags = append(diags, checkPreventDestroy(m.pass.walk, m.inst.Resource, m.inst.Block, change)...)
	if diags.HasErrors() {
		return diags
	}
	return append(diags, m.inst.Finish(core.ObjectOf(change.After))...)
}

func (m *managed) decideInSlot() (change *plan.Change, diags hcl.Diagnostics) {
	diags = m.pass.session.InSlot(func() (diags hcl.Diagnostics) {
		change, diags = m.decide()
		return diags
	})
	return change, diags
}

// decide turns the instance's configuration and prior object into a change.
func (m *managed) decide() (*plan.Change, hcl.Diagnostics) {
	inst := m.inst
	change := &plan.Change{Addr: inst.At.Current(), Previous: inst.At, Provider: inst.Client.Addr}
	if m.stored != nil {
		change.Previous = m.stored.previous
	}
	if m.stored != nil && m.stored.imported != nil {
		change.Import = &m.stored.imported.Import
	}
	none := core.NullObject(inst.Resource)
	prior, tainted := none, false
	if m.exists() {
		prior, tainted = m.stored.current, m.stored.record.Tainted
	}
	triggered, diags := m.triggered()
	config, more := m.configureOrGenerate(prior, change.Import)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}

	basis := prior
	if tainted {
		basis = none
	}
	proposal, more := inst.Propose(basis, config)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}
	change.Action, change.ReplacePaths = proposal.Action, proposal.ReplacePaths
	forced := triggered || m.pass.replace[inst.At]
	switch {
	case tainted:
		change.Action, change.Reason = m.replacement(), plan.ReplaceTainted
	case prior.Exists() && (forced || len(proposal.ReplacePaths) > 0):
		change.Action, change.Reason = m.replacement(), plan.ReplaceCannotUpdate
		if forced {
			change.Reason = plan.ReplaceByRequest
		}
		// The new object is planned from nothing, so ignore_changes has no say in it.
		none.Private = proposal.Planned.Private
		config.Sensitive = mark.Union(config.Sensitive, proposal.ConfigSensitive)
		proposal, more = inst.Propose(none, config)
		diags = append(diags, more...)
		change.SchemaOnly = mark.Without(proposal.Planned.Sensitive, config.Sensitive)
	}
	if triggered {
		change.Reason = plan.ReplaceByTriggers
	}
	change.Before, change.After = prior.PlanValue(), proposal.Planned.PlanValue()
	change.Private = proposal.Planned.Private
	change.Secrets = inst.Secrets
	if change.Action != plan.NoOp {
		change.Identity = proposal.Planned.Identity
	}
	return change, diags
}

// configureOrGenerate is Configure, except that an imported object without a block gets one written for it.
func (m *managed) configureOrGenerate(prior core.Object, imported *plan.Import) (plan.Value, hcl.Diagnostics) {
	inst := m.inst
	if inst.Body != nil {
		return inst.Configure()
	}
	config := inst.GenerateConfig(prior)
	if imported != nil {
		imported.Config = generate.Resource(inst.Addr.Resource, explicitProvider(inst.Resource), inst.Schema.Block, config)
	}
	diags := inst.Locate(inst.Validate(inst.Client, generate.AsWritten(inst.Schema.Block, config)))
	if diags.HasErrors() { // The text is still written, for the user to mend.
		m.pass.changes.add(&plan.Change{
			Addr: inst.At.Current(), Previous: inst.At, Provider: inst.Client.Addr, Action: plan.NoOp,
			Before: prior.PlanValue(), After: prior.PlanValue(), Import: imported,
		}, nil)
	}
	return plan.Value{Value: config}, diags
}

// replacement is the way in which the instance is replaced.
func (m *managed) replacement() plan.Action {
	switch {
	case m.inst.Config.Forget:
		return plan.ForgetThenCreate
	case m.info().CreateBeforeDestroy:
		return plan.CreateThenDelete
	default:
		return plan.DeleteThenCreate
	}
}

// addChange adds a change to the plan. An object that stays as it is takes the dependencies of its configuration.
func (m *managed) addChange(change *plan.Change) {
	m.pass.changes.add(change, m.inst.Resource)
	if change.Action != plan.NoOp {
		return
	}
	m.updateRecord(m.info().Dependencies())
	// It also takes the marks that a hidden variable gives it.
	if m.pass.walk.Table.HidesVariables() && !mark.SamePaths(m.stored.current.Sensitive, change.After.Sensitive) {
		record := *m.stored.record
		record.Sensitive = change.After.Sensitive
		m.stored.record = &record
		m.pass.prior.set(m.stored.at, &record)
	}
}

// updateRecord brings up to date, in the prior state, what the configuration decides of the object's record.
func (m *managed) updateRecord(dependencies []addr.ConfigResource) {
	old := m.stored.record
	record := m.inst.BaseRecord(old)
	record.Dependencies = dependencies
	record.OwedTriggers = slices.DeleteFunc(slices.Clone(record.OwedTriggers), func(owed string) bool {
		return !slices.ContainsFunc(m.inst.Triggers, func(t eval.Trigger) bool { return t.Resource.String() == owed })
	})
	same := record.Provider == old.Provider && record.CreateBeforeDestroy == old.CreateBeforeDestroy && record.SkipDestroy == old.SkipDestroy &&
		slices.Equal(record.Dependencies, old.Dependencies) && record.Notes.Equal(old.Notes)
	if !same {
		m.stored.record = &record
		m.pass.prior.set(m.stored.at, &record)
	}
}

// mergeDependencies joins two sorted lists.
func mergeDependencies(a, b []addr.ConfigResource) []addr.ConfigResource {
	if slices.Equal(a, b) {
		return a
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, addr.ConfigResource.Compare)
	return slices.Compact(all)
}

// checkConnections refuses to plan a new object whose provisioners could not connect, which would leave it tainted.
// Validation cannot do this: a block may have no instances, or only ones that exist already.
func checkConnections(inst *core.Instance, action plan.Action) hcl.Diagnostics {
	if action != plan.Create && !action.IsReplace() {
		return nil
	}
	for _, p := range inst.Provisioners {
		if !provisioner.Lookup(p.Config.Type).NeedsConnection || p.Config.OnDestroy || p.Config.ContinueOnFailure {
			continue
		}
		_, connection, diags := inst.PreviewProvisioner(p)
		if diags.HasErrors() {
			continue // The apply reports them, if they remain.
		}
		connection, _ = connection.UnmarkDeep()
		if err := provisioner.CheckConnectionType(connection); err != nil {
			return diag.Errorf(p.Config.Range, "Unsupported connection", "This provisioner of %s cannot run: %s.", inst.At, err)
		}
	}
	return nil
}
