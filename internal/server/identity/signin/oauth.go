package signin

import (
	"context"
	"crypto/rand"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// What discovery offers as login.v1.
const (
	ClientID      = "terraform-cli"
	AuthorizePath = "/oauth/authorize"
	TokenPath     = "/oauth/token"
	FirstPort     = 10000
	LastPort      = 10010
)

const (
	codeLife  = 5 * time.Minute
	loginLife = 90 * 24 * time.Hour
)

var (
	loopbackRedirect = regexp.MustCompile(`^(http://(?:localhost|127\.0\.0\.1):([0-9]{5}))/login$`)
	s256Challenge    = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)
)

// ErrBadCode is OAuth's invalid_grant.
var ErrBadCode = fault.Malformed.Errorf("the code is unknown, expired or used, or another client asked for it")

// Login is a command's request for a token, by OAuth's authorization code grant.
type Login struct {
	// Origin is where the command listens, on the user's own machine.
	Origin                     string
	redirect, state, challenge string
}

// ParseLogin checks the query of an authorization request.
func ParseLogin(query url.Values) (*Login, error) {
	l := &Login{redirect: query.Get("redirect_uri"), state: query.Get("state"), challenge: query.Get("code_challenge")}
	port := 0
	if parts := loopbackRedirect.FindStringSubmatch(l.redirect); parts != nil {
		l.Origin = parts[1]
		port, _ = strconv.Atoi(parts[2]) // it is digits
	}
	switch {
	case port < FirstPort || port > LastPort:
		return nil, fault.Malformed.Errorf("a login can only return to http://localhost:PORT/login, with a port from %d to %d", FirstPort, LastPort)
	case query.Get("client_id") != ClientID || query.Get("response_type") != "code":
		return nil, fault.Malformed.Errorf("a login needs the client_id %s and the response_type code", ClientID)
	case query.Get("code_challenge_method") != "S256" || !s256Challenge.MatchString(l.challenge):
		return nil, fault.Malformed.Errorf("a login needs a code_challenge of the method S256")
	}
	return l, nil
}

func (l *Login) answer(name, value string) string {
	return l.redirect + "?" + url.Values{name: {value}, "state": {l.state}}.Encode()
}

// Denied is where to send the browser of a user who says no.
func (l *Login) Denied() string { return l.answer("error", "access_denied") }

type loginCode struct {
	Hash        string     `db:"hash"`
	UserID      string     `db:"user_id"`
	Challenge   string     `db:"challenge"`
	RedirectURI string     `db:"redirect_uri"`
	TokenID     string     `db:"token_id"`
	ExpiresAt   store.Time `db:"expires_at"`
}

// Consent returns where to send the browser of a user who says yes.
func (s *Service) Consent(ctx context.Context, who *auth.Subject, l *Login) (string, error) {
	if err := s.DB.Exec(ctx, `DELETE FROM login_codes WHERE expires_at < $1`, store.Now()); err != nil {
		return "", err
	}
	code := rand.Text()
	row := loginCode{Hash: auth.HashSecret(code), UserID: who.ID, Challenge: l.challenge, RedirectURI: l.redirect, ExpiresAt: store.Now().Add(codeLife)}
	return l.answer("code", code), s.DB.Insert(ctx, "login_codes", row)
}

// Redeem exchanges a code for a token, once. If it comes again, it has leaked with its verifier, so that token ends.
func (s *Service) Redeem(ctx context.Context, code, verifier, redirect string) (secret string, err error) {
	err = s.DB.Tx(ctx, func(ctx context.Context) (err error) {
		var row loginCode
		err = s.DB.Hold(ctx, &row, `SELECT * FROM login_codes WHERE hash = $1 AND challenge = $2 AND redirect_uri = $3 AND expires_at > $4`,
			auth.HashSecret(code), oauth2.S256ChallengeFromVerifier(verifier), redirect, store.Now())
		switch {
		case err != nil:
		case row.TokenID != "":
			err = s.DB.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, row.TokenID)
		default:
			secret, err = s.issue(ctx, row)
		}
		return err
	})
	if fault.NotFound.Is(err) || err == nil && secret == "" {
		return "", ErrBadCode
	}
	return secret, err
}

// LoginLife is how long a token from the login command lasts.
func (s *Service) LoginLife(ctx context.Context, who *auth.Subject) (time.Duration, error) {
	return auth.TokenLimits{Accounts: s.Accounts}.Life(ctx, "", who.ID, loginLife)
}

func (s *Service) issue(ctx context.Context, row loginCode) (string, error) {
	who, err := s.Accounts.SubjectOf(ctx, row.UserID)
	if err != nil {
		return "", err
	}
	life, err := s.LoginLife(ctx, who)
	if err != nil {
		return "", err
	}
	token, secret, err := s.Accounts.CreateToken(ctx, who, who.ID, "login", store.Now().Add(life))
	if err != nil {
		return "", err
	}
	return secret, s.DB.Exec(ctx, `UPDATE login_codes SET token_id = $1 WHERE hash = $2`, token.ID, row.Hash)
}
