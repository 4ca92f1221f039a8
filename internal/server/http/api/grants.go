package api

import (
	"cmp"

	"loam/internal/server/base/fault"
	"loam/internal/server/workspace"
)

func (a *projectHandlers) grantRoutes() []Route {
	return []Route{
		tfe("GET team-workspaces", a.listGrants).filtering("filter[workspace][id]"),
		tfe("POST team-workspaces", a.createGrant),
		tfe("GET team-workspaces/{grant}", found("grant", a.Workspaces.Grant, func(c *call, g *workspace.Grant) error { return c.show(grantResource(*g)) })),
		tfe("PATCH team-workspaces/{grant}", found("grant", a.Workspaces.Grant, a.updateGrant)),
		tfe("DELETE team-workspaces/{grant}", found("grant", a.Workspaces.Grant, func(c *call, g *workspace.Grant) error {
			_, err := a.Workspaces.SetGrant(c, c.who, g.WorkspaceID, g.TeamID, workspace.None)
			return c.done(err)
		})),
	}
}

type grantAttributes struct {
	Access string `json:"access"`
	CustomAccess
}

// CustomAccess is the parts of an access. With the name "custom" they are how HCP Terraform's API can say workspace.Approve.
type CustomAccess struct {
	Runs            string `json:"runs,omitzero"`
	Variables       string `json:"variables,omitzero"`
	StateVersions   string `json:"state-versions,omitzero"`
	SentinelMocks   string `json:"sentinel-mocks,omitzero"`
	Locking         bool   `json:"workspace-locking,omitzero"`
	RunTasks        bool   `json:"run-tasks,omitzero"`
	PolicyOverrides bool   `json:"policy-overrides,omitzero"`
}

// levelAttributes spells out each level, as HCP Terraform does. Its mocks for Sentinel stand for the plan in JSON here.
var levelAttributes = map[workspace.Level]grantAttributes{
	workspace.Read:    {"read", CustomAccess{Runs: "read", Variables: "read", StateVersions: "read", SentinelMocks: "none"}},
	workspace.Plan:    {"plan", CustomAccess{Runs: "plan", Variables: "read", StateVersions: "read", SentinelMocks: "none"}},
	workspace.Approve: {"custom", CustomAccess{Runs: "apply", Variables: "read", StateVersions: "read", SentinelMocks: "none"}},
	workspace.Write:   {"write", CustomAccess{Runs: "apply", Variables: "write", StateVersions: "write", SentinelMocks: "read", Locking: true}},
	workspace.Admin:   {"admin", CustomAccess{Runs: "apply", Variables: "write", StateVersions: "write", SentinelMocks: "read", Locking: true, RunTasks: true}},
}

func (g grantAttributes) level() (workspace.Level, error) {
	if g.CustomAccess == (CustomAccess{}) && g.Access != "custom" {
		return workspace.ParseLevel(g.Access)
	}
	g.SentinelMocks = cmp.Or(g.SentinelMocks, "none")
	for level, attributes := range levelAttributes {
		if g == attributes {
			return level, nil
		}
	}
	return workspace.None, fault.Invalid.Errorf(`the only custom access that this server supports is to approve: "runs" is "apply", "variables" and "state-versions" are "read", and there is nothing else`)
}

func grantResource(g workspace.Grant) resource {
	return resource{
		Type: "team-workspaces", ID: g.ID, Attributes: levelAttributes[g.Level],
		Relationships: relations{"team": one("teams", g.TeamID), "workspace": one("workspaces", g.WorkspaceID)},
	}
}

func (a *projectHandlers) listGrants(c *call) error {
	grants, err := a.Workspaces.Grants(c, c.who, c.query("filter[workspace][id]"))
	if err != nil {
		return err
	}
	return c.showAll(each(grants, grantResource))
}

func (a *projectHandlers) setGrant(c *call, workspaceID, teamID string, given grantAttributes, answer func(resource) error) error {
	level, err := given.level()
	if err != nil {
		return err
	}
	grant, err := a.Workspaces.SetGrant(c, c.who, workspaceID, teamID, level)
	if err != nil {
		return err
	}
	return answer(grantResource(*grant))
}

func (a *projectHandlers) createGrant(c *call) error {
	var given grantAttributes
	in, err := readInto(c, &given, "workspace", "team")
	if err != nil {
		return err
	}
	return a.setGrant(c, in.related("workspace"), in.related("team"), given, c.created)
}

func (a *projectHandlers) updateGrant(c *call, g *workspace.Grant) error {
	var given grantAttributes
	if _, err := readInto(c, &given); err != nil {
		return err
	}
	given = cmp.Or(given, levelAttributes[g.Level])
	return a.setGrant(c, g.WorkspaceID, g.TeamID, given, func(r resource) error { return c.show(r) })
}
