package gate

import (
	"context"
	"sync"

	"loam/internal/secret"
	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
)

// maskFunc returns what hides secrets in the words of policies and tasks, which see the whole plan and are shown to its readers.
func (s *Service) maskFunc(ctx context.Context, r *run.Run) (hide func(string) string, err error) {
	variables, err := s.Masks.For(ctx, r.WorkspaceID)
	if err != nil {
		return nil, err
	}
	plan, err := s.Runs.Artifact(ctx, auth.System, r.ID, run.JSONPlan)
	if fault.NotFound.Ignore(err) != nil { // There is none before the plan.
		return nil, err
	}
	masker := sync.OnceValue(func() *secret.Masker { return variables.WithPlan(plan) }) // Most policies say nothing.
	return func(text string) string {
		if text == "" {
			return text
		}
		return masker().Text(text)
	}, nil
}

// maskReport changes a task's report in place.
func (s *Service) maskReport(ctx context.Context, r *run.Run, report *Report) error {
	hide, err := s.maskFunc(ctx, r)
	if err != nil {
		return err
	}
	report.Message, report.URL = hide(report.Message), hide(report.URL)
	for i, f := range report.Findings {
		for _, tags := range f.Tags {
			for j := range tags {
				tags[j].Label = hide(tags[j].Label)
			}
		}
		f.ID, f.Description, f.Body, f.URL = hide(f.ID), hide(f.Description), hide(f.Body), hide(f.URL)
		report.Findings[i] = f
	}
	return nil
}
