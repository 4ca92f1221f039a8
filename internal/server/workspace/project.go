package workspace

import (
	"context"

	"loam/internal/server/fault"
	"loam/internal/server/store"
)

// DefaultProject holds the workspaces that name no other.
const DefaultProject = "Default Project"

// Project is a folder of workspaces.
type Project struct {
	ID           string `db:"id" json:"-"`
	Organization string `db:"organization" json:"-"`
	Name         string `db:"name" json:"name"`
	Description  string `db:"description" json:"description"`
}

// place checks a workspace's project, or gives it the default one.
func (s *Service) place(ctx context.Context, w *Workspace) (err error) {
	if w.ProjectID == "" {
		w.ProjectID, err = s.defaultProject(ctx, w.Organization)
		return err
	}
	err = s.DB.Get(ctx, &w.ProjectID, `SELECT id FROM projects WHERE id = $1 AND organization = $2`, w.ProjectID, w.Organization)
	if fault.NotFound.Is(err) {
		return fault.Invalid.Errorf("the organization %s has no project %s", w.Organization, w.ProjectID)
	}
	return err
}

// defaultProject is made when it is first needed.
func (s *Service) defaultProject(ctx context.Context, organization string) (id string, err error) {
	if err := s.DB.Exec(ctx, `INSERT INTO projects (id, organization, name, description)
		SELECT $1, name, $2, '' FROM organizations WHERE name = $3 ON CONFLICT DO NOTHING`, store.NewID("prj"), DefaultProject, organization); err != nil {
		return "", err
	}
	err = s.DB.Get(ctx, &id, `SELECT id FROM projects WHERE organization = $1 AND name = $2`, organization, DefaultProject)
	return id, err
}
