package agentpool

import (
	"context"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// Token lets agents join a pool, and does nothing else. It lasts until it is revoked.
type Token struct {
	ID             string `db:"id"`
	PoolID         string `db:"pool_id"`
	Hash           string `db:"hash"`
	Description    string `db:"description"`
	LastCharacters string `db:"last_characters"`
	// Actor has made it.
	audit.Actor
	CreatedAt store.Time `db:"created_at"`
	// LastUsedAt is when an agent that has joined with it was last heard from.
	LastUsedAt store.Time `db:"last_used_at"`
}

// CreateToken makes one for a pool. Nothing can tell its secret again.
func (s *Service) CreateToken(ctx context.Context, who *auth.Subject, poolID, description string) (_ *Token, secret string, _ error) {
	p, err := s.Managed(ctx, who, poolID)
	if err != nil {
		return nil, "", err
	}
	if err := auth.CheckLine("the description of an agent token", description); err != nil {
		return nil, "", err
	}
	secret = auth.NewSecret()
	t := &Token{
		ID: store.NewID("at"), PoolID: p.ID, Hash: auth.HashSecret(secret), Description: description,
		LastCharacters: auth.LastCharacters(secret), Actor: who.Actor, CreatedAt: store.Now(),
	}
	return t, secret, audit.Do(ctx, s.DB, who.Actor, p.Organization, "agent-token.create", t.ID, p.Name+": "+description, func(ctx context.Context) error {
		return s.DB.Insert(ctx, "agent_tokens", t)
	})
}

// Tokens lists those of a pool, newest first.
func (s *Service) Tokens(ctx context.Context, who *auth.Subject, poolID string, page store.Page) (none store.Paged[*Token], _ error) {
	if _, err := s.Managed(ctx, who, poolID); err != nil {
		return none, err
	}
	return store.List[*Token](ctx, s.DB, page, `SELECT * FROM agent_tokens WHERE pool_id = $1`, "created_at DESC, id", poolID)
}

// Token returns one of a pool that the subject manages.
func (s *Service) Token(ctx context.Context, who *auth.Subject, id string) (*Token, *Pool, error) {
	var t Token
	if err := s.DB.Get(ctx, &t, `SELECT * FROM agent_tokens WHERE id = $1`, id); err != nil {
		return nil, nil, err
	}
	p, err := s.Managed(ctx, who, t.PoolID)
	return &t, p, err
}

// Revoke ends a token, removes the agents that have joined with it, and ends their runs.
func (s *Service) Revoke(ctx context.Context, who *auth.Subject, id string) error {
	t, p, err := s.Token(ctx, who, id)
	if err != nil {
		return err
	}
	if err := audit.Do(ctx, s.DB, who.Actor, p.Organization, "agent-token.revoke", id, p.Name+": "+t.Description, func(ctx context.Context) error {
		return s.DB.Exec(ctx, `DELETE FROM agent_tokens WHERE id = $1`, id)
	}); err != nil {
		return err
	}
	return s.Runs.EndOrphans(ctx)
}
