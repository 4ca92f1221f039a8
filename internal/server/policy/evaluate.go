package policy

import (
	"context"
	"fmt"
	"slices"

	"loam/internal/server/outbound"
	"loam/internal/server/workspace"
)

// An outcome keeps so many lines, of so many bytes.
const (
	maxLines = 50
	maxLine  = 1000
)

// Status is what came of one policy.
type Status string

// The statuses. Errored counts as a failure at the policy's level.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Errored Status = "errored"
)

// Outcome is what one policy said of one plan.
type Outcome struct {
	Settings
	Status Status `json:"status"`
	// Reasons holds what the query listed, or the error.
	Reasons []string `json:"reasons"`
	// Printed is what the policy gave to print.
	Printed []string `json:"printed"`
}

// Stops reports whether the outcome stops the run.
func (o Outcome) Stops() bool { return o.Level == Mandatory && o.Status != Passed }

// SetOutcome is what the policies of one set said.
type SetOutcome struct {
	SetSettings
	Outcomes []Outcome `json:"outcomes"`
}

// Stops reports whether any of them stops the run.
func (s SetOutcome) Stops() bool { return slices.ContainsFunc(s.Outcomes, Outcome.Stops) }

// InForce lists the sets that apply to a workspace, leaving out those without a policy.
func (s *Service) InForce(ctx context.Context, w *workspace.Workspace) (sets []*Set, err error) {
	err = s.DB.Select(ctx, &sets, `SELECT * FROM policy_sets s WHERE organization = $1
		AND (is_global
			OR id IN (SELECT set_id FROM policy_set_workspaces WHERE member_id = $2)
			OR id IN (SELECT set_id FROM policy_set_projects WHERE member_id = $3))
		AND id NOT IN (SELECT set_id FROM policy_set_exclusions WHERE member_id = $2)
		AND EXISTS (SELECT 1 FROM policy_set_policies WHERE set_id = s.id)
		ORDER BY name`, w.Organization, w.ID, w.ProjectID)
	return sets, err
}

// Evaluate gives a JSON document, as input, to every policy in force in a workspace.
func (s *Service) Evaluate(ctx context.Context, w *workspace.Workspace, document []byte) ([]SetOutcome, error) {
	sets, err := s.InForce(ctx, w)
	if err != nil {
		return nil, err
	}
	input, err := parseInput(document)
	if err != nil {
		return nil, err
	}
	results := make([]SetOutcome, len(sets))
	for i, set := range sets {
		var policies []*Policy
		if err := s.DB.Select(ctx, &policies, `SELECT * FROM policies
			WHERE id IN (SELECT member_id FROM policy_set_policies WHERE set_id = $1) ORDER BY name`, set.ID); err != nil {
			return nil, err
		}
		results[i].SetSettings = set.SetSettings
		for _, p := range policies {
			results[i].Outcomes = append(results[i].Outcomes, s.evaluate(ctx, p, input))
		}
	}
	return results, ctx.Err()
}

func (s *Service) evaluate(ctx context.Context, p *Policy, input input) Outcome {
	ctx, cancel := context.WithTimeout(ctx, s.TimeLimit)
	defer cancel()
	var printed lines
	reasons, err := query(ctx, p, input, printed.add)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the policy did not finish within the limit of %s", s.TimeLimit)
	}
	status := Passed
	if err != nil {
		status, reasons = Errored, []string{err.Error()}
	} else if len(reasons) > 0 {
		status = Failed
	}
	var kept lines
	for _, reason := range reasons {
		kept.add(reason)
	}
	return Outcome{p.Settings, status, kept.all(), printed.all()}
}

// lines keeps the first of what it is given, and counts the rest.
type lines struct {
	kept    []string
	dropped int
}

func (l *lines) add(line string) {
	if len(l.kept) == maxLines {
		l.dropped++
		return
	}
	l.kept = append(l.kept, outbound.Line(line, maxLine))
}

func (l *lines) all() []string {
	if l.dropped == 0 {
		return l.kept
	}
	return append(l.kept, fmt.Sprintf("and %d more", l.dropped))
}
