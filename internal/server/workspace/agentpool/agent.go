package agentpool

import (
	"cmp"
	"context"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/clientip"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

const (
	// pingInterval spares most of an agent's requests a write.
	pingInterval = 10 * time.Second
	// silence is for how long an agent may be unheard before its status is Unknown.
	silence = time.Minute
	// memory is for how long such an agent, or one that has exited, stays in the list.
	memory = 24 * time.Hour
)

// Agent is one process that has joined a pool. It has a secret of its own, so those that share a token cannot act for each other.
type Agent struct {
	ID      string `db:"id"`
	PoolID  string `db:"pool_id"`
	TokenID string `db:"token_id"`
	Hash    string `db:"hash"`
	// Name and Version are the agent's own word.
	Name    string `db:"name"`
	Version string `db:"version"`
	Address string `db:"address"`
	Exited  bool   `db:"exited"`
	// LastPingAt may be behind by pingInterval.
	LastPingAt store.Time `db:"last_ping_at"`
}

// Listed is an agent with what it is doing.
type Listed struct {
	Agent
	Busy bool `db:"busy"`
}

// selectListed is for a query that goes on with a condition.
const selectListed = `SELECT a.*, EXISTS (SELECT 1 FROM runs r JOIN run_claims c ON c.run_id = r.id WHERE r.ended_at = 0 AND c.agent_id = a.id
	AND (c.phase = 'plan' AND r.status = 'planning' OR c.phase = 'apply' AND r.status = 'applying')) AS busy FROM agents a WHERE `

// Status is what an agent is doing. The values are those of the API.
type Status string

// The statuses.
const (
	Idle    Status = "idle"
	Busy    Status = "busy"
	Unknown Status = "unknown"
	Exited  Status = "exited"
)

// Status is the agent's at present.
func (a Listed) Status() Status {
	switch {
	case a.Exited:
		return Exited
	case a.LastPingAt.Add(silence) <= store.Now():
		return Unknown
	case a.Busy:
		return Busy
	}
	return Idle
}

// Actor is the agent in the audit log.
func (a *Agent) Actor() audit.Actor { return audit.Actor{ID: a.ID, Name: a.Name} }

// Join adds an agent to the pool whose token it has, and gives it its own secret.
func (s *Service) Join(ctx context.Context, token, name, version string) (_ *Pool, secret string, _ error) {
	var t Token
	if err := s.DB.Get(ctx, &t, `SELECT * FROM agent_tokens WHERE hash = $1`, auth.HashSecret(token)); fault.NotFound.Is(err) {
		return nil, "", auth.ErrAnonymous
	} else if err != nil {
		return nil, "", err
	}
	p, err := s.Get(ctx, auth.System, t.PoolID)
	if err := cmp.Or(err, auth.CheckLine("the name of an agent", name), auth.CheckLine("the version of an agent", version)); err != nil {
		return nil, "", err
	}
	secret = auth.NewSecret()
	a := &Agent{ID: store.NewID("agent"), PoolID: p.ID, TokenID: t.ID, Hash: auth.HashSecret(secret), Name: name, Version: version}
	return p, secret, audit.Do(ctx, s.DB, a.Actor(), p.Organization, "agent.join", a.ID, p.Name+", with the token "+t.Description, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `DELETE FROM agents WHERE pool_id = $1 AND last_ping_at < $2`, p.ID, store.Now().Add(-memory)); err != nil {
			return err
		}
		if err := s.DB.Insert(ctx, "agents", a); err != nil {
			return err
		}
		return s.notePing(ctx, a)
	})
}

// Authenticate finds the agent whose secret that is, and notes that it is alive.
func (s *Service) Authenticate(ctx context.Context, secret string) (*Agent, error) {
	var a Agent
	err := s.DB.Get(ctx, &a, `SELECT * FROM agents WHERE hash = $1 AND NOT exited`, auth.HashSecret(secret))
	if fault.NotFound.Is(err) {
		return nil, auth.ErrAnonymous
	}
	if err == nil && a.LastPingAt.Add(pingInterval) < store.Now() {
		_ = s.notePing(ctx, &a) // only the list of agents depends on it
	}
	return &a, err
}

func (s *Service) notePing(ctx context.Context, a *Agent) error {
	now := store.Now()
	return cmp.Or(s.DB.Exec(ctx, `UPDATE agent_tokens SET last_used_at = $1 WHERE id = $2`, now, a.TokenID),
		s.DB.Exec(ctx, `UPDATE agents SET last_ping_at = $1, address = $2 WHERE id = $3`, now, clientip.Address(ctx), a.ID))
}

// Exit records that an agent has stopped. Its secret is then worthless.
func (s *Service) Exit(ctx context.Context, a *Agent) error {
	return s.DB.Exec(ctx, `UPDATE agents SET exited = TRUE, last_ping_at = $1 WHERE id = $2`, store.Now(), a.ID)
}

// Agents lists those of a pool that have been heard from since a time, by name.
func (s *Service) Agents(ctx context.Context, who *auth.Subject, poolID string, since store.Time, page store.Page) (none store.Paged[Listed], _ error) {
	if _, err := s.Managed(ctx, who, poolID); err != nil {
		return none, err
	}
	return store.List[Listed](ctx, s.DB, page, selectListed+`pool_id = $1 AND last_ping_at >= $2`, "exited, name, id", poolID, max(since, store.Now().Add(-memory)))
}

// Agent returns one of a pool that the subject manages.
func (s *Service) Agent(ctx context.Context, who *auth.Subject, id string) (a Listed, _ *Pool, _ error) {
	if err := s.DB.Get(ctx, &a, selectListed+`id = $1`, id); err != nil {
		return a, nil, err
	}
	p, err := s.Managed(ctx, who, a.PoolID)
	return a, p, err
}

// Forget takes an agent that has exited or gone silent off the list.
func (s *Service) Forget(ctx context.Context, who *auth.Subject, id string) error {
	a, p, err := s.Agent(ctx, who, id)
	if err != nil {
		return err
	} else if a.Status() == Idle || a.Status() == Busy {
		return fault.Conflict.Errorf("the agent %s is still running; stop it, or revoke its token", a.Name)
	}
	return audit.Do(ctx, s.DB, who.Actor, p.Organization, "agent.delete", id, p.Name+": "+a.Name, func(ctx context.Context) error {
		return s.DB.Exec(ctx, `DELETE FROM agents WHERE id = $1`, id)
	})
}
