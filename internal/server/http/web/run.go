package web

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/driftcheck"
	"loam/internal/server/checks/gate"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/statestore"
)

type runPages struct {
	Gates  *gate.Service
	Drift  *driftcheck.Service
	States *statestore.Service
	Runs   *run.Service
}

func (s *runPages) runRoutes() []Route {
	decision := func(name, confirmation string, decide func(ctx context.Context, who *auth.Subject, id, comment string) error) Route {
		return page("POST /runs/{run}/"+name, s.inRun(func(v *visit, p *runPage) error {
			return v.done(decide(v, v.who, p.ID, v.field("comment")), p.Path, confirmation)
		}))
	}
	return []Route{
		page("GET /app/{org}/{name}/runs/{run}", s.inRun(s.showRun)),
		page("GET "+waitingPath, s.showWaiting),
		page("GET /runs/{run}/news", s.inRun(s.showUpdates)),
		page("GET /runs/{run}/logs/{phase}", s.inRun(s.showLog)),
		page("GET /runs/{run}/changes/{position}", s.inRun(s.showPlannedChange)),
		page("GET /runs/{run}/drift", s.inRun(s.showPlannedDrift)),
		decision("approve", "You have approved the run.", s.Runs.Decisions.Confirm),
		decision("discard", "You have discarded the run.", s.Runs.Decisions.Discard),
		decision("cancel", "You have asked the run to stop.", s.Runs.Decisions.Cancel),
		decision("force-cancel", "You have cancelled the run by force.", s.Runs.Decisions.ForceCancel),
		page("POST /stages/{stage}/override", func(v *visit) error {
			return v.back(s.Gates.Override(v, v.who, v.param("stage"), v.field("comment")), "You have overridden the policies.")
		}),
	}
}

// runRow is a run, as a list shows it.
type runRow struct {
	*run.Run
	Path string
}

// Title is the first line of the run's message, or else what it does.
func (r runRow) Title() string {
	line, _, _ := strings.Cut(strings.TrimSpace(r.Message), "\n")
	return cmp.Or(clip(line, 160), r.Operation())
}

// Operation says what the run does.
func (r runRow) Operation() string {
	what := "Plan and apply"
	switch r.Kind {
	case run.Drift:
		return "Drift check"
	case run.Speculative:
		what = "Plan only"
	case run.Saved:
		what = "Saved plan"
	}
	switch {
	case r.Options.V.Destroy:
		return what + ", to destroy everything"
	case len(r.Options.V.Invoke) > 0:
		return what + ", to invoke " + r.Options.V.Invoke[0]
	case r.Options.V.RefreshOnly:
		return what + ", to refresh only"
	}
	return what
}

// ApplyStopped reports whether the run's apply began, and has failed or been cancelled.
func (r runRow) ApplyStopped() bool { return r.Unapplied() && r.Had(run.Applying) }

// Unapplied reports whether the run was to be applied, and has ended otherwise.
func (r runRow) Unapplied() bool { return r.Kind.Applies() && r.Over() && r.Status != run.Applied }

// Badge is the run's status, or what a finished plan has found.
func (r runRow) Badge() badge {
	switch finished := r.Status == run.PlannedAndFinished; {
	case r.ForceCancelable():
		return badge{"warn", "Cancelling"}
	case finished && r.Kind == run.Drift && r.HasChanges:
		return badge{"bad", "Drift to act on"}
	case finished && r.Kind == run.Drift:
		return badge{"good", "No drift"}
	case finished && !r.HasChanges:
		return badge{"good", "No changes"}
	}
	return statusBadge(r.Status)
}

