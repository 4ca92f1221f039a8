package flow

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

// LinkChanged implements connection.Watcher. What the former branch had in store for the workspace is dropped.
func (s *Service) LinkChanged(ctx context.Context, w *workspace.Workspace, before workspace.VCS) error {
	// Its open requests are planned afresh without it, so that no comment offers to apply them there.
	if err := s.DB.Exec(ctx, `UPDATE pull_requests SET review_id = '' WHERE repository_id = $1 AND state = $2
		AND review_id IN (SELECT changeset_id FROM changeset_steps WHERE workspace_id = $3)`, before.RepositoryID, forge.Open, w.ID); err != nil {
		return err
	}
	if err := s.DB.Exec(ctx, `DELETE FROM workspace_reservations WHERE workspace_id = $1`, w.ID); err != nil {
		return err
	}
	if err := s.DB.Exec(ctx, `UPDATE changeset_steps SET state = $1, note = '{}' WHERE workspace_id = $2 AND state = $3`, skipped, w.ID, waiting); err != nil {
		return err
	}
	if err := forge.ForEach([]string{before.RepositoryID, w.RepositoryID}, func(id string) error { return s.Queue.Ask(ctx, syncJob, id) }); err != nil {
		return err
	}
	var open []*run.Run // The one that has the lock goes last, so that no other takes it.
	if err := s.DB.Select(ctx, &open, `SELECT * FROM runs WHERE workspace_id = $1 AND ended_at = 0 ORDER BY id = $2`, w.ID, w.HolderID); err != nil {
		return err
	}
	err := forge.ForEach(open, func(r *run.Run) error {
		if !r.AwaitsCommit && (r.Inherits || r.Origin.V.Commit == "") {
			return nil
		}
		return s.Runs.Withdraw(ctx, w, r, "The workspace's repository or branch was changed.")
	})
	if err != nil {
		return err
	}
	return s.startFirstRun(ctx, w)
}

// checkLink is for a step that a sync has made while its workspace was being linked elsewhere.
func (c *changeset) checkLink(w *workspace.Workspace) error {
	if w.RepositoryID != c.RepositoryID || w.Branch != "" && w.Branch != c.Branch {
		return fault.Invalid.Errorf("the workspace no longer follows this branch")
	}
	return nil
}
