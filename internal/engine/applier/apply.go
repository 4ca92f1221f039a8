// Package applier carries out a plan. It runs the steps that package schedule
// gives it: for the life of one object, read write.go and delete.go.
package applier

import (
	"crypto/rand"
	"encoding/hex"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/analysis"
	"loam/internal/engine/core"
	"loam/internal/engine/schedule"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// Apply carries out a plan, and hands each edit of the state to a recorder.
// Inputs supplies ephemeral variables; any other must agree with the plan.
func Apply(s *core.Session, p *plan.Plan, inputs config.Inputs, to state.Recorder) hcl.Diagnostics {
	run, diags := Prepare(s, p, inputs, to)
	if diags.HasErrors() {
		return diags
	}
	defer s.LogPhase("apply")()
	if diags := run.Begin(); diags.HasErrors() {
		return diags
	}
	run.VisitAll()
	return run.End()
}

// Run is Apply for a caller that decides when each step has its turn: call Begin, then Visit for each step, then End.
type Run struct {
	*core.TaskRun
	Program  *eval.Program
	Schedule *schedule.Schedule
	applier  *applier
}

// Prepare makes all the checks that come before an apply, and changes nothing.
func Prepare(s *core.Session, p *plan.Plan, inputs config.Inputs, to state.Recorder) (*Run, hcl.Diagnostics) {
	if p.Errored {
		return nil, diag.Errorf(diag.Nowhere, "Cannot apply incomplete plan", "Planning ended with errors. Mend those, and plan again.")
	}
	inputs, diags := inputsOf(s.Config, p, inputs)
	diags = append(diags, checkFiles(s.Env, p.Files)...)
	if diags.HasErrors() {
		return nil, diags
	}
	for _, change := range p.Changes {
		if change.Action != plan.NoOp && change.Action != plan.Forget {
			s.StartProvider(change.Provider.Provider)
		}
	}
	// The plan has shown the warnings.
	diags = slices.DeleteFunc(s.Compile(p.Prior, true), func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagWarning })
	if diags.HasErrors() {
		return nil, diags
	}
	analysed := analysis.New(s.Program, p.Options)
	steps, diags := schedule.Build(analysed, p)
	if diags.HasErrors() {
		return nil, diags
	}
	w := core.NewWalk(s, analysed, eval.Options{
		Phase: eval.Applying, PlanTime: p.Timestamp, Inputs: inputs,
		ConditionsWarn: p.Mode != plan.Normal, AllowUnknown: p.Mode != plan.Normal || len(p.Deferred) > 0,
	})
	a := newApplier(w, p, steps, journal{s, to, &state.Memory{}})
	return &Run{s.NewTaskRun(&steps.Graph, a), s.Program, steps, a}, nil
}

// applier is one apply. As core.Tasks, its tasks are the steps of the schedule.
type applier struct {
	session  *core.Session
	walk     *core.Walk
	plan     *plan.Plan
	schedule *schedule.Schedule
	journal  journal

	// changes holds the changes of current objects.
	changes map[addr.Instance]*plan.Change
	// deposedKeys holds the key under which each create-before-destroy replacement sets its old object aside.
	deposedKeys map[*plan.Change]string
	// stored holds the values for the UseStored steps.
	stored core.StoredValues
	// resources is indexed by node.
	resources []resource
	triggers  *owedTriggers
	deletes   *deleteLog
	parents   *parentIndex
	owed      *owedActions
	finder    *core.Finder
	history   history
	// fates is indexed by step, and is empty for one that was not reached.
	fates []plan.Fate
}

func newApplier(w *core.Walk, p *plan.Plan, steps *schedule.Schedule, j journal) *applier {
	program := w.Session.Program
	a := &applier{
		session: w.Session, walk: w, plan: p, schedule: steps, journal: j,
		changes: make(map[addr.Instance]*plan.Change, len(p.Changes)), deposedKeys: map[*plan.Change]string{},
		stored:    core.NewStoredValues(program, p.Prior, func(id int) bool { return steps.Steps[id].Kind == schedule.UseStored }),
		resources: make([]resource, len(program.Nodes)), deletes: newDeleteLog(p.Changes),
		owed: newOwedActions(p, j), finder: w.NewFinder(),
	}
	for _, change := range p.Changes {
		if change.Addr.Deposed == "" {
			a.changes[change.Addr.Instance] = change
		}
		if change.Action == plan.CreateThenDelete {
			a.deposedKeys[change] = newDeposedKey()
		}
	}
	a.fates = make([]plan.Fate, len(steps.Steps))
	a.parents = newParentIndex(program, w.Analysis, p, a.changes)
	a.history = newHistory(p, w.Analysis.Selection, a.session.Env)
	a.triggers = findOwedTriggers(program, p, a.changes)
	return a
}

func newDeposedKey() string {
	var key [4]byte
	rand.Read(key[:]) //nolint:errcheck // it never fails
	return hex.EncodeToString(key[:])
}

// Begin stores the state from which the apply starts. After an error, nothing else may be called.
func (r *Run) Begin() hcl.Diagnostics {
	a := r.applier
	for _, p := range a.session.Program.Providers {
		if a.schedule.Steps[p.ID].Kind == schedule.Evaluate {
			a.session.StartProvider(p.Addr.Provider)
		}
	}
	if diags := a.journal.begin(startingState(a.plan)); diags.HasErrors() {
		return diags
	}
	if diags := a.journal.record(state.Edit{History: a.history.first}); diags.HasErrors() {
		return diags
	}
	for _, change := range a.plan.Changes {
		if change.Import != nil {
			a.session.AnnounceImport(event.Adopt, change.Addr, *change.Import, true)
		}
		if change.Action == plan.Forget {
			a.session.Track(event.Forget, change.Addr, core.Object{})(true, core.Object{})
		}
	}
	a.expectPlannedChecks()
	return nil
}

// Pause ends the providers' processes until a step needs them again.
func (r *Run) Pause() { r.applier.session.Pause() }

// End records the results of the checks, and returns the diagnostics of the steps.
func (r *Run) End() hcl.Diagnostics {
	a := r.applier
	diags := slices.Concat(r.TaskRun.End(), a.checkSurvivors(), a.recordSideEffects(), a.owed.reportDue())
	a.reportOutcomes(diags.HasErrors())
	checks := a.walk.Table.Checks.Results()
	if a.plan.Mode == plan.RefreshOnly {
		checks = a.plan.Checks
	}
	return append(diags, a.journal.record(state.Edit{Checks: &checks, History: a.history.last(a.journal.written, !diags.HasErrors() && !a.session.Stopping())})...)
}

// startingState is the prior state with all that the plan changes without a provider call.
func startingState(p *plan.Plan) *state.State {
	start := p.Prior.Clone()
	for _, change := range p.Changes {
		if change.Action == plan.Forget {
			delete(start.Objects, change.Addr)
		}
	}
	for _, change := range p.Outputs {
		if change.Action == plan.Delete {
			delete(start.Outputs, change.Name)
		}
	}
	return start
}

// expectPlannedChecks lists in the results all that the plan checked, even if the apply never gets that far.
func (a *applier) expectPlannedChecks() {
	planned := map[string]state.Check{}
	for _, check := range a.plan.Checks {
		planned[check.Address] = check
	}
	for _, node := range a.session.Program.Nodes {
		if !eval.HasConditions(node) {
			continue
		}
		check := planned[node.Declaration().Address()]
		if check.Status == state.CheckPass {
			a.walk.Table.Checks.Expect(node)
		}
		for _, object := range check.Objects {
			a.walk.Table.Checks.Expect(node, object.Address)
		}
	}
}
