package auth

import (
	"context"
	"fmt"
	"regexp"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// Owners is the team that every organization has, and that may do everything in it.
const Owners = "owners"

// Team is a group of users within one organization, to which rights are given.
type Team struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	Name         string `db:"name"`
	// SSOGroup is empty, or the identity provider's group that the team follows. Groups.Map changes it.
	SSOGroup string `db:"sso_group"`
	Access
}

// Access is what a team may do throughout its organization.
type Access struct {
	// Secret hides the team from all but its members and the owners. MemberTokens lets its members manage its tokens.
	Secret       bool `db:"secret" json:"-"`
	MemberTokens bool `db:"member_tokens" json:"-"`
	// OwnProjectsOnly hides from it the projects in which it has no right.
	OwnProjectsOnly bool `db:"own_projects_only" json:"-"`
	// ManageProjects needs ManageWorkspaces.
	ManageProjects bool `db:"manage_projects" json:"manage-projects"`
	ManageTasks    bool `db:"manage_tasks" json:"manage-run-tasks"`

	ReadWorkspaces    bool `db:"read_workspaces" json:"read-workspaces"`
	ManageWorkspaces  bool `db:"manage_workspaces" json:"manage-workspaces"`
	ManagePolicies    bool `db:"manage_policies" json:"manage-policies"`
	OverridePolicies  bool `db:"override_policies" json:"manage-policy-overrides"`
	ManageAgentPools  bool `db:"manage_agent_pools" json:"manage-agent-pools"`
	ManageConnections bool `db:"manage_connections" json:"manage-vcs-settings"`
	ManageModules     bool `db:"manage_modules" json:"manage-modules"`
}

// Version is what changing or deleting the team depends on.
func (t *Team) Version() store.Version { return store.VersionOf(t.Name, t.Access) }

func (t *Team) auditText() string {
	return fmt.Sprintf("%s, reads workspaces: %t, manages them: %t, manages policies: %t, overrides them: %t, manages connections: %t, manages agent pools: %t, "+
		"manages modules: %t, manages projects: %t, sees them all: %t, manages run tasks: %t, is secret: %t, members manage its tokens: %t",
		t.Name, t.ReadWorkspaces, t.ManageWorkspaces, t.ManagePolicies, t.OverridePolicies, t.ManageConnections, t.ManageAgentPools,
		t.ManageModules, t.ManageProjects, !t.OwnProjectsOnly, t.ManageTasks, t.Secret, t.MemberTokens)
}

// A name has no comma, which parts those of a search.
var teamName = regexp.MustCompile(`^[A-Za-z0-9_-]([A-Za-z0-9 _.-]{0,253}[A-Za-z0-9_.-])?$`)

func checkTeam(name string, access Access) error {
	switch {
	case !teamName.MatchString(name):
		return fault.Invalid.Errorf("the name of a team has 1 to 255 letters, digits, inner spaces, hyphens, underscores and dots, and does not begin with a dot")
	case access.ManageProjects && !access.ManageWorkspaces:
		return fault.Invalid.Errorf("a team that manages projects (manage-projects) must manage workspaces too (manage-workspaces)")
	}
	return nil
}

// CreateTeam makes a team with no members.
func (s *Service) CreateTeam(ctx context.Context, who *Subject, organization, name string, access Access) (*Team, error) {
	if _, err := s.Organization(ctx, who, organization, Own); err != nil {
		return nil, err
	}
	if err := checkTeam(name, access); err != nil {
		return nil, err
	}
	team := &Team{ID: store.NewID("team"), Organization: organization, Name: name, Access: access}
	return team, audit.Do(ctx, s.DB, who.Actor, organization, "team.create", team.ID, team.auditText(), func(ctx context.Context) error {
		if err := ClaimName(ctx, s.DB, "teams", organization, team.ID, name); err != nil {
			return err
		}
		return s.DB.Insert(ctx, "teams", team)
	})
}

// Team returns one in whose organization the subject has a power.
func (s *Service) Team(ctx context.Context, who *Subject, id string, power Power) (*Team, error) {
	var team Team
	if err := s.DB.Get(ctx, &team, `SELECT * FROM teams WHERE id = $1`, id); err != nil {
		return nil, err
	} else if !who.Sees(team) {
		return nil, store.ErrNotFound
	}
	return &team, who.Need(power, team.Organization)
}

// Teams lists those of an organization that pass a filter.
func (s *Service) Teams(ctx context.Context, who *Subject, organization string, filter store.NameFilter, page store.Page) (none store.Paged[Team], _ error) {
	if _, err := s.Organization(ctx, who, organization, Belong); err != nil {
		return none, err
	}
	args := store.Args{organization}
	query := `SELECT * FROM teams WHERE organization = $1 AND ` + filter.On("name", &args) + ` AND ` + visibleTeams(who, organization, &args)
	return store.List[Team](ctx, s.DB, page, query, "name", args...)
}

// UpdateTeam lets edit change a team's name and access.
func (s *Service) UpdateTeam(ctx context.Context, who *Subject, id string, edit func(name *string, access *Access) error) (*Team, error) {
	var team Team
	return &team, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.holdTeam(ctx, who, id, &team); err != nil {
			return err
		}
		before := team
		if err := edit(&team.Name, &team.Access); err != nil || team == before {
			return err
		}
		if err := checkTeam(team.Name, team.Access); err != nil {
			return err
		}
		if team.Name != before.Name {
			if err := ClaimName(ctx, s.DB, "teams", team.Organization, id, team.Name); err != nil {
				return err
			}
		}
		if err := s.DB.Update(ctx, "teams", id, team); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, team.Organization, "team.update", id, team.auditText())
	})
}

// DeleteTeam removes a team with its tokens and rights.
func (s *Service) DeleteTeam(ctx context.Context, who *Subject, id string) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		var team Team
		if err := s.holdTeam(ctx, who, id, &team); err != nil {
			return err
		}
		if err := s.RevokeAll(ctx, id); err != nil {
			return err
		}
		if err := s.DB.Exec(ctx, `DELETE FROM teams WHERE id = $1`, id); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, team.Organization, "team.delete", id, team.Name)
	})
}

func (s *Service) holdTeam(ctx context.Context, who *Subject, id string, team *Team) error {
	if err := s.DB.Hold(ctx, team, `SELECT * FROM teams WHERE id = $1`, id); err != nil {
		return err
	}
	if err := who.Need(Own, team.Organization); err != nil {
		return err
	}
	if team.Name == Owners {
		return fault.Invalid.Errorf("the team of owners cannot be changed or deleted")
	}
	return team.Version().Check(ctx, "the team has been changed")
}
