package flow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
	"loam/internal/ui/term"
)

// stepView is a step with all that it refers to.
type stepView struct {
	*step
	workspace *workspace.Workspace
	// run is nil until it has started, and report is zero until it is done.
	run    *run.Run
	report report
}

// viewSteps reads the steps for which an SQL condition holds, in the order in which they are done.
func (s *Service) viewSteps(ctx context.Context, condition string, args ...any) (views []*stepView, err error) {
	var steps []*step
	if err := s.DB.Select(ctx, &steps, `SELECT * FROM changeset_steps st WHERE `+condition+`
		ORDER BY (SELECT created_at FROM changesets WHERE id = st.changeset_id), place`, args...); err != nil {
		return nil, err
	}
	for _, st := range steps {
		v := &stepView{step: st}
		if v.workspace, err = s.Workspaces.Get(ctx, auth.System, st.WorkspaceID, workspace.Read); err == nil && st.RunID != "" {
			v.run, err = s.Runs.Load(ctx, st.RunID)
		}
		if err == nil {
			v.report, err = s.readReport(st)
		}
		if err == nil {
			views = append(views, v)
		} else if fault.NotFound.Ignore(err) != nil { // The workspace may have been deleted meanwhile.
			return nil, err
		}
	}
	return views, nil
}

// isHidden is for a step that has had no need of a run, or may yet turn out to have none.
func (v *stepView) isHidden() bool {
	if v.State == waiting && v.Purpose != review {
		return !v.Touched
	}
	return v.run == nil && v.Note.V.Format == "" && (v.State == skipped || !v.Touched || !v.workspace.Triggers.V.Speculative)
}

func (v *stepView) succeeded() bool {
	return v.State == done && (v.run.Status == run.Applied || v.run.Status == run.PlannedAndFinished)
}

// hasChanges is for a review's step that is done.
func (v *stepView) hasChanges() bool {
	if v.report.Plan == nil {
		return v.run.HasChanges
	}
	return v.report.Plan.HasChanges()
}

// path is that of its run's page, or of its workspace's until it has one.
func (v *stepView) path() string {
	if v.run == nil {
		return v.workspace.Path()
	}
	return v.run.Path(v.workspace)
}

// standing says how a step stands. It has few phrases, since each new one costs calls to the forge.
func (v *stepView) standing() (forge.StatusState, comment.Phrase) {
	switch {
	case v.State == skipped:
		return forge.Failure, v.Note.V
	case v.State == waiting && v.Note.V.Format != "":
		return forge.Pending, v.Note.V
	case v.State == done && v.succeeded():
		return forge.Success, comment.Say(v.success())
	case v.State == done:
		return forge.Failure, comment.Say(v.failure())
	case v.run == nil || v.Purpose == review:
	case v.run.AwaitsOverride:
		return forge.Pending, comment.Say("Waits for an override of its policies")
	case v.run.Confirmable():
		return forge.Pending, comment.Say("Waits for approval")
	case v.run.Had(run.Confirmed):
		return forge.Pending, comment.Say("Applying…")
	}
	return forge.Pending, comment.Say("Planning…")
}

func (v *stepView) success() string {
	r := v.run
	switch {
	case r.Status == run.Applied:
		return fmt.Sprintf("Applied: %d added, %d changed, %d destroyed", r.Additions, r.Changes, r.Destructions)
	case v.Purpose != review || !v.hasChanges():
		return "No changes"
	case v.report.Plan == nil:
		return "Planned"
	}
	text := strings.TrimSuffix(v.report.Plan.Counts.String(), ".")
	if n := v.report.Plan.Deferred; n > 0 {
		text += ", and " + term.Count(n, "block") + " that cannot be planned yet"
	}
	return text
}

func (v *stepView) failure() string {
	switch r := v.run; {
	case r.Status == run.Canceled:
		return "Cancelled"
	case r.Status == run.Discarded:
		return "Discarded"
	case r.Had(run.Applying):
		return "The apply failed"
	case r.PlanStatus == run.PhaseFinished || !r.Had(run.Planning):
		return "A check failed"
	}
	return "The plan failed"
}

// standing says how all of a changeset stands.
func (c *changeset) standing(views []*stepView) (forge.StatusState, string) {
	views = slices.DeleteFunc(slices.Clone(views), (*stepView).isHidden)
	failed := 0
	for _, v := range views {
		if state, _ := v.standing(); state == forge.Failure {
			failed++
		}
	}
	doing, did := "Applying…", "Applied in "
	if c.Purpose == review {
		doing, did = "Planning…", "Planned in "
	}
	switch {
	case c.Unread:
		return forge.Pending, "A member must allow this commit to be planned"
	case c.Failure != "":
		return forge.Failure, "This commit cannot be used"
	case c.EndedAt == 0:
		return forge.Pending, doing
	case c.Withdrawn != "":
		return forge.Failure, c.Withdrawn
	case failed > 0:
		return forge.Failure, "Failed in " + term.Count(failed, "workspace")
	case len(views) == 0:
		return forge.Success, "No workspace has anything to do for this commit"
	}
	return forge.Success, did + term.Count(len(views), "workspace")
}
