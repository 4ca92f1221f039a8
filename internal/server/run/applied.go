package run

import (
	"context"
	"encoding/json"

	"loam/internal/server/fault"
	"loam/internal/server/workspace"
)

// AppliedVariables returns those that were set for the run that gave a workspace its configuration, which may not plan without them.
func (s *Service) AppliedVariables(ctx context.Context, w *workspace.Workspace) (variables []Variable, err error) {
	configuration, err := s.configurationFor(ctx, w, "")
	if err != nil {
		return nil, err
	}
	var id string
	err = s.DB.Get(ctx, &id, `SELECT id FROM runs WHERE workspace_id = $1 AND configuration_id = $2
		AND (status = $3 OR status = $4 AND kind = $5) ORDER BY ended_at DESC LIMIT 1`, w.ID, configuration.ID, Applied, PlannedAndFinished, Normal)
	if fault.NotFound.Is(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data, err := s.artifact(ctx, id, runVariables)
	if err == nil {
		err = json.Unmarshal(data, &variables)
	}
	return variables, err
}
