package workspace

import (
	"context"
	"slices"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// ProjectAccess is what a team may do in a project.
type ProjectAccess struct {
	// Name is that of one of the NamedAccess, or CustomAccess.
	Name string `db:"name"`
	// Level is that on each of the project's workspaces. With Admin, the team can create workspaces there too.
	Level Level `db:"level"`
	// Moves lets it move workspaces in from, and out to, other projects in which it may do so.
	Moves bool `db:"moves"`
	// Settings is "read", "update" or "delete", and is about the project itself.
	Settings string `db:"settings"`
	// Teams is "none", "read" or "manage", and is about the project's grants.
	Teams string `db:"teams"`
}

// CustomAccess is the name of a ProjectAccess whose parts were chosen one by one.
const CustomAccess = "custom"

// NamedAccess lists HCP Terraform's levels of access to a project.
var NamedAccess = []ProjectAccess{
	{"read", Read, false, "read", "none"},
	{"write", Write, false, "read", "none"},
	{"maintain", Admin, false, "read", "none"},
	{"admin", Admin, true, "delete", "manage"},
}

// Version is what changing a team's access depends on, if it has this.
func (a ProjectAccess) Version() store.Version { return store.VersionOf(a) }

func (a ProjectAccess) String() string {
	if a.Name != CustomAccess {
		return a.Name
	}
	text := "custom (workspaces: " + a.Level.String()
	if a.Moves {
		text += " and move"
	}
	return text + ", settings: " + a.Settings + ", teams: " + a.Teams + ")"
}

func (a ProjectAccess) check() error {
	switch {
	case !slices.Contains([]string{"read", "update", "delete"}, a.Settings):
		return fault.Invalid.Errorf(`"settings" is read, update or delete; %q is not supported`, a.Settings)
	case !slices.Contains([]string{"none", "read", "manage"}, a.Teams):
		return fault.Invalid.Errorf(`"teams" is none, read or manage; %q is not supported`, a.Teams)
	case a.Moves && a.Level < Admin:
		return fault.Invalid.Errorf(`this server does not support "move" apart from "create", "delete" and "run-tasks"`)
	}
	return nil
}

// ProjectRight is something that a ProjectAccess may allow.
type ProjectRight struct {
	action string
	// condition is on a row of project_grants.
	condition string
	// everywhere gives it in all projects of an organization.
	everywhere auth.Power
}

// The rights in a project.
var (
	CreateWorkspaces = ProjectRight{"create workspaces in", "level = " + Admin.number(), auth.ManageWorkspaces}
	MoveWorkspaces   = ProjectRight{"move a workspace between another project and", "moves", auth.ManageWorkspaces}
	UpdateProject    = ProjectRight{"change", "settings <> 'read'", auth.ManageProjects}
	DeleteProject    = ProjectRight{"delete", "settings = 'delete'", auth.ManageProjects}
	SeeGrants        = ProjectRight{"see the teams of", "teams <> 'none'", auth.ManageProjects}
	ManageGrants     = ProjectRight{"manage the teams of", "teams = 'manage'", auth.ManageProjects}
)

// ProjectGrant gives a team access to one project.
type ProjectGrant struct {
	ID        string `db:"id"`
	ProjectID string `db:"project_id"`
	TeamID    string `db:"team_id"`
	ProjectAccess
}

// ProjectGrants keeps the rights of teams on projects.
type ProjectGrants struct{ Workspaces *Service }

// Projects lists those of an organization in which the subject has a right, by name.
func (s ProjectGrants) Projects(ctx context.Context, who *auth.Subject, organization string, right ProjectRight) (projects []Project, err error) {
	args := store.Args{organization}
	query := `SELECT * FROM projects WHERE organization = $1 AND ` + right.heldBy(who, organization, &args) + ` ORDER BY name`
	err = s.Workspaces.DB.Select(ctx, &projects, query, args...)
	return projects, err
}

// heldBy returns the condition that the subject has the right in a row of projects.
func (r ProjectRight) heldBy(who *auth.Subject, organization string, args *store.Args) string {
	if who.Has(r.everywhere, organization) {
		return "TRUE"
	}
	return `id IN (SELECT project_id FROM project_grants WHERE ` + r.condition + ` AND team_id IN ` + args.List(who.TeamIDs()) + `)`
}

// Need returns a project in which the subject has a right.
func (s ProjectGrants) Need(ctx context.Context, who *auth.Subject, projectID string, right ProjectRight) (*Project, error) {
	p, err := s.Workspaces.Project(ctx, who, projectID, auth.Belong)
	if err != nil {
		return nil, err
	}
	var held bool
	args := store.Args{projectID}
	query := `SELECT EXISTS (SELECT 1 FROM projects WHERE id = $1 AND ` + right.heldBy(who, p.Organization, &args) + `)`
	if err = s.Workspaces.DB.Get(ctx, &held, query, args...); err == nil && !held {
		err = fault.Forbidden.Errorf("%s may not %s the project %s", who.Name, right.action, p.Name)
	}
	return p, err
}

// needToPlace checks a workspace's project, and that the subject may create it there, or move it there from another.
// Either hands the workspace that project's variable sets.
func (s ProjectGrants) needToPlace(ctx context.Context, who *auth.Subject, w *Workspace, fromID string) error {
	err := s.Workspaces.assignProject(ctx, w)
	switch {
	case err != nil || w.ProjectID == fromID:
	case fromID == "":
		_, err = s.Need(ctx, who, w.ProjectID, CreateWorkspaces)
	default:
		if _, err = s.Need(ctx, who, fromID, MoveWorkspaces); err == nil {
			_, err = s.Need(ctx, who, w.ProjectID, MoveWorkspaces)
		}
	}
	return err
}

// List gives the grants on a project, by the names of their teams.
func (s ProjectGrants) List(ctx context.Context, who *auth.Subject, projectID string) (grants []ProjectGrant, err error) {
	if _, err := s.Need(ctx, who, projectID, SeeGrants); err != nil {
		return nil, err
	}
	err = s.Workspaces.DB.Select(ctx, &grants, `SELECT g.* FROM project_grants g JOIN teams t ON t.id = g.team_id WHERE project_id = $1 ORDER BY t.name`, projectID)
	return grants, err
}

// TeamProject is a project to which a team has access.
type TeamProject struct {
	ProjectGrant
	Project string `db:"project"`
}

// OfTeam lists a team's grants by project. A subject outside the team gets only those of the projects whose teams it may see.
func (s ProjectGrants) OfTeam(ctx context.Context, who *auth.Subject, team *auth.Team) (grants []TeamProject, err error) {
	args := store.Args{team.ID}
	query := `SELECT g.*, p.name AS project FROM project_grants g JOIN projects p ON p.id = g.project_id WHERE g.team_id = $1`
	if !slices.Contains(who.TeamIDs(), team.ID) {
		query += ` AND p.id IN (SELECT id FROM projects WHERE ` + SeeGrants.heldBy(who, team.Organization, &args) + `)`
	}
	err = s.Workspaces.DB.Select(ctx, &grants, query+` ORDER BY p.name`, args...)
	return grants, err
}

// Get returns a grant on a project in which the subject has a right.
func (s ProjectGrants) Get(ctx context.Context, who *auth.Subject, id string, right ProjectRight) (*ProjectGrant, error) {
	var grant ProjectGrant
	if err := s.Workspaces.DB.Get(ctx, &grant, `SELECT * FROM project_grants WHERE id = $1`, id); err != nil {
		return nil, err
	}
	_, err := s.Need(ctx, who, grant.ProjectID, right)
	return &grant, err
}

// Change lets edit change a team's access to a project. The zero ProjectAccess is none.
func (s ProjectGrants) Change(ctx context.Context, who *auth.Subject, projectID, teamID string, edit func(*ProjectAccess) error) (*ProjectGrant, error) {
	db, grant := s.Workspaces.DB, &ProjectGrant{ID: store.NewID("tprj"), ProjectID: projectID, TeamID: teamID}
	return grant, db.Tx(ctx, func(ctx context.Context) error {
		if err := db.Hold(ctx, new(string), `SELECT id FROM projects WHERE id = $1`, projectID); err != nil {
			return err
		}
		p, err := s.Need(ctx, who, projectID, ManageGrants)
		if err != nil {
			return err
		}
		var team string
		if err := db.Get(ctx, &team, `SELECT name FROM teams WHERE id = $1 AND organization = $2`, teamID, p.Organization); fault.NotFound.Is(err) {
			return fault.Invalid.Errorf("the organization %s has no team %q", p.Organization, teamID)
		} else if err != nil {
			return err
		}
		if err := db.Get(ctx, grant, `SELECT * FROM project_grants WHERE project_id = $1 AND team_id = $2`, projectID, teamID); fault.NotFound.Ignore(err) != nil {
			return err
		}
		before := grant.ProjectAccess
		if err := before.Version().Check(ctx, "the team's access has been changed"); err != nil {
			return err
		}
		if err := edit(&grant.ProjectAccess); err != nil || grant.ProjectAccess == before {
			return err
		}
		return s.store(ctx, who, p, team, grant)
	})
}

func (s ProjectGrants) store(ctx context.Context, who *auth.Subject, p *Project, team string, grant *ProjectGrant) error {
	db, access := s.Workspaces.DB, None.String()
	if err := db.Exec(ctx, `DELETE FROM project_grants WHERE id = $1`, grant.ID); err != nil {
		return err
	}
	if grant.ProjectAccess != (ProjectAccess{}) {
		access = grant.String()
		if err := grant.check(); err != nil {
			return err
		}
		if err := db.Insert(ctx, "project_grants", grant); err != nil {
			return err
		}
	}
	return audit.Record(ctx, db, who.Actor, p.Organization, "project.grant", p.ID, p.Name+": "+access+" for "+team)
}
