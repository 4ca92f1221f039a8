package run

import (
	"context"
	"encoding/json"

	"loam/internal/server/fault"
	"loam/internal/server/store"
	"loam/internal/server/workspace"
)

// markApplied makes an ending run's configuration the workspace's own if it was applied, or is a writer's
// and needed no change. That of a destroy is not, since it may be empty.
// Of the runs that are over, only the last to do so keeps its variables.
func (s *Service) markApplied(ctx context.Context, r *Run, last Status) (err error) {
	marked := false
	if !r.Options.V.Destroy && (last == Applied || last == PlannedAndFinished && r.Kind == Normal) {
		marked, err = s.DB.Change(ctx, `UPDATE configuration_versions SET applied_at = $1 WHERE id = $2 AND (by_writer OR $3)`,
			store.Now(), r.ConfigurationID, last == Applied)
	}
	switch {
	case err != nil:
		return err
	case marked:
		return s.DB.Exec(ctx, `DELETE FROM run_artifacts WHERE name = $1 AND run_id <> $2
			AND run_id IN (SELECT id FROM runs WHERE workspace_id = $3 AND ended_at > 0)`, runVariables, r.ID, r.WorkspaceID)
	}
	return s.DB.Exec(ctx, `DELETE FROM run_artifacts WHERE name = $1 AND run_id = $2`, runVariables, r.ID)
}

// AppliedVariables returns those of the run that gave a workspace its configuration, which may not plan without them.
func (s *Service) AppliedVariables(ctx context.Context, w *workspace.Workspace) (variables []Variable, err error) {
	var id string
	err = s.DB.Get(ctx, &id, `SELECT id FROM runs JOIN run_artifacts ON run_id = id WHERE workspace_id = $1 AND ended_at > 0 AND name = $2`, w.ID, runVariables)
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
