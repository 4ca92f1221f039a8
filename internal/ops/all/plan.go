package all

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/engine"
	"loam/internal/engine/core"
	"loam/internal/engine/crossroot"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/ops"
	"loam/internal/project/roots"
	"loam/internal/storage/backend"
)

// Plan plans the roots, and saves the plan unless the file's name is empty. Each state is locked only while it is planned.
// The diagnostics are those that concern no one root.
func (r *Run) Plan(ctx context.Context, request ops.Request, file string) ([]*Result, hcl.Diagnostics) {
	if diags := checkStatesDiffer(r.Estate, r.Roots); diags.HasErrors() {
		return nil, diags
	}
	g := r.newGroup(r.Roots, request.Destroy)
	defer g.close()
	g.load(ctx)
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.Remote }); i >= 0 && file != "" {
		return nil, diag.Errorf(diag.Nowhere, "A root runs on a server",
			"The runs of %s happen on its server, so its plan cannot be saved with the others. Leave out -out, or name the other roots.", g.members[i].Root.Name)
	}
	diags := g.plan(ctx, backend.OperationPlan, request)
	if file != "" && !diags.HasErrors() && Succeeded(g.results()) {
		diags = append(diags, g.save(ctx, file)...)
	}
	return g.results(), diags
}

// PlanUpTo plans a root with all that it follows.
func (r *Run) PlanUpTo(ctx context.Context, root *roots.Root, request ops.Request) (results []*Result, diags hcl.Diagnostics) {
	r.Roots, diags = roots.Sort(roots.WithUpstream([]*roots.Root{root}))
	diags = append(diags, r.Estate.CheckVariables(r.Roots)...)
	if diags.HasErrors() {
		return nil, diags
	}
	return r.Plan(ctx, request, "")
}

// plan plans each member once those that it follows are planned. If that shows a need which
// could not be told from the files, the roots that it concerns are planned again in the right order.
func (g *group) plan(ctx context.Context, operation string, request ops.Request) hcl.Diagnostics {
	todo := slices.Clone(g.members)
	for len(todo) > 0 && ctx.Err() == nil {
		g.planMembers(ctx, todo, operation, request)
		var diags hcl.Diagnostics
		todo, diags = g.addDiscovered()
		if diags.HasErrors() {
			return diags
		}
	}
	if ctx.Err() != nil {
		return core.Interrupted()
	}
	if g.destroys {
		for _, m := range g.members {
			g.inheritPlannedSecrets(m) // These plans were made side by side.
		}
	}
	diags := g.gatherSelectionWarnings()
	if !Succeeded(g.results()) {
		return diags
	}
	planned := g.planned()
	nodes := make([]*crossroot.Root, len(planned))
	for i, m := range planned {
		g.setLinks(m)
		g.addFormerLinks(m)
		nodes[i] = &m.node
	}
	if g.destroys {
		destroyed := slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return !m.HasChanges() })
		return append(diags, g.checkNoDependentRemains(ctx, rootsOf(destroyed))...)
	}
	warnings := crossroot.Reconcile(nodes)
	for _, m := range planned {
		m.add(warnings[&m.node])
	}
	return slices.Concat(diags, checkImportsSurvive(nodes), g.warnOfTwins(), g.warnOfLeftOut())
}

func rootsOf(members []*member) []*roots.Root {
	list := make([]*roots.Root, len(members))
	for i, m := range members {
		list[i] = m.Root
	}
	return list
}

func (g *group) planMembers(ctx context.Context, members []*member, operation string, request ops.Request) {
	megabytes := make([]int, len(members))
	for i, m := range members {
		megabytes[i] = m.megabytes
		m.node.Plan, m.Subject.Plan, m.peer, m.WaitsFor, m.reads = nil, nil, nil, nil, nil
	}
	order := roots.Graph(rootsOf(members))
	if g.destroys {
		for node := range members {
			order.Drop(node, order.Needs(node)...)
		}
	}
	begin := g.Host.Working("Planning", len(members))
	g.runEach(order, megabytes, func(i int) {
		defer begin(members[i].Root)()
		if ctx.Err() == nil {
			g.planMember(ctx, members[i], operation, request)
		}
	})
}

// upstreamOf lists the members whose plans that of m depends on.
func (g *group) upstreamOf(m *member) (upstream []*member) {
	for _, root := range m.Root.Follows() {
		if other := g.byRoot[root]; other != nil && !g.destroys {
			upstream = append(upstream, other)
		}
	}
	return upstream
}

