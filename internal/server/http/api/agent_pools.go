package api

import (
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/workspace/agentpool"
)

const lastPingFilter = "filter[last-ping-since]"

type agentPoolHandlers struct{ Pools *agentpool.Service }

func (a *agentPoolHandlers) agentPoolRoutes() []Route {
	return []Route{
		tfe("GET organizations/{org}/agent-pools", a.listPools).including("workspaces").
			filtering("filter[allowed_workspaces][name]", "filter[allowed_projects][name]", "sort"),
		tfe("POST organizations/{org}/agent-pools", a.createPool),
		tfe("GET agent-pools/{pool}", found("pool", a.Pools.Get, func(c *call, p *agentpool.Pool) error { return c.show(poolResource(p)) })).including("workspaces"),
		tfe("PATCH agent-pools/{pool}", found("pool", a.Pools.Managed, a.updatePool)),
		tfe("DELETE agent-pools/{pool}", func(c *call) error { return c.done(a.Pools.Delete(c, c.who, c.param("pool"))) }),

		tfe("GET agent-pools/{pool}/authentication-tokens", a.listAgentTokens),
		tfe("POST agent-pools/{pool}/authentication-tokens", found("pool", a.Pools.Managed, a.createAgentToken)),

		tfe("GET agent-pools/{pool}/agents", a.listAgents).filtering(lastPingFilter),
		tfe("GET agents/{agent}", a.showAgent),
		tfe("DELETE agents/{agent}", func(c *call) error { return c.done(a.Pools.Forget(c, c.who, c.param("agent"))) }),
	}
}

func poolResource(p *agentpool.Pool) resource {
	targets := func(kind string, list []agentpool.Target) relation {
		return many(kind, each(list, func(t agentpool.Target) string { return t.ID })...)
	}
	return resource{
		Type: "agent-pools", ID: p.ID,
		Attributes: struct {
			agentpool.Settings
			AgentCount int        `json:"agent-count"`
			CreatedAt  store.Time `json:"created-at"`
		}{p.Settings, p.AgentCount, p.CreatedAt},
		Relationships: relations{
			"organization":        one("organizations", p.Organization),
			"workspaces":          targets("workspaces", p.Workspaces),
			"allowed-workspaces":  targets("workspaces", p.AllowedWorkspaces),
			"allowed-projects":    targets("projects", p.AllowedProjects),
			"excluded-workspaces": targets("workspaces", p.ExcludedWorkspaces),
		},
	}
}

// readPool returns what changes a pool's settings to those of the request. A list that the request has replaces the pool's.
func readPool(c *call) (edit func(*agentpool.Settings) error, _ error) {
	in, err := c.read(maxDocument, "allowed-workspaces", "allowed-projects", "excluded-workspaces")
	return func(to *agentpool.Settings) error {
		for name, list := range map[string]*[]agentpool.Target{
			"allowed-workspaces": &to.AllowedWorkspaces, "allowed-projects": &to.AllowedProjects, "excluded-workspaces": &to.ExcludedWorkspaces,
		} {
			if given, has := in.Relationships[name]; has {
				*list = each(given.Data, func(target incoming) agentpool.Target { return agentpool.Target{ID: target.ID} })
			}
		}
		return decode(in, to)
	}, err
}

func (a *agentPoolHandlers) listPools(c *call) error {
	page, err := a.Pools.List(c, c.who, c.param("org"), agentpool.Filter{
		Search: c.query("q"), Workspace: c.query("filter[allowed_workspaces][name]"), Project: c.query("filter[allowed_projects][name]"), Sort: c.query("sort"),
	}, c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, poolResource)
}

func (a *agentPoolHandlers) createPool(c *call) error {
	edit, err := readPool(c)
	if err != nil {
		return err
	}
	settings := agentpool.Settings{OrganizationScoped: true}
	if err := edit(&settings); err != nil {
		return err
	}
	p, err := a.Pools.Create(c, c.who, c.param("org"), settings)
	if err != nil {
		return err
	}
	return c.created(poolResource(p))
}

func (a *agentPoolHandlers) updatePool(c *call, p *agentpool.Pool) error {
	edit, err := readPool(c)
	if err != nil {
		return err
	}
	if p, err = a.Pools.Update(c, c.who, p.ID, edit); err != nil {
		return err
	}
	return c.show(poolResource(p))
}

func agentTokenResource(t *agentpool.Token, secret string) resource {
	return resource{
		Type: "authentication-tokens", ID: t.ID,
		Attributes: struct {
			Description    string     `json:"description"`
			CreatedAt      store.Time `json:"created-at"`
			LastUsedAt     store.Time `json:"last-used-at"`
			LastCharacters string     `json:"last-characters"`
			Secret         string     `json:"token,omitzero"`
		}{t.Description, t.CreatedAt, t.LastUsedAt, t.LastCharacters, secret},
		Relationships: relations{"created-by": actorRelation(t.Actor), "agent-pool": one("agent-pools", t.PoolID)},
	}
}

func (a *agentPoolHandlers) listAgentTokens(c *call) error {
	page, err := a.Pools.Tokens(c, c.who, c.param("pool"), c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, func(t *agentpool.Token) resource { return agentTokenResource(t, "") })
}

func (a *agentPoolHandlers) createAgentToken(c *call, p *agentpool.Pool) error {
	var given struct {
		Description string `json:"description"`
	}
	if _, err := readInto(c, &given); err != nil {
		return err
	}
	t, secret, err := a.Pools.CreateToken(c, c.who, p.ID, given.Description)
	if err != nil {
		return err
	}
	return c.created(agentTokenResource(t, secret))
}

// orAgentToken is for the routes that an agent's token shares with all others.
func orAgentToken(ofAccount, ofAgent func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := ofAccount(c); !fault.NotFound.Is(err) {
			return err
		}
		return ofAgent(c)
	}
}

func showAgentToken(c *call) error {
	t, _, err := c.api.AgentPools.Token(c, c.who, c.param("token"))
	if err != nil {
		return err
	}
	return c.show(agentTokenResource(t, ""))
}

func revokeAgentToken(c *call) error {
	return c.done(c.api.AgentPools.Revoke(c, c.who, c.param("token")))
}

func agentResource(agent agentpool.Listed) resource {
	return resource{
		Type: "agents", ID: agent.ID, Relationships: relations{"agent-pool": one("agent-pools", agent.PoolID)},
		Attributes: struct {
			Name       string           `json:"name"`
			Status     agentpool.Status `json:"status"`
			Address    string           `json:"ip-address"`
			Version    string           `json:"version"`
			LastPingAt store.Time       `json:"last-ping-at"`
		}{agent.Name, agent.Status(), agent.Address, agent.Version, agent.LastPingAt},
	}
}

func (a *agentPoolHandlers) listAgents(c *call) error {
	since, err := c.timeQuery(lastPingFilter)
	if err != nil {
		return err
	}
	page, err := a.Pools.Agents(c, c.who, c.param("pool"), since, c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, agentResource)
}

func (a *agentPoolHandlers) showAgent(c *call) error {
	agent, _, err := a.Pools.Agent(c, c.who, c.param("agent"))
	if err != nil {
		return err
	}
	return c.show(agentResource(agent))
}
