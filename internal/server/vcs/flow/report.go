package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/secret"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/gate"
	"loam/internal/server/checks/policy"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/comment"
	"loam/internal/ui/term"
	"loam/internal/ui/view"
)

// reportFormat is the version of report.
const reportFormat = 1

// What a report keeps of many errors, and of a policy's many reasons.
const maxErrors, maxReasons = 3, 5

// report is what the comment shows of a run that is over. It is made once, only of what the workspace's readers may see.
type report struct {
	Format int `json:"format"`
	// Plan is set only in a review.
	Plan     *comment.Plan    `json:"plan"`
	Findings []comment.Phrase `json:"findings"`
}

func (st *step) label() string { return "the report of " + st.ID }

func (s *Service) readReport(st *step) (r report, err error) {
	if len(st.SealedReport) == 0 {
		return r, nil
	}
	if err = store.UnsealJSON(s.DB.Vault, st.label(), st.SealedReport, &r); err == nil && r.Format != reportFormat {
		err = fmt.Errorf("%s is stored in an unknown format", st.label())
	}
	return r, err
}

// finish ends a step whose run is over.
func (s *advancer) finish(ctx context.Context, v *stepView) error {
	r, err := s.makeReport(ctx, v)
	if err != nil {
		return err
	}
	sealed, err := store.SealJSON(s.DB.Vault, v.label(), r)
	if err == nil {
		err = s.DB.Exec(ctx, `UPDATE changeset_steps SET state = $1, report = $2 WHERE id = $3`, done, sealed, v.ID)
	}
	if err == nil {
		v.State, v.report = done, r
	}
	return err
}

func (s *advancer) makeReport(ctx context.Context, v *stepView) (report, error) {
	r := report{Format: reportFormat}
	hide, err := s.hider(ctx, v)
	if err != nil {
		return r, err
	}
	if v.Purpose == review && v.run.PlanStatus == run.PhaseFinished {
		redacted, planErr := s.Runs.Artifact(ctx, auth.System, v.RunID, run.RedactedPlan)
		why, whyErr := s.Runs.Artifact(ctx, auth.System, v.RunID, run.Why)
		if err := cmp.Or(fault.NotFound.Ignore(planErr), fault.NotFound.Ignore(whyErr)); err != nil {
			return r, err
		}
		r.Plan = comment.ReadPlan(redacted, why, hide)
	}
	failures, failuresErr := s.failures(ctx, v.run)
	stages, stagesErr := s.Gates.Stages(ctx, auth.System, v.RunID)
	r.Findings = slices.Concat(failures, checkFindings(stages, v.Purpose == review))
	for _, finding := range r.Findings {
		for i, arg := range finding.Args {
			finding.Args[i] = hide(arg)
		}
	}
	return r, cmp.Or(failuresErr, stagesErr)
}

// hider hides the secrets of a step's workspace as they are now, and those of the workspaces before it, whose outputs may hold them.
func (s *advancer) hider(ctx context.Context, v *stepView) (func(string) string, error) {
	var maskers []*secret.Masker
	for _, id := range append([]string{v.WorkspaceID}, v.Follows.V...) {
		if masker, err := s.Masks.For(ctx, id); err == nil {
			maskers = append(maskers, masker)
		} else if !fault.NotFound.Is(err) {
			return nil, err
		}
	}
	return func(text string) string {
		for _, masker := range maskers {
			text = masker.Text(text)
		}
		return text
	}, nil
}

// failures gives only the summary and the place of each error. Its details may quote anything.
func (s *advancer) failures(ctx context.Context, r *run.Run) (found []comment.Phrase, err error) {
	phase := run.PlanPhase
	switch {
	case r.Status != run.Errored:
		return nil, nil
	case r.Reason != "":
		return []comment.Phrase{comment.Say("%s", r.Reason)}, nil
	case r.Had(run.Applying):
		phase = run.ApplyPhase
	}
	size, err := s.Runs.Logs.Size(ctx, r.ID, phase)
	if err != nil {
		return nil, err
	}
	tail, err := s.Runs.Log(ctx, auth.System, r.ID, phase, size-run.MaxLogRead, run.MaxLogRead)
	for line := range strings.Lines(string(tail)) {
		if failure, ok := errorIn(strings.TrimSpace(line)); ok && len(found) < maxErrors {
			found = append(found, failure)
		}
	}
	return found, err
}

func errorIn(line string) (comment.Phrase, bool) {
	if summary, isPlain := strings.CutPrefix(line, "Error: "); isPlain || !strings.Contains(line, `"diagnostic"`) {
		return comment.Say("error %s", summary), isPlain
	}
	switch d := view.ParseRelayed(line).Diagnostic(); {
	case d == nil || d.Severity != hcl.DiagError:
		return comment.Phrase{}, false
	case d.Subject == nil:
		return comment.Say("error %s", d.Summary), true
	default:
		return comment.Say("error %s at %s", d.Summary, fmt.Sprintf("%s:%d", d.Subject.Filename, d.Subject.Start.Line)), true
	}
}

// checkFindings has a line for each check that has not passed, and if asked one that counts the others.
func checkFindings(stages []*gate.Stage, countPassed bool) (found []comment.Phrase) {
	passed := 0
	for _, stage := range stages {
		for _, task := range stage.Tasks {
			if task.Status == gate.Passed {
				passed++
			} else if slices.Contains([]gate.Status{gate.Failed, gate.Errored}, task.Status) {
				found = append(found, failedCheck(task.Level, "run task", task.TaskName, []string{task.Message}))
			}
		}
		if stage.Policies.Error != "" {
			found = append(found, comment.Say("the policies could not be evaluated: %s", stage.Policies.Error))
		}
		for _, set := range stage.Policies.Sets {
			for _, outcome := range set.Outcomes {
				if outcome.Status == policy.Passed {
					passed++
				} else {
					found = append(found, failedCheck(outcome.Level, "policy", outcome.Name, outcome.Reasons))
				}
			}
		}
	}
	if passed > 0 && countPassed {
		found = append(found, comment.Say(term.Count(passed, "check")+" passed"))
	}
	return found
}

func failedCheck(level policy.Level, kind, name string, reasons []string) comment.Phrase {
	p := comment.Say("the advisory "+kind+" %s failed", name)
	if level == policy.Mandatory {
		p.Format = "the mandatory " + kind + " %s **failed**"
	}
	separator := ": "
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		if reason != "" {
			p.Format, p.Args, separator = p.Format+separator+"%s", append(p.Args, reason), ", "
		}
	}
	return p
}
