package web

import (
	"cmp"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace/agentpool"
)

type agentPoolPages struct{ Pools *agentpool.Service }

func agentPoolsPath(org string) string { return organizationPath(org) + "/agent-pools" }

func (s *agentPoolPages) agentPoolRoutes() []Route {
	return []Route{
		page("GET /app/{org}/agent-pools", inOrganization(s.showPools)),
		page("POST /app/{org}/agent-pools", inOrganization(s.createPool)),
		page("GET /app/{org}/agent-pools/{pool}", inOrganization(s.showPool)),
		page("POST /agent-pools/{pool}", s.savePool),
		page("POST /agent-pools/{pool}/delete", s.deletePool),
		page("POST /agent-pools/{pool}/tokens", func(v *visit) (err error) {
			_, v.answer.Token, err = s.Pools.CreateToken(v, v.who, v.param("pool"), v.trimmed("description"))
			return v.back(err, "The token is created.")
		}),
		page("POST /agent-tokens/{agenttoken}/revoke", func(v *visit) error {
			return v.back(s.Pools.Revoke(v, v.who, v.param("agenttoken")), "The token is revoked, and its agents stop.")
		}),
	}
}

func (s *agentPoolPages) showPools(v *visit) error {
	pools, err := s.Pools.List(v, v.who, v.org, agentpool.Filter{Sort: "name"}, v.page())
	if err := cmp.Or(v.who.Need(auth.ManageAgentPools, v.org), err); err != nil {
		return err
	}
	return v.show("agent_pools", "Agent pools", struct {
		Pools listing[*agentpool.Pool]
		Path  string
	}{list(v, pools), agentPoolsPath(v.org)})
}

func (s *agentPoolPages) createPool(v *visit) error {
	p, err := s.Pools.Create(v, v.who, v.org, agentpool.Settings{Name: v.trimmed("name"), OrganizationScoped: v.checked("organization-scoped")})
	if err != nil {
		return err
	}
	return v.done(nil, agentPoolsPath(v.org)+"/"+p.ID, "The pool is created. Give it a token, and start an agent with that.")
}

func (s *agentPoolPages) showPool(v *visit) error {
	p, err := s.Pools.Managed(v, v.who, v.param("pool"))
	if err != nil {
		return err
	} else if p.Organization != v.org {
		return store.ErrNotFound
	}
	agents, agentsErr := s.Pools.Agents(v, v.who, p.ID, 0, v.page())
	tokens, tokensErr := s.Pools.Tokens(v, v.who, p.ID, store.Page{Size: store.LargestPage})
	if err := cmp.Or(agentsErr, tokensErr); err != nil {
		return err
	}
	return v.show("agent_pool", p.Name, struct {
		*agentpool.Pool
		Agents listing[agentpool.Listed]
		Tokens []*agentpool.Token
		URL    string
	}{p, list(v, agents), tokens.Items, v.site.URL.String()})
}

func (s *agentPoolPages) savePool(v *visit) error {
	named := func(field string) (targets []agentpool.Target) {
		for _, name := range v.lines(field) {
			targets = append(targets, agentpool.Target{Name: name})
		}
		return targets
	}
	return v.back(failure(s.Pools.Update(v, v.who, v.param("pool"), func(to *agentpool.Settings) error {
		to.Name, to.OrganizationScoped = v.trimmed("name"), v.checked("organization-scoped")
		to.Scope = agentpool.Scope{AllowedWorkspaces: named("workspaces"), AllowedProjects: named("projects"), ExcludedWorkspaces: named("excluded")}
		return nil
	})), "The pool is saved.")
}

func (s *agentPoolPages) deletePool(v *visit) error {
	p, err := s.Pools.Managed(v, v.who, v.param("pool"))
	if err != nil {
		return err
	}
	return v.done(s.Pools.Delete(v, v.who, p.ID), agentPoolsPath(p.Organization), "The pool "+p.Name+" is deleted.")
}
