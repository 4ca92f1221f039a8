package run

import (
	"context"
	"errors"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// These conditions take a time as $1.
const (
	// isUnused is for a configuration version c.
	isUnused = `c.uploaded_at > 0 AND c.uploaded_at < $1 AND c.pruned_at = 0
		AND NOT EXISTS (SELECT 1 FROM runs WHERE configuration_id = c.id AND (ended_at = 0 OR ended_at >= $1))`
	// isOldPlan is for an artifact a of the run r.
	isOldPlan = `r.ended_at > 0 AND r.ended_at < $1 AND a.name IN ('` + string(PlanFile) + `', '` + string(JSONPlan) + `', '` + string(PlannedOutputs) + `')`
)

// Prune drops the uploads and plan files that no run has used since a time. It keeps each workspace's
// Baseline, and all that a run's page shows.
func (s *Configurations) Prune(ctx context.Context, before store.Time) error {
	var ids []string
	err := s.runs.DB.Select(ctx, &ids, `SELECT workspace_id FROM configuration_versions c WHERE `+isUnused+`
		UNION SELECT workspace_id FROM runs r JOIN run_artifacts a ON a.run_id = r.id WHERE `+isOldPlan, before)
	for _, id := range ids {
		failure := s.runs.Workspaces.Hold(ctx, auth.System, id, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
			return s.pruneIn(ctx, w, before)
		})
		err = errors.Join(err, fault.NotFound.Ignore(failure)) // The workspace may have been deleted.
	}
	return err
}

func (s *Configurations) pruneIn(ctx context.Context, w *workspace.Workspace, before store.Time) error {
	var kept string
	if b, err := s.runs.Baseline(ctx, w); err == nil {
		kept = b.Configuration.ID
	} else if !errors.Is(err, ErrNoConfiguration) {
		return err
	}
	const unused = `SELECT id FROM configuration_versions c WHERE ` + isUnused + ` AND workspace_id = $2 AND id <> $3`
	if err := s.runs.DB.Exec(ctx, `DELETE FROM configuration_archives WHERE id IN (`+unused+`)`, before, w.ID, kept); err != nil {
		return err
	}
	if err := s.runs.DB.Exec(ctx, `UPDATE configuration_versions SET pruned_at = $4 WHERE id IN (`+unused+`)`, before, w.ID, kept, store.Now()); err != nil {
		return err
	}
	return s.runs.DB.Exec(ctx, `DELETE FROM run_artifacts WHERE (run_id, name) IN
		(SELECT a.run_id, a.name FROM runs r JOIN run_artifacts a ON a.run_id = r.id WHERE `+isOldPlan+` AND r.workspace_id = $2)`, before, w.ID)
}

// needFiles fails for a version whose files have been pruned.
func (c *Configuration) needFiles() error {
	if c.PrunedAt == 0 {
		return nil
	}
	return fault.Gone.Errorf("the files of the configuration version %s were pruned, since no run had used them for long: upload them again", c.ID)
}
