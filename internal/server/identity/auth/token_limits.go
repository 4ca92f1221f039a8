package auth

import (
	"context"
	"fmt"
	"slices"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// TokenKind says whose tokens a limit is for. It is the audit.Actor's type of their owner.
type TokenKind string

// The kinds.
const (
	UserTokens         TokenKind = "user"
	TeamTokens         TokenKind = "team"
	OrganizationTokens TokenKind = "organization"
	// auditTokens exist only in HCP Terraform, whose clients give a limit for them too.
	auditTokens TokenKind = "audit_trails"
)

// TokenKinds lists those that this server has.
var TokenKinds = []TokenKind{UserTokens, TeamTokens, OrganizationTokens}

const (
	day = 24 * time.Hour

	shortestLimit = time.Hour
	// LongestLimit is the longest that a limit can be.
	LongestLimit = 3650 * day
)

// TokenLimit is the longest life of one kind of token. The JSON names are those of the API.
type TokenLimit struct {
	ID string `db:"id" json:"-"`
	// Organization is empty for a limit of the whole server.
	Organization string     `db:"organization" json:"-"`
	Kind         TokenKind  `db:"kind" json:"token-type"`
	Milliseconds int64      `db:"longest_ms" json:"max-ttl-ms"`
	CreatedAt    store.Time `db:"created_at" json:"created-at"`
	UpdatedAt    store.Time `db:"updated_at" json:"updated-at"`
}

// Longest is the limit as a duration.
func (l TokenLimit) Longest() time.Duration { return time.Duration(l.Milliseconds) * time.Millisecond }

// TokenLimits keeps the longest lives of tokens. The server's limits bind every token of their kind, and an organization's
// bind its own and its teams'. A user's token is not any one organization's, so there a limit only keeps older tokens out.
type TokenLimits struct{ Accounts *Service }

func (l TokenLimits) need(ctx context.Context, who *Subject, organization string, power Power) error {
	if organization == "" {
		return who.NeedAdmin("limit all its tokens")
	}
	_, err := l.Accounts.Organization(ctx, who, organization, power)
	return err
}

// List gives the limits of an organization to its members, or without an organization those of the server to an administrator.
func (l TokenLimits) List(ctx context.Context, who *Subject, organization string) (limits []TokenLimit, err error) {
	if err := l.need(ctx, who, organization, Belong); err != nil {
		return nil, err
	}
	err = l.Accounts.DB.Select(ctx, &limits, `SELECT * FROM token_limits WHERE organization = $1 ORDER BY kind DESC`, organization)
	return limits, err
}

// Set changes some of the limits that List gives, and shortens the tokens that would outlast them. Zero removes a limit.
func (l TokenLimits) Set(ctx context.Context, who *Subject, organization string, limits ...TokenLimit) error {
	if err := l.need(ctx, who, organization, Govern); err != nil {
		return err
	}
	return l.inTurn(ctx, func(ctx context.Context) error {
		for _, limit := range limits {
			limit.Organization = organization
			if err := l.set(ctx, who, limit); err != nil {
				return err
			}
		}
		return nil
	})
}

// inTurn keeps a token from being made under a limit that is just being lowered.
func (l TokenLimits) inTurn(ctx context.Context, work func(context.Context) error) error {
	return l.Accounts.DB.Tx(ctx, func(ctx context.Context) error {
		if err := l.Accounts.DB.HoldServer(ctx); err != nil {
			return err
		}
		return work(ctx)
	})
}

func (l TokenLimits) set(ctx context.Context, who *Subject, limit TokenLimit) (err error) {
	db, changed, detail := l.Accounts.DB, false, "no limit"
	switch ms := limit.Milliseconds; {
	case !slices.Contains(TokenKinds, limit.Kind) && limit.Kind != auditTokens:
		return fault.Invalid.Errorf("the type of a token is user, team or organization; %q is not supported", limit.Kind)
	case ms == 0:
		changed, err = db.Change(ctx, `DELETE FROM token_limits WHERE organization = $1 AND kind = $2`, limit.Organization, limit.Kind)
	case ms < shortestLimit.Milliseconds() || ms > LongestLimit.Milliseconds():
		return fault.Invalid.Errorf("the longest life of a token is from %s to %s", DescribeLife(shortestLimit), DescribeLife(LongestLimit))
	default:
		detail = "at most " + DescribeLife(limit.Longest())
		changed, err = db.Change(ctx, `INSERT INTO token_limits (id, organization, kind, longest_ms, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $5)
			ON CONFLICT (organization, kind) DO UPDATE SET longest_ms = excluded.longest_ms, updated_at = excluded.updated_at
			WHERE token_limits.longest_ms <> excluded.longest_ms`, store.NewID("ttl"), limit.Organization, limit.Kind, ms, store.Now())
		if err == nil {
			err = l.shorten(ctx, limit)
		}
	}
	if err != nil || !changed {
		return err
	}
	return audit.Record(ctx, db, who.Actor, limit.Organization, "token.limit", limit.Organization, fmt.Sprintf("%s tokens: %s", limit.Kind, detail))
}

func (l TokenLimits) shorten(ctx context.Context, limit TokenLimit) error {
	args := store.Args{limit.Longest().Microseconds(), string(limit.Kind) + "-%"}
	query := `UPDATE tokens SET expires_at = created_at + $1 WHERE expires_at > created_at + $1 AND owner_id LIKE $2`
	if limit.Organization != "" {
		query += ` AND ` + tokensOf(limit.Organization, &args)
	}
	return l.Accounts.DB.Exec(ctx, query, args...)
}

// Life is the wanted time, or less if a new token of that owner may not last so long. The organization is empty for a user.
func (l TokenLimits) Life(ctx context.Context, organization, ownerID string, wanted time.Duration) (time.Duration, error) {
	var limits []TokenLimit
	err := l.Accounts.DB.Select(ctx, &limits, `SELECT * FROM token_limits WHERE organization IN ('', $1) AND kind = $2`, organization, audit.Actor{ID: ownerID}.ActorType())
	for _, limit := range limits {
		wanted = min(wanted, limit.Longest())
	}
	return wanted, err
}

// expiry checks when a new token is to expire. For zero it chooses TokenLife, or as much of it as is allowed.
func (l TokenLimits) expiry(ctx context.Context, organization, ownerID string, wanted store.Time) (store.Time, error) {
	now := store.Now()
	if wanted == 0 {
		life, err := l.Life(ctx, organization, ownerID, TokenLife)
		return now.Add(life), err
	} else if wanted <= now {
		return 0, fault.Invalid.Errorf("a token must expire in the future")
	}
	life := wanted.UTC().Sub(now.UTC())
	allowed, err := l.Life(ctx, organization, ownerID, life)
	if err == nil && allowed < life {
		err = fault.Invalid.Errorf("this token may last at most %s", DescribeLife(allowed))
	}
	return wanted, err
}

// DescribeLife puts the life of a token in words.
func DescribeLife(life time.Duration) string {
	count, unit := life.Hours(), "hour"
	if life >= day {
		count, unit = count/24, "day"
	}
	if count != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%.4g %s", count, unit)
}
