package statestore

import (
	"context"
	"errors"
	"fmt"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Prune deletes the versions that were replaced before a time. The one that was current then stays, with all later ones.
func (s *Versions) Prune(ctx context.Context, before store.Time) error {
	var found []struct {
		WorkspaceID string `db:"workspace_id"`
		Oldest      int    `db:"oldest"`
	}
	err := s.DB.Select(ctx, &found, `SELECT workspace_id, MAX(number) AS oldest FROM state_versions
		WHERE number > 0 AND created_at < $1 GROUP BY workspace_id HAVING COUNT(*) > 1`, before)
	for _, kept := range found {
		failure := s.Workspaces.Hold(ctx, auth.System, kept.WorkspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
			var ids []string
			err := s.DB.Select(ctx, &ids, `DELETE FROM state_versions WHERE workspace_id = $1 AND number > 0 AND number < $2 RETURNING id`, w.ID, kept.Oldest)
			if err != nil || len(ids) == 0 {
				return err
			}
			return s.Workspaces.Audit(ctx, auth.System, w, "state.prune", w.ID, fmt.Sprintf("versions deleted: %d", len(ids)))
		})
		err = errors.Join(err, fault.NotFound.Ignore(failure)) // The workspace may have been deleted.
	}
	return err
}
