// Package trigger starts a run in one workspace after another has applied.
package trigger

import (
	"context"
	"errors"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// Service keeps the triggers.
type Service struct {
	DB         *store.DB
	Workspaces *workspace.Service
	Runs       *run.Service
}

// Trigger has a workspace run after its source applies. The JSON names are those of the API.
// The name of a workspace is empty if the subject for whom the trigger was read may not see it.
type Trigger struct {
	ID            string     `db:"id" json:"-"`
	WorkspaceID   string     `db:"workspace_id" json:"-"`
	WorkspaceName string     `db:"workspace_name" json:"workspace-name"`
	SourceID      string     `db:"source_id" json:"-"`
	SourceName    string     `db:"source_name" json:"sourceable-name"`
	FiredBy       string     `db:"fired_by" json:"-"`
	CreatedAt     store.Time `db:"created_at" json:"created-at"`
}

const selectTriggers = `SELECT t.*, w.name AS workspace_name, s.name AS source_name
	FROM run_triggers t JOIN workspaces w ON w.id = t.workspace_id JOIN workspaces s ON s.id = t.source_id WHERE `

// Create needs the admin right on the workspace, and the read right on the source.
func (s *Service) Create(ctx context.Context, who *auth.Subject, workspaceID, sourceID string) (t *Trigger, err error) {
	err = s.Workspaces.Hold(ctx, who, workspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		source, err := s.Workspaces.Get(ctx, who, sourceID, workspace.Read)
		if err != nil {
			return err
		}
		if err := s.check(ctx, w, source); err != nil {
			return err
		}
		t = &Trigger{store.NewID("rt"), w.ID, w.Name, source.ID, source.Name, "", store.Now()}
		added, err := s.DB.Change(ctx, `INSERT INTO run_triggers (id, workspace_id, source_id, fired_by, created_at)
			VALUES ($1, $2, $3, '', $4) ON CONFLICT DO NOTHING`, t.ID, w.ID, source.ID, t.CreatedAt)
		if err != nil {
			return err
		} else if !added {
			return fault.Invalid.Errorf("%s already runs after %s", w.Name, source.Name)
		}
		return s.Workspaces.Audit(ctx, who, w, "run-trigger.create", t.ID, "after "+source.Name)
	})
	return t, err
}

func (s *Service) check(ctx context.Context, w, source *workspace.Workspace) error {
	switch {
	case source.Organization != w.Organization:
		return fault.Invalid.Errorf("the workspace %s is in another organization", source.Name)
	case !source.HasRuns() || !w.HasRuns():
		return fault.Invalid.Errorf("both workspaces of a run trigger need the execution mode %s", workspace.ModesWithRuns)
	}
	// Two triggers that are made at once could close a cycle that neither sees, so they take turns.
	if err := auth.HoldOrganization(ctx, s.DB, w.Organization); err != nil {
		return err
	}
	var cycle bool
	err := s.DB.Get(ctx, &cycle, `WITH RECURSIVE later (id) AS (
			SELECT id FROM workspaces WHERE id = $1
			UNION SELECT workspace_id FROM run_triggers JOIN later ON source_id = later.id)
		SELECT EXISTS (SELECT 1 FROM later WHERE id = $2)`, w.ID, source.ID)
	if cycle {
		return fault.Invalid.Errorf("%s cannot run after %s: that would make a cycle", w.Name, source.Name)
	}
	return err
}

// Get returns a trigger to one who may read its workspace.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Trigger, error) {
	t, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err := s.Workspaces.Get(ctx, who, t.WorkspaceID, workspace.Read); err != nil {
		return nil, err
	}
	return t, s.hideName(ctx, who, t.SourceID, &t.SourceName)
}

func (s *Service) load(ctx context.Context, id string) (*Trigger, error) {
	var t Trigger
	return &t, s.DB.Get(ctx, &t, selectTriggers+`t.id = $1`, id)
}

// hideName empties the name of a workspace that the subject may not see.
func (s *Service) hideName(ctx context.Context, who *auth.Subject, workspaceID string, name *string) error {
	_, err := s.Workspaces.Get(ctx, who, workspaceID, workspace.Outputs)
	if fault.NotFound.Is(err) {
		*name = ""
		return nil
	}
	return err
}

// Inbound lists the triggers that start runs in a workspace, which was read with workspace.Read.
func (s *Service) Inbound(ctx context.Context, who *auth.Subject, w *workspace.Workspace, page store.Page) (store.Paged[*Trigger], error) {
	return s.list(ctx, who, `workspace_id = $1`, w, page)
}

// Outbound lists those of which it is the source.
func (s *Service) Outbound(ctx context.Context, who *auth.Subject, w *workspace.Workspace, page store.Page) (store.Paged[*Trigger], error) {
	return s.list(ctx, who, `source_id = $1`, w, page)
}

// list goes by age, since an order by name would tell of the hidden ones.
func (s *Service) list(ctx context.Context, who *auth.Subject, condition string, w *workspace.Workspace, page store.Page) (store.Paged[*Trigger], error) {
	triggers, err := store.List[*Trigger](ctx, s.DB, page, selectTriggers+condition, "t.created_at, t.id", w.ID)
	for _, t := range triggers.Items {
		err = errors.Join(err, s.hideName(ctx, who, t.SourceID, &t.SourceName), s.hideName(ctx, who, t.WorkspaceID, &t.WorkspaceName))
	}
	return triggers, err
}

// Delete needs the admin right on the trigger's workspace.
func (s *Service) Delete(ctx context.Context, who *auth.Subject, id string) error {
	t, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	return s.Workspaces.Hold(ctx, who, t.WorkspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		if err := s.DB.Exec(ctx, `DELETE FROM run_triggers WHERE id = $1`, id); err != nil {
			return err
		}
		return s.Workspaces.Audit(ctx, who, w, "run-trigger.delete", id, "after "+t.SourceName)
	})
}
