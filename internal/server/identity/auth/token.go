package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// Token is what the server keeps of a secret that proves who is calling.
type Token struct {
	ID   string `db:"id"`
	Hash string `db:"hash"`
	// OwnerID is that of a user, a team, an organization or a run.
	OwnerID     string `db:"owner_id"`
	Description string `db:"description"`
	// WorkspaceID is set only for a run, and Applies only for its apply.
	WorkspaceID string     `db:"workspace_id"`
	Applies     bool       `db:"applies"`
	CreatedAt   store.Time `db:"created_at"`
	ExpiresAt   store.Time `db:"expires_at"`
	// LastCharacters is empty for some.
	LastCharacters string `db:"last_characters"`
	// LastUsedAt may be behind by lastUseInterval.
	LastUsedAt store.Time `db:"last_used_at"`
	// Makers is for MakersOf.
	Makers store.JSON[[]string] `db:"makers"`
}

const (
	shownCharacters = 4
	// shortestShown keeps the end of a short secret, which an operator may have chosen, from helping to guess it.
	shortestShown = 24
	// lastUseInterval spares most requests a write.
	lastUseInterval = time.Minute
)

// ErrAnonymous is the answer to a token that is missing, unknown or expired.
var ErrAnonymous = fault.Anonymous.Errorf("this needs a valid token")

// NewSecret makes the secret of a token. It has 130 random bits, so a fast hash protects it.
func NewSecret() string { return "loam_" + rand.Text() }

// HashSecret is what is stored of a secret.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// LastCharacters is what is kept of a secret, so that a person can tell which one they hold.
func LastCharacters(secret string) string {
	characters := []rune(secret)
	if len(characters) < shortestShown {
		return ""
	}
	return string(characters[len(characters)-shownCharacters:])
}

// Issue stores a token under a secret, and fills in its ID and time.
func (s *Service) Issue(ctx context.Context, token *Token, secret string) error {
	token.ID, token.Hash, token.CreatedAt = store.NewID("at"), HashSecret(secret), store.Now()
	token.LastCharacters = LastCharacters(secret)
	return s.DB.Insert(ctx, "tokens", token)
}

// RevokeAll ends every token of an owner.
func (s *Service) RevokeAll(ctx context.Context, ownerID string) error {
	return s.DB.Exec(ctx, `DELETE FROM tokens WHERE owner_id = $1`, ownerID)
}

// Authenticate finds whose a secret is.
func (s *Service) Authenticate(ctx context.Context, secret string) (*Subject, error) {
	var token Token
	err := s.DB.Get(ctx, &token, `SELECT * FROM tokens WHERE hash = $1 AND expires_at > $2`, HashSecret(secret), store.Now())
	who := &Subject{Actor: audit.Actor{ID: token.OwnerID, Name: token.OwnerID}, Token: token}
	if err == nil {
		err = s.describe(ctx, who)
	}
	if fault.NotFound.Is(err) {
		return nil, ErrAnonymous
	}
	if now := store.Now(); err == nil && !who.IsRun() && token.LastUsedAt.Add(lastUseInterval) < now {
		// A database that cannot be written, as on a full disk, can still be read with this token.
		_ = s.DB.Exec(ctx, `UPDATE tokens SET last_used_at = $1 WHERE id = $2`, now, token.ID)
	}
	return who, err
}

// SubjectOf is a user who has proved who they are by other means than a token. One who is Unconfirmed is not found.
func (s *Service) SubjectOf(ctx context.Context, userID string) (*Subject, error) {
	who := &Subject{Actor: audit.Actor{ID: userID}}
	err := s.describe(ctx, who)
	if errors.Is(err, ErrUnconfirmed) {
		err = store.ErrNotFound
	}
	return who, err
}

func (s *Service) describe(ctx context.Context, who *Subject) error {
	switch {
	case who.IsRun():
		return nil
	case who.IsOrganization():
		return describeOrganization(ctx, s.DB, who)
	case isTeam(who.ID):
		var team Team
		err := s.DB.Get(ctx, &team, `SELECT * FROM teams WHERE id = $1`, who.ID)
		who.Name, who.Teams = team.Name, []Team{team}
		return err
	}
	var user User
	if err := s.DB.Get(ctx, &user, `SELECT * FROM users WHERE id = $1`, who.ID); err != nil {
		return err
	} else if user.Unconfirmed() {
		return ErrUnconfirmed
	}
	who.Name, who.Email, who.Admin = user.Username, user.Email, user.Admin
	var age time.Duration
	if who.Token.ID != "" {
		age = time.Since(who.Token.CreatedAt.UTC())
	}
	return s.DB.Select(ctx, &who.Teams, `SELECT t.* FROM teams t JOIN team_members m ON m.team_id = t.id WHERE m.user_id = $1
		AND t.organization NOT IN (SELECT organization FROM token_limits WHERE kind = $2 AND longest_ms < $3)`, who.ID, UserTokens, age.Milliseconds())
}
