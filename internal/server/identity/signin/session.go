// Package signin turns a password, or an OpenID provider's word, into a browser's session,
// and a signed-in user's consent into a token for the command line.
package signin

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// SessionLife is how long a session lasts, however much it is used.
const SessionLife = 12 * time.Hour

// Service signs users in.
type Service struct {
	DB       *store.DB
	Accounts *auth.Service
	Log      *slog.Logger
	// OIDC has no Issuer if only passwords are in use.
	OIDC OIDC
}

// Session is one that has just begun.
type Session struct {
	// Secret is for the browser's cookie.
	Secret string
	UserID string
}

type sessionRow struct {
	Hash   string `db:"hash"`
	UserID string `db:"user_id"`
	// Fingerprint is that of the user's password hash, so no way of changing a password can leave a session behind.
	Fingerprint string     `db:"fingerprint"`
	TokenID     string     `db:"token_id"`
	ByPassword  bool       `db:"by_password"`
	ExpiresAt   store.Time `db:"expires_at"`
}

// method is how a session began, in the words of the audit log.
type method string

const (
	byPassword    method = "by password"
	byNewPassword method = "with a new password"
	byInvitation  method = "by invitation"
	byOIDC        method = "by OpenID Connect"
	byToken       method = "by token"
)

var errNoSession = fault.Anonymous.Errorf("sign in first")

func (s *Service) user(ctx context.Context, id string) (*auth.User, error) {
	return s.Accounts.User(ctx, auth.System, id)
}

// begin starts a session. The token is the one that the user came with, if any.
func (s *Service) begin(ctx context.Context, user *auth.User, tokenID string, how method) (Session, error) {
	secret := rand.Text()
	return Session{secret, user.ID}, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `DELETE FROM sessions WHERE expires_at < $1`, store.Now()); err != nil {
			return err
		}
		row := sessionRow{auth.HashSecret(secret), user.ID, auth.HashSecret(user.PasswordHash), tokenID, how != byOIDC && how != byToken, store.Now().Add(SessionLife)}
		if err := s.DB.Insert(ctx, "sessions", row); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, user.Actor(), "", "user.sign-in", user.ID, string(how))
	})
}

// Subject finds whose a session is. It has a Token.ID if the user came by ByFirstToken.
func (s *Service) Subject(ctx context.Context, secret string) (*auth.Subject, error) {
	var found struct {
		sessionRow
		PasswordHash string `db:"password_hash"`
	}
	err := s.DB.Get(ctx, &found, `SELECT s.*, u.password_hash FROM sessions s JOIN users u ON u.id = s.user_id
		WHERE s.hash = $1 AND s.expires_at > $2
		AND (s.token_id = '' OR EXISTS (SELECT 1 FROM tokens t WHERE t.id = s.token_id AND t.expires_at > $2))`, auth.HashSecret(secret), store.Now())
	switch {
	case fault.NotFound.Is(err), err == nil && found.Fingerprint != auth.HashSecret(found.PasswordHash), found.ByPassword && s.Accounts.NoPasswords:
		return nil, errNoSession
	case err != nil:
		return nil, err
	}
	who, err := s.Accounts.SubjectOf(ctx, found.UserID)
	if fault.NotFound.Is(err) {
		return nil, errNoSession
	}
	who.Token.ID = found.TokenID
	return who, err
}

// End signs out.
func (s *Service) End(ctx context.Context, secret string) error {
	return s.DB.Exec(ctx, `DELETE FROM sessions WHERE hash = $1`, auth.HashSecret(secret))
}

// ByFirstToken begins a session for an administrator who has a token, and neither single sign-on nor a password that they could use.
func (s *Service) ByFirstToken(ctx context.Context, token string) (Session, error) {
	refuse := func() (Session, error) {
		refusal := fault.Anonymous.Errorf("that is not the token of an administrator who has no other way to sign in")
		return Session{}, s.recordUnthrottledFailure(ctx, "by token", refusal)
	}
	who, err := s.Accounts.Authenticate(ctx, token)
	if fault.Anonymous.Is(err) || err == nil && !who.Admin {
		return refuse()
	} else if err != nil {
		return Session{}, err
	}
	user, err := s.user(ctx, who.ID)
	if err != nil {
		return Session{}, err
	}
	if federated, err := s.IsFederated(ctx, who); err != nil {
		return Session{}, err
	} else if federated || user.PasswordHash != "" && !s.Accounts.NoPasswords {
		return refuse()
	}
	return s.begin(ctx, user, who.Token.ID, byToken)
}
