package flow

import (
	"context"
	"fmt"
	"strconv"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

// Reservation gives the request for which a workspace is reserved, or nil. Only that request's commits may be applied in it.
func (s *Service) Reservation(ctx context.Context, workspaceID string) (*Request, error) {
	var r Request
	if err := s.DB.Get(ctx, &r, `SELECT r.* FROM pull_requests r JOIN workspace_reservations ON request_id = r.id WHERE workspace_id = $1`, workspaceID); err != nil {
		return nil, fault.NotFound.Ignore(err)
	}
	return &r, nil
}

func (s *Service) reserve(ctx context.Context, who *auth.Subject, workspaceID string, r *Request) error {
	w, err := s.Workspaces.Get(ctx, auth.System, workspaceID, workspace.Read)
	if err != nil {
		return err
	}
	holder, err := s.Reservation(ctx, workspaceID)
	switch {
	case err != nil || holder != nil && holder.ID == r.ID:
		return err
	case holder != nil:
		return refuse("%s is reserved for request %s.", w.Name, "#"+strconv.Itoa(holder.Number))
	}
	if err := s.DB.Exec(ctx, `INSERT INTO workspace_reservations (workspace_id, request_id) VALUES ($1, $2)`, workspaceID, r.ID); err != nil {
		return err
	}
	return s.Workspaces.Audit(ctx, who, w, "workspace.reserve", w.ID, fmt.Sprintf("for request #%d", r.Number))
}

// release ends all that a request has left to do, once it is closed or its merge has its steps.
func (s *remote) release(ctx context.Context, r *Request) error {
	if err := s.DB.Exec(ctx, `UPDATE pull_requests SET awaits_branch = FALSE, revision = revision + 1 WHERE id = $1`, r.ID); err != nil {
		return err
	}
	var ids []string
	if err := s.DB.Select(ctx, &ids, `DELETE FROM workspace_reservations WHERE request_id = $1 RETURNING workspace_id`, r.ID); err != nil {
		return err
	}
	return forge.ForEach(ids, func(id string) error {
		return audit.Record(ctx, s.DB, auth.System.Actor, s.repository.Organization, "workspace.release", id, fmt.Sprintf("request #%d was %s", r.Number, r.State))
	})
}

// Admit implements run.Repositories.
func (s *Service) Admit(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	if !w.Linked() {
		return nil
	}
	holder, err := s.Reservation(ctx, w.ID)
	if err != nil {
		return err
	} else if from := r.Origin.V; holder != nil && (!from.Proposed || from.Request != holder.Number) {
		return fault.Invalid.Errorf("the workspace %s is reserved for request #%d until that is merged or closed", w.Name, holder.Number)
	}
	if !r.Inherits {
		return nil
	}
	// A run trigger's run would plan the former commit against the new outputs, and hold up the merge while it waits for approval.
	var superseded bool
	err = s.DB.Get(ctx, &superseded, `SELECT EXISTS (SELECT 1 FROM changeset_steps WHERE workspace_id = $1 AND purpose <> $2 AND state = $3 AND touched)`, w.ID, review, waiting)
	if err == nil && superseded {
		err = fault.Invalid.Errorf("the workspace %s is about to plan a newer commit", w.Name)
	}
	return err
}