func (g *group) planMember(ctx context.Context, m *member, operation string, request ops.Request) {
	upstream := g.upstreamOf(m)
	for _, other := range upstream {
		if m.WaitsFor = other.blocker(); m.WaitsFor != nil {
			return
		}
	}
	if g.optional[m.Root] && !g.destroys && !slices.ContainsFunc(upstream, (*member).HasChanges) {
		return
	}
	m.add(warnOfUnseenChanges(m, upstream))
	if m.Remote {
		g.planOnServer(ctx, m, request)
		return
	}
	if m.job == nil && !g.start(ctx, m, operation, request) {
		return
	}
	if operation == backend.OperationPlan {
		defer func() { m.add(m.job.Unlock()) }()
	}
	if !g.destroys {
		g.setLinks(m)
		m.expected = m.node.Expect()
		g.inheritPlannedSecrets(m)
	}
	followsServer := slices.ContainsFunc(upstream, func(other *member) bool { return other.RemoteChanges })
	// Without a program, the plan is needed to say what is wrong with the configuration.
	if g.optional[m.Root] && !g.destroys && !followsServer && !m.node.InputsChange(m.expected) && m.node.Program() != nil {
		return
	}
	p, diags := g.makePlan(ctx, m, request)
	// A destroy needs the objects here, and none of the outputs that the rest of the configuration reads.
	mayRetry := g.destroys && len(m.Root.Needs)+len(m.discovered) > 0
	for mayRetry && diags.HasErrors() && m.unknownOutputs < allOutputs && ctx.Err() == nil && m.node.Program() != nil {
		m.unknownOutputs++
		if next, more := g.makePlan(ctx, m, request); !more.HasErrors() {
			p, diags = next, more
		}
	}
	if len(m.discovered) > 0 && !g.destroys {
		return
	}
	g.setSubject(m, m.job.Subject(p))
	if m.add(diags) {
		m.node.SetPlan(p, m.expected)
	}
}

// makePlan may return an errored plan beside errors, or none.
func (g *group) makePlan(ctx context.Context, m *member, request ops.Request) (*plan.Plan, hcl.Diagnostics) {
	if diags := g.setPlannedInputs(ctx, m); diags.HasErrors() {
		return nil, diags
	}
	options := request.Parsed
	if m.lastPlan != nil {
		options = options.NextRound(m.lastPlan)
	}
	// In a destroy this defers nothing. It only lets a count be unknown.
	options.Plan.AllowDeferral = options.Plan.AllowDeferral || m.unknownOutputs != noOutputs
	return m.job.Plan(ctx, engine.Request{Options: options.Plan, Upstream: m.expected.Upstream})
}

func (g *group) start(ctx context.Context, m *member, operation string, request ops.Request) bool {
	if !m.add(m.Root.CheckInitialized(ctx, m.project)) {
		return false
	}
	job, diags := ops.StartMember(ctx, m.project, operation, request.Parsed, m.progress.Event)
	if !m.add(diags) {
		return false
	}
	m.job = job
	m.node.Program = sync.OnceValue(func() *eval.Program { return job.Compile(ctx) })
	return true
}

// addDiscovered gives the roots the needs that planning has shown. It lists the members that must be planned again.
func (g *group) addDiscovered() ([]*member, hcl.Diagnostics) {
	var misplaced []*roots.Root
	for _, m := range g.members {
		if len(m.discovered) > 0 {
			misplaced = append(misplaced, m.Root)
		}
		for _, need := range m.discovered {
			m.Root.AddNeed(need)
		}
		m.discovered = nil
	}
	if len(misplaced) == 0 {
		return nil, nil
	}
	sorted, diags := roots.Sort(rootsOf(g.members))
	misplaced = roots.WithDependents(misplaced, sorted)
	var again []*member
	for i, root := range sorted {
		m := g.byRoot[root]
		g.members[i] = m
		if slices.Contains(misplaced, root) && !g.destroys {
			m.Diags, m.Failed = nil, false
			again = append(again, m)
		}
	}
	return again, diags
}

// setLinks links a member to the planned members that it needs.
func (g *group) setLinks(m *member) {
	m.node.Links = nil
	for _, need := range m.Root.Needs {
		if upstream := g.byRoot[need.Root]; upstream.isPlanned() {
			m.node.Links = append(m.node.Links, crossroot.Link{Upstream: &upstream.node, Source: need.Source, Variable: need.Variable, Output: need.Output})
		}
	}
}

// addFormerLinks adds the planned roots that the member's state has read, and its configuration reads no longer.
func (g *group) addFormerLinks(m *member) {
	for at, keeper := range g.rootsReadBy(m.Root, m.node.Plan.Stored) {
		upstream := g.byRoot[keeper]
		if !upstream.isPlanned() || upstream == m {
			continue
		}
		link := crossroot.Link{Upstream: &upstream.node, Source: at.Config()}
		if !slices.Contains(m.node.Links, link) {
			link.Former = true
			m.node.Links = append(m.node.Links, link)
		}
	}
}

func changesOutputs(p *plan.Plan) bool {
	return p != nil && slices.ContainsFunc(p.Outputs, func(o *plan.OutputChange) bool { return o.Action != plan.NoOp })
}
