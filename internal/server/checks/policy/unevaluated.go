package policy

import (
	"context"

	"loam/internal/server/workspace"
)

// Unevaluated is what stands in for Evaluate if that could not be done: each policy in force is Errored, at its own level.
func (s *Service) Unevaluated(ctx context.Context, w *workspace.Workspace, reason string) ([]SetOutcome, error) {
	sets, err := s.InForce(ctx, w)
	if err != nil {
		return nil, err
	}
	results := make([]SetOutcome, len(sets))
	for i, set := range sets {
		policies, err := s.policiesOf(ctx, set)
		if err != nil {
			return nil, err
		}
		results[i].SetSettings = set.SetSettings
		results[i].Outcomes = set.Source.outcomes()
		for _, p := range policies {
			results[i].Outcomes = append(results[i].Outcomes, Outcome{Settings: p.Settings, Status: Errored, Reasons: []string{reason}})
		}
	}
	return results, nil
}

// policiesOf also reads the set's Source.
func (s *Service) policiesOf(ctx context.Context, set *Set) (policies []*Policy, err error) {
	if err := s.readSource(ctx, set); err != nil {
		return nil, err
	} else if set.Source != nil {
		return set.Source.Contents.V.policies(), nil
	}
	err = s.DB.Select(ctx, &policies, `SELECT * FROM policies
		WHERE id IN (SELECT member_id FROM policy_set_policies WHERE set_id = $1) ORDER BY name`, set.ID)
	return policies, err
}
