package agentpool

import (
	"cmp"
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/workspace"
)

// Scope says which workspaces may use a pool. An exclusion overrides the rest.
type Scope struct {
	AllowedWorkspaces, AllowedProjects, ExcludedWorkspaces []Target
}

// Target is a workspace or a project. To put one in a Scope, give its ID or else its name.
type Target struct {
	ID   string `db:"id"`
	Name string `db:"name"`
}

// Names lists those of some targets.
func Names(targets []Target) (names []string) {
	for _, t := range targets {
		names = append(names, t.Name)
	}
	return names
}

// list is one of those in a Scope. Its table relates pools to the rows of the table of a kind.
type list struct {
	title, table, kind string
	of                 func(*Scope) *[]Target
}

var lists = []list{
	{"allowed workspaces", "agent_pool_workspaces", "workspace", func(s *Scope) *[]Target { return &s.AllowedWorkspaces }},
	{"allowed projects", "agent_pool_projects", "project", func(s *Scope) *[]Target { return &s.AllowedProjects }},
	{"excluded workspaces", "agent_pool_exclusions", "workspace", func(s *Scope) *[]Target { return &s.ExcludedWorkspaces }},
}

// allows is the condition that the pool p may be used by a workspace in a project. Both IDs are SQL.
func allows(workspaceID, projectID string) string {
	in := func(table, id string) string {
		return `EXISTS (SELECT 1 FROM ` + table + ` WHERE pool_id = p.id AND target_id = ` + id + `)`
	}
	return `((p.organization_scoped OR ` + in("agent_pool_workspaces", workspaceID) + ` OR ` + in("agent_pool_projects", projectID) + `)
		AND NOT ` + in("agent_pool_exclusions", workspaceID) + `)`
}

func (s *Service) loadScope(ctx context.Context, p *Pool) error {
	p.Scope = Scope{}
	for _, l := range lists {
		query := `SELECT id, name FROM ` + l.kind + `s JOIN ` + l.table + ` ON target_id = id WHERE pool_id = $1 ORDER BY name`
		if err := s.DB.Select(ctx, l.of(&p.Scope), query, p.ID); err != nil {
			return err
		}
	}
	return nil
}

// saveScope stores that of a held pool, and reads it back with every ID and name.
func (s *Service) saveScope(ctx context.Context, p *Pool) error {
	for _, l := range lists {
		if err := s.saveList(ctx, p, l); err != nil {
			return err
		}
	}
	var shutOut []Target
	if err := s.DB.Select(ctx, &shutOut, `SELECT w.id, w.name FROM workspaces w JOIN agent_pools p ON p.id = w.agent_pool_id
		WHERE p.id = $1 AND NOT `+allows("w.id", "w.project_id")+` ORDER BY w.name`, p.ID); err != nil {
		return err
	} else if len(shutOut) > 0 {
		return errStillUsed(p, shutOut)
	}
	return s.loadScope(ctx, p)
}

func (s *Service) saveList(ctx context.Context, p *Pool, l list) error {
	if err := s.DB.Exec(ctx, `DELETE FROM `+l.table+` WHERE pool_id = $1`, p.ID); err != nil {
		return err
	}
	for _, t := range *l.of(&p.Scope) {
		column, value := "id", cmp.Or(t.ID, t.Name)
		if t.ID == "" {
			column = "name"
		}
		err := s.DB.Get(ctx, &t.ID, `SELECT id FROM `+l.kind+`s WHERE organization = $1 AND `+column+` = $2`, p.Organization, value)
		if fault.NotFound.Is(err) {
			return fault.Invalid.Errorf("the organization %s has no %s %q", p.Organization, l.kind, value)
		} else if err != nil {
			return err
		}
		if err := s.DB.Exec(ctx, `INSERT INTO `+l.table+` (pool_id, target_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, p.ID, t.ID); err != nil {
			return err
		}
	}
	return nil
}

// HoldName implements workspace.AgentPools.
func (s *Service) HoldName(ctx context.Context, organization, id string) (name string, err error) {
	err = s.DB.Hold(ctx, &name, `SELECT name FROM agent_pools WHERE id = $1 AND organization = $2`, id, organization)
	if fault.NotFound.Is(err) {
		err = fault.Invalid.Errorf("the organization %s has no agent pool %q", organization, id)
	}
	return name, err
}

// Admit implements workspace.AgentPools.
func (s *Service) Admit(ctx context.Context, w *workspace.Workspace) error {
	name, err := s.HoldName(ctx, w.Organization, w.AgentPoolID)
	if err != nil {
		return err
	}
	var allowed bool
	if err := s.DB.Get(ctx, &allowed, `SELECT `+allows("$2", "$3")+` FROM agent_pools p WHERE id = $1`, w.AgentPoolID, w.ID, w.ProjectID); err != nil || allowed {
		return err
	}
	return fault.Invalid.Errorf("the agent pool %s does not allow the workspace %s; whoever manages agent pools can change that", name, w.Name)
}

// Choices lists the pools that a workspace may use, by their IDs and names.
func (s *Service) Choices(ctx context.Context, w *workspace.Workspace) (pools []Target, err error) {
	err = s.DB.Select(ctx, &pools, `SELECT id, name FROM agent_pools p WHERE organization = $1 AND `+allows("$2", "$3")+` ORDER BY name`,
		w.Organization, w.ID, w.ProjectID)
	return pools, err
}

// All is Choices for the default of an organization or a project, which may be any of its pools.
func (s *Service) All(ctx context.Context, organization string) (pools []Target, err error) {
	err = s.DB.Select(ctx, &pools, `SELECT id, name FROM agent_pools WHERE organization = $1 ORDER BY name`, organization)
	return pools, err
}
