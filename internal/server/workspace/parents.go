package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// Parents keeps what organizations and projects choose for the workspaces in them.
type Parents struct{ Workspaces *Service }

// OrganizationSettings holds for all workspaces of an organization.
type OrganizationSettings struct {
	// Execution is the default.
	Execution
	// AdminsForceDelete lets a workspace's administrators delete it while it manages resources. Owners always may.
	AdminsForceDelete bool `db:"admins_force_delete"`
}

// Version is what changing them depends on.
func (s OrganizationSettings) Version() store.Version { return store.VersionOf(s) }

// OrganizationSettings returns those of an organization.
func (p Parents) OrganizationSettings(ctx context.Context, name string) (settings OrganizationSettings, err error) {
	err = p.Workspaces.DB.Get(ctx, &settings, `SELECT execution_mode, agent_pool_id, admins_force_delete FROM organization_settings WHERE organization = $1`, name)
	if fault.NotFound.Is(err) {
		return OrganizationSettings{Execution{Mode: Remote}, true}, nil
	}
	return settings, err
}

// DefaultProjectID names the project of the workspaces that name no other.
func (p Parents) DefaultProjectID(ctx context.Context, organization string) (string, error) {
	return p.Workspaces.defaultProject(ctx, organization)
}

// UpdateOrganization lets edit change an organization's settings, and its workspaces with them.
func (p Parents) UpdateOrganization(ctx context.Context, who *auth.Subject, name string, edit func(*OrganizationSettings) error) error {
	db := p.Workspaces.DB
	if err := who.Need(auth.Own, name); err != nil {
		return err
	}
	return db.Tx(ctx, func(ctx context.Context) error {
		if err := auth.HoldOrganization(ctx, db, name); err != nil {
			return err
		}
		before, err := p.OrganizationSettings(ctx, name)
		if err := cmp.Or(err, before.Version().Check(ctx, "the defaults have been changed")); err != nil {
			return err
		}
		to := before
		if err := edit(&to); err != nil || to == before {
			return err
		}
		if err := p.checkDefault(ctx, name, to.Execution); err != nil {
			return err
		}
		if err := db.Exec(ctx, `INSERT INTO organization_settings (organization, execution_mode, agent_pool_id, admins_force_delete) VALUES ($1, $2, $3, $4)
			ON CONFLICT (organization) DO UPDATE SET execution_mode = $2, agent_pool_id = $3, admins_force_delete = $4`,
			name, to.Mode, to.AgentPoolID, to.AdminsForceDelete); err != nil {
			return err
		}
		detail := fmt.Sprintf("%s, admins delete by force: %t", to.auditText(), to.AdminsForceDelete)
		if err := audit.Record(ctx, db, who.Actor, name, "organization.settings", name, detail); err != nil || to.Execution == before.Execution {
			return err
		}
		return p.spreadExecution(ctx, who, `organization = $1 AND project_id NOT IN (SELECT project_id FROM project_executions)`, name)
	})
}

func (e Execution) auditText() string {
	if e.Mode == Inherit {
		return "default execution: the organization's"
	}
	return strings.TrimSpace("default execution: " + e.Mode + " " + e.AgentPoolID)
}

// ProjectSettings holds for all workspaces of a project.
type ProjectSettings struct {
	// Execution is the default. It is the organization's if InheritsExecution is set.
	Execution
	InheritsExecution bool
	// Tags are inherited by each workspace that has none of the same key.
	Tags Tags
}

// SetExecution chooses a default for this project alone, unless its mode is Inherit.
func (s *ProjectSettings) SetExecution(e Execution) {
	s.Execution, s.InheritsExecution = e, e.Mode == Inherit
}

func (s ProjectSettings) ownExecution() Execution {
	if s.InheritsExecution {
		return Execution{Mode: Inherit}
	}
	return s.Execution
}

// ProjectSettings returns those of a project.
func (p Parents) ProjectSettings(ctx context.Context, project *Project) (settings ProjectSettings, err error) {
	if settings.Execution, settings.InheritsExecution, err = p.projectExecution(ctx, project.Organization, project.ID); err != nil {
		return settings, err
	}
	settings.Tags, err = p.ProjectTags(ctx, project.ID)
	return settings, err
}

// ProjectTags returns those of a project.
func (p Parents) ProjectTags(ctx context.Context, projectID string) (Tags, error) {
	var rows []tagRow
	err := p.Workspaces.DB.Select(ctx, &rows, `SELECT key, value FROM project_tags WHERE project_id = $1`, projectID)
	tags := Tags{}
	for _, row := range rows {
		tags[row.Key] = row.Value
	}
	return tags, err
}

// TagsOf returns a workspace's own tags, and those that it inherits from its project.
func (p Parents) TagsOf(ctx context.Context, workspaceID, projectID string) (own, inherited Tags, err error) {
	w := &Workspace{ID: workspaceID}
	inherited, err = p.ProjectTags(ctx, projectID)
	err = cmp.Or(err, p.Workspaces.LoadTags(ctx, w))
	for key := range w.Tags {
		delete(inherited, key)
	}
	return w.Tags, inherited, err
}

// UpdateProject lets edit change a project's settings, and its workspaces with them. It needs the right that renaming the project does.
func (p Parents) UpdateProject(ctx context.Context, who *auth.Subject, id string, edit func(*ProjectSettings) error) error {
	return p.Workspaces.DB.Tx(ctx, func(ctx context.Context) error {
		project, err := p.Workspaces.UpdateProject(ctx, who, id, func(*Project) error { return nil })
		if err != nil {
			return err
		}
		before, err := p.ProjectSettings(ctx, project)
		if err != nil {
			return err
		}
		to := before
		to.Tags = maps.Clone(before.Tags)
		if err := edit(&to); err != nil {
			return err
		}
		if !maps.Equal(to.Tags, before.Tags) {
			if err := p.saveProjectTags(ctx, who, project, to.Tags); err != nil {
				return err
			}
		}
		if to.ownExecution() == before.ownExecution() {
			return nil
		}
		return p.saveProjectExecution(ctx, who, project, to.ownExecution())
	})
}

func (p Parents) saveProjectTags(ctx context.Context, who *auth.Subject, project *Project, tags Tags) error {
	db, detail := p.Workspaces.DB, project.Name+": "+strings.Join(tags.Keys(), ", ")
	return audit.Do(ctx, db, who.Actor, project.Organization, "project.tag", project.ID, detail, func(ctx context.Context) error {
		return tags.save(ctx, db, "project", project.ID)
	})
}

func (p Parents) saveProjectExecution(ctx context.Context, who *auth.Subject, project *Project, e Execution) error {
	db := p.Workspaces.DB
	if err := auth.HoldOrganization(ctx, db, project.Organization); err != nil {
		return err
	}
	if err := db.Exec(ctx, `DELETE FROM project_executions WHERE project_id = $1`, project.ID); err != nil {
		return err
	}
	if e.Mode != Inherit {
		if err := p.checkDefault(ctx, project.Organization, e); err != nil {
			return err
		}
		if err := db.Exec(ctx, `INSERT INTO project_executions (project_id, execution_mode, agent_pool_id) VALUES ($1, $2, $3)`, project.ID, e.Mode, e.AgentPoolID); err != nil {
			return err
		}
	}
	if err := audit.Record(ctx, db, who.Actor, project.Organization, "project.settings", project.ID, project.Name+": "+e.auditText()); err != nil {
		return err
	}
	return p.spreadExecution(ctx, who, `project_id = $1`, project.ID)
}
