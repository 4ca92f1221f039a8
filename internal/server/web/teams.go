package web

import (
	"strings"

	"loam/internal/server/auth"
	"loam/internal/server/store"
)

func (s *Site) teamRoutes() []Route {
	const team = "/app/{org}/teams/{team}"
	return []Route{
		page("GET /app/{org}/teams", s.inOrganization(s.showTeams)),
		page("POST /app/{org}/teams", s.inOrganization(s.createTeam)),
		page("GET "+team, s.inTeam(func(v *visit, t *auth.Team) error { return s.showTeam(v, t, "") })),
		page("POST "+team, s.inTeam(s.createTeamToken)),
		page("POST /teams/{team}", s.updateTeam),
		page("POST /teams/{team}/delete", s.inTeam(func(v *visit, t *auth.Team) error {
			return v.then(s.Accounts.DeleteTeam(v, v.who, t.ID), organizationPath(v.org)+"/teams")
		})),
		page("POST /teams/{team}/add", func(v *visit) error {
			return v.back(s.Accounts.AddMembers(v, v.who, v.param("team"), strings.TrimSpace(v.field("username"))))
		}),
		page("POST /teams/{team}/remove", func(v *visit) error {
			return v.back(s.Accounts.RemoveMembers(v, v.who, v.param("team"), v.field("username")))
		}),
	}
}

func teamPath(t *auth.Team) string { return organizationPath(t.Organization) + "/teams/" + t.ID }

func (s *Site) inTeam(handle func(*visit, *auth.Team) error) func(*visit) error {
	return func(v *visit) error {
		team, err := s.Accounts.Team(v, v.who, v.param("team"), auth.Belong)
		if err != nil {
			return err
		}
		v.org = team.Organization
		return handle(v, team)
	}
}

func (s *Site) showTeams(v *visit) error {
	teams, err := s.Accounts.Teams(v, v.who, v.org, store.NameFilter{Search: v.query("q")}, v.page())
	if err != nil {
		return err
	}
	var ids []string
	for _, team := range teams.Items {
		ids = append(ids, team.ID)
	}
	seats, err := s.Accounts.SeatsInTeams(v, ids...)
	if err != nil {
		return err
	}
	sizes := map[string]int{}
	for _, seat := range seats {
		sizes[seat.TeamID]++
	}
	return v.show("teams", "Teams", struct {
		listing[auth.Team]
		Sizes map[string]int
		Owner bool
	}{list(v, teams), sizes, v.who.Has(auth.Own, v.org)})
}

func (s *Site) showTeam(v *visit, team *auth.Team, secret string) error {
	members, err := s.Accounts.SeatsInTeams(v, team.ID)
	var tokens *tokenList
	owner := v.who.Has(auth.Own, v.org)
	if err == nil && owner {
		tokens, err = s.listTokens(v, team.ID, secret, teamPath(team))
	}
	if err != nil {
		return err
	}
	return v.show("team", team.Name, struct {
		*auth.Team
		Members         []auth.Seat
		Tokens          *tokenList
		Owner, Editable bool
	}{team, members, tokens, owner, owner && team.Name != auth.Owners})
}

func (s *Site) createTeam(v *visit) error {
	team, err := s.Accounts.CreateTeam(v, v.who, v.org, v.field("name"), auth.Access{})
	if err != nil {
		return err
	}
	return v.then(nil, teamPath(team))
}

func (s *Site) updateTeam(v *visit) error {
	return v.back(failure(s.Accounts.UpdateTeam(v, v.who, v.param("team"), func(name *string, access *auth.Access) error {
		*name, *access = v.field("name"), auth.Access{
			ReadWorkspaces: v.checked("read-workspaces"), ManageWorkspaces: v.checked("manage-workspaces"),
			ManagePolicies: v.checked("manage-policies"), OverridePolicies: v.checked("override-policies"),
		}
		return nil
	})))
}

func (s *Site) createTeamToken(v *visit, team *auth.Team) error {
	secret, err := s.createToken(v, team.ID)
	if err != nil {
		return err
	}
	return s.showTeam(v, team, secret)
}
