// Package agentpool holds the pools of agents: which workspaces may use each, its tokens, and the agents that have joined it.
package agentpool

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Service keeps the pools. Every member of an organization sees them, and all else needs auth.ManageAgentPools.
type Service struct {
	DB       *store.DB
	Accounts *auth.Service
	Runs     Runs
}

// Runs is the work that agents have taken.
type Runs interface {
	// EndOrphans ends the runs in progress whose agents have been removed.
	EndOrphans(context.Context) error
}

// Pool is a group of agents, any of which may take the runs of the workspaces that use it.
type Pool struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	Settings
	CreatedAt store.Time `db:"created_at"`

	// Workspaces are those that use it.
	Workspaces []Target `db:"-"`
	// AgentCount leaves out the agents that have exited or gone silent.
	AgentCount int `db:"-"`
}

// Settings is what is chosen for a pool. The JSON names are those of the API.
type Settings struct {
	Name string `db:"name" json:"name"`
	// OrganizationScoped allows every workspace that is not excluded.
	OrganizationScoped bool `db:"organization_scoped" json:"organization-scoped"`
	Scope              `db:"-" json:"-"`
}

// Version is what changing or deleting the pool depends on.
func (p *Pool) Version() store.Version { return store.VersionOf(p.Settings) }

// Create makes a pool without tokens.
func (s *Service) Create(ctx context.Context, who *auth.Subject, organization string, settings Settings) (*Pool, error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.ManageAgentPools); err != nil {
		return nil, err
	}
	p := &Pool{ID: store.NewID("apool"), Organization: organization, Settings: settings, CreatedAt: store.Now()}
	return p, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.claimName(ctx, p); err != nil {
			return err
		}
		if err := s.DB.Insert(ctx, "agent_pools", p); err != nil {
			return err
		}
		if err := s.saveScope(ctx, p); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, organization, "agent-pool.create", p.ID, p.changesSince(Settings{}))
	})
}

func (s *Service) claimName(ctx context.Context, p *Pool) error {
	if err := auth.CheckLine("the name of an agent pool", p.Name); err != nil {
		return err
	}
	return auth.ClaimName(ctx, s.DB, "agent_pools", p.Organization, p.ID, p.Name)
}

// changesSince is the detail of an audit event.
func (p *Pool) changesSince(before Settings) string {
	detail := fmt.Sprintf("%s: for the whole organization: %t", p.Name, p.OrganizationScoped)
	for _, l := range lists {
		if difference := audit.Difference(Names(*l.of(&before.Scope)), Names(*l.of(&p.Scope))); difference != "" {
			detail += ", " + l.title + " " + difference
		}
	}
	return detail
}

// Get returns a pool.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Pool, error) {
	return s.hold(ctx, who, id, auth.Belong)
}

// Managed returns a pool that the subject may change.
func (s *Service) Managed(ctx context.Context, who *auth.Subject, id string) (*Pool, error) {
	return s.hold(ctx, who, id, auth.ManageAgentPools)
}

func (s *Service) hold(ctx context.Context, who *auth.Subject, id string, need auth.Power) (*Pool, error) {
	var p Pool
	if err := s.DB.Hold(ctx, &p, `SELECT * FROM agent_pools WHERE id = $1`, id); err != nil {
		return nil, err
	}
	if err := who.Need(need, p.Organization); err != nil {
		return nil, err
	}
	return &p, s.describe(ctx, &p)
}

// describe fills in what other tables say of a pool.
func (s *Service) describe(ctx context.Context, p *Pool) error {
	return cmp.Or(s.loadScope(ctx, p),
		s.DB.Select(ctx, &p.Workspaces, `SELECT id, name FROM workspaces WHERE organization = $1 AND agent_pool_id = $2 ORDER BY name`, p.Organization, p.ID),
		s.DB.Get(ctx, &p.AgentCount, `SELECT COUNT(*) FROM agents WHERE pool_id = $1 AND NOT exited AND last_ping_at > $2`, p.ID, store.Now().Add(-silence)))
}