func statusBadge(status run.Status) badge {
	return cmp.Or(map[run.Status]badge{
		run.Pending:            {"idle", "Waiting"},
		run.PrePlanRunning:     {"busy", "Checking"},
		run.PlanQueued:         {"busy", "Queued to plan"},
		run.Planning:           {"busy", "Planning"},
		run.PostPlanRunning:    {"busy", "Checking the plan"},
		run.AwaitingDecision:   {"bad", "Needs an override"},
		run.Planned:            {"warn", "Needs approval"},
		run.PlannedAndSaved:    {"warn", "Saved, needs approval"},
		run.Confirmed:          {"busy", "Approved"},
		run.PreApplyRunning:    {"busy", "Checking again"},
		run.ApplyQueued:        {"busy", "Queued to apply"},
		run.Applying:           {"busy", "Applying"},
		run.Applied:            {"good", "Applied"},
		run.PlannedAndFinished: {"good", "Planned"},
		run.PolicySoftFailed:   {"bad", "Policy failed"},
		run.Errored:            {"bad", "Failed"},
		run.CancelRequested:    {"warn", "Asked to stop"},
		run.Canceled:           {"idle", "Cancelled"},
		run.Discarded:          {"idle", "Discarded"},
	}[status], badge{"idle", string(status)})
}

// runPage is a run with all that has come of it.
type runPage struct {
	runRow
	Workspace place
	Stages    []*gate.Stage
	MayStop   bool
	// MayApprove is set if the user could, once the run waits for that. Missing is how many approvals it still needs.
	MayApprove bool
	Missing    int
	// Plan and Report are nil until there is one, and Unreadable says why either cannot be shown.
	Plan       *planView
	Report     *driftReport
	Unreadable string
	Logs       []logView

	Diagnostics diagnosticList
	// Outcome is set if the apply has stopped before its end.
	Outcome []outcomeGroup
}

// inRun goes by the run's ID, so that a link outlasts the renaming of its workspace.
func (s *runPages) inRun(handle func(*visit, *runPage) error) func(*visit) error {
	return func(v *visit) error {
		w, r, err := s.Runs.Get(v, v.who, v.param("run"))
		if err != nil {
			return err
		} else if cmp.Or(v.param("org"), w.Organization) != w.Organization {
			return store.ErrNotFound
		}
		v.org = w.Organization
		p := &runPage{runRow: runRow{r, r.Path(w)}, Workspace: v.place(w), MayStop: r.MayStop(v.who, w)}
		p.MayApprove, p.Missing = r.CheckApprover(v.who, w) == nil, r.MissingApprovals(w)
		if p.Stages, err = s.Gates.Stages(v, v.who, r.ID); err != nil {
			return err
		}
		return handle(v, p)
	}
}

// Version changes whenever the page would, apart from its logs.
func (p *runPage) Version() string {
	version := fmt.Sprint(p.Status, len(p.History.V), p.Missing, p.CanceledAt, p.Workspace.Doubt != "", p.Workspace.HolderID)
	for _, stage := range p.Stages {
		version += fmt.Sprint(" ", stage.UpdatedAt)
		for _, task := range stage.Tasks {
			version += fmt.Sprint(" ", task.UpdatedAt)
		}
	}
	return version
}

func (s *runPages) showRun(v *visit, p *runPage) (err error) {
	switch {
	case !p.PlanStatus.Over():
	case p.Kind == run.Drift:
		p.Report, err = s.readReport(v, p.ID)
	default:
		p.Plan, err = s.viewPlan(v, p.Run)
	}
	if fault.Invalid.Is(err) {
		p.Unreadable = err.Error()
	} else if fault.NotFound.Ignore(err) != nil { // A plan that fails may leave nothing but its log.
		return err
	}
	if p.Plan != nil && v.wantsModule() {
		return v.showModule(p.Plan.changeList)
	}
	if err := s.readLogs(v, p); err != nil {
		return err
	}
	for _, phase := range phases {
		log, err := s.logTail(v, p.Run, phase)
		if err != nil {
			return err
		}
		p.Logs = append(p.Logs, log)
	}
	return v.show("run", p.Badge().Text+" · "+p.Workspace.Name, p)
}

// showUpdates gives the script what it needs to follow a run, without the cost of its plan.
func (s *runPages) showUpdates(v *visit, p *runPage) error {
	for _, phase := range phases {
		if !v.r.URL.Query().Has(logID(phase)) {
			continue
		}
		log, err := s.readLog(v, p.Run, phase, v.offset(logID(phase)))
		if err != nil {
			return err
		}
		p.Logs = append(p.Logs, log)
	}
	return v.show("run_news", p.Title(), p)
}
