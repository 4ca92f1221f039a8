package run

import (
	"context"
	"slices"

	"loam/internal/model/plan"
	"loam/internal/server/base/fault"
	"loam/internal/ui/diff"
	"loam/internal/ui/jsonout"
)

// Comparison holds a run to the plans that were reviewed for it.
type Comparison struct {
	// Reviewed lists the runs of those plans. There are none for a commit that came without a pull request.
	Reviewed []string `json:"reviewed"`
	// Unreviewed is what the run's own plan destroys or replaces, and none of those did. It takes away the run's auto-apply.
	Unreviewed []Loss `json:"unreviewed"`
}

// Loss is an object that a plan destroys or replaces.
type Loss struct {
	Verb    string `json:"verb"`
	Address string `json:"address"`
}

// Unreviewed is that of the run's Comparison, if it has one.
func (r *Run) Unreviewed() []Loss {
	if r.Comparison.V == nil {
		return nil
	}
	return r.Comparison.V.Unreviewed
}

// compare fills in the Comparison of a run whose plan is ready.
func (s *Service) compare(ctx context.Context, r *Run) error {
	c := r.Comparison.V
	if c == nil || r.Destructions == 0 {
		return nil
	}
	reviewed := map[Loss]bool{}
	for _, id := range c.Reviewed {
		losses, err := s.losses(ctx, id)
		if err != nil {
			return err
		}
		for _, loss := range losses {
			reviewed[loss] = true
		}
	}
	planned, err := s.losses(ctx, r.ID)
	c.Unreviewed = slices.DeleteFunc(slices.Clone(planned), func(loss Loss) bool { return reviewed[loss] })
	// If the plan's summary counts losses that cannot be listed, nothing shows that they were reviewed.
	r.AutoApply = r.AutoApply && len(planned) > 0 && len(c.Unreviewed) == 0
	return err
}

// losses gives none for a plan that cannot be read.
func (s *Service) losses(ctx context.Context, runID string) (losses []Loss, err error) {
	data, err := s.artifacts.get(ctx, runID, RedactedPlan)
	if fault.NotFound.Ignore(err) != nil {
		return nil, err
	}
	p, diags := jsonout.SkimRedactedPlan(data, func(int) bool { return false })
	if diags.HasErrors() {
		return nil, nil
	}
	for _, c := range p.Changes {
		if c.Action == plan.Delete || c.Action.IsReplace() {
			losses = append(losses, Loss{diff.Verb(c), c.Addr.String()})
		}
	}
	return losses, nil
}