// Filter narrows a list of pools.
type Filter struct {
	// Search is part of a pool's name.
	Search string
	// Workspace and Project each name one that may use the pool.
	Workspace, Project string
	// Sort is "name" or "created-at", after a minus sign for the reverse. The default is "created-at".
	Sort string
}

var poolOrders = map[string]string{"": "created_at", "created-at": "created_at", "-created-at": "created_at DESC", "name": "name", "-name": "name DESC"}

// List returns an organization's pools.
func (s *Service) List(ctx context.Context, who *auth.Subject, organization string, filter Filter, page store.Page) (none store.Paged[*Pool], _ error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.Belong); err != nil {
		return none, err
	}
	order, known := poolOrders[filter.Sort]
	if !known {
		return none, fault.Invalid.Errorf("agent pools are sorted by name or created-at, not by %q", filter.Sort)
	}
	args := store.Args{organization}
	query := `SELECT * FROM agent_pools p WHERE organization = $1 AND ` + args.Like("name", "*"+filter.Search+"*")
	if filter.Workspace != "" {
		query += ` AND EXISTS (SELECT 1 FROM workspaces w WHERE w.organization = $1 AND w.name = ` + args.Add(filter.Workspace) + ` AND ` + allows("w.id", "w.project_id") + `)`
	}
	if filter.Project != "" {
		query += ` AND EXISTS (SELECT 1 FROM projects j WHERE j.organization = $1 AND j.name = ` + args.Add(filter.Project) + ` AND ` + allows("''", "j.id") + `)`
	}
	pools, err := store.List[*Pool](ctx, s.DB, page, query, order+", id", args...)
	for _, p := range pools.Items {
		err = cmp.Or(err, s.describe(ctx, p))
	}
	return pools, err
}

// change holds a pool that the subject may change, and which is as they have seen it.
func (s *Service) change(ctx context.Context, who *auth.Subject, id string, work func(context.Context, *Pool) error) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		p, err := s.Managed(ctx, who, id)
		if err != nil {
			return err
		}
		if err := p.Version().Check(ctx, "the pool has been changed"); err != nil {
			return err
		}
		return work(ctx, p)
	})
}

// Update lets edit change a pool's settings. They must still allow every workspace that uses it.
func (s *Service) Update(ctx context.Context, who *auth.Subject, id string, edit func(*Settings) error) (updated *Pool, err error) {
	err = s.change(ctx, who, id, func(ctx context.Context, p *Pool) error {
		updated = p
		before := p.Settings
		if err := edit(&p.Settings); err != nil {
			return err
		}
		if p.Name != before.Name {
			if err := s.claimName(ctx, p); err != nil {
				return err
			}
		}
		if err := s.DB.Update(ctx, "agent_pools", id, p); err != nil {
			return err
		}
		if err := s.saveScope(ctx, p); err != nil || p.Version() == store.VersionOf(before) {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, p.Organization, "agent-pool.update", id, p.changesSince(before))
	})
	return updated, err
}

// Delete removes a pool that no workspace uses, with its tokens and agents.
func (s *Service) Delete(ctx context.Context, who *auth.Subject, id string) error {
	err := s.change(ctx, who, id, func(ctx context.Context, p *Pool) error {
		if len(p.Workspaces) > 0 {
			return errStillUsed(p, p.Workspaces)
		}
		if users, err := workspace.DefaultsWithPool(ctx, s.DB, id); err != nil {
			return err
		} else if len(users) > 0 {
			return fault.Invalid.Errorf("the agent pool %s is still the default of %s. Choose another default first", p.Name, strings.Join(users, ", "))
		}
		if err := s.DB.Exec(ctx, `DELETE FROM agent_pools WHERE id = $1`, id); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, p.Organization, "agent-pool.delete", id, p.Name)
	})
	if err != nil {
		return err
	}
	return s.Runs.EndOrphans(ctx)
}

func errStillUsed(p *Pool, by []Target) error {
	return fault.Invalid.Errorf("the agent pool %s is still used by these workspaces: %s. Give them another pool or execution mode first",
		p.Name, strings.Join(Names(by), ", "))
}
