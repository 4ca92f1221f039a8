package web

import (
	"strconv"
	"time"

	"loam/internal/server/auth"
	"loam/internal/server/fault"
	"loam/internal/server/signin"
	"loam/internal/server/store"
)

const (
	accountPath = "/app/settings/account"
	tokensPath  = "/app/settings/tokens"

	longestTokenDays = 3650
)

func (s *Site) accountRoutes() []Route {
	return []Route{
		page("GET "+accountPath, s.showAccount),
		page("POST "+accountPath, s.changePassword),
		page("GET "+tokensPath, func(v *visit) error { return s.showTokens(v, "") }),
		page("POST "+tokensPath, s.createOwnToken),
		page("POST /tokens/{token}/revoke", func(v *visit) error { return v.back(s.Accounts.Revoke(v, v.who, v.param("token"))) }),
	}
}

func (s *Site) showAccount(v *visit) error {
	user, err := s.Accounts.User(v, v.who, v.who.ID)
	if err != nil {
		return err
	}
	federated, err := s.Sessions.IsFederated(v, v.who)
	if err != nil {
		return err
	}
	return v.show("account", "Account", struct {
		Who                             *auth.Subject
		Email                           string
		HasPassword, Federated, Changed bool
	}{v.who, user.Email, user.PasswordHash != "", federated, v.query("changed") != ""})
}

func (s *Site) changePassword(v *visit) error {
	if v.field("password") != v.field("again") {
		return fault.Invalid.Errorf("the two new passwords differ")
	}
	secret, err := s.Sessions.ChangePassword(v, v.who, v.field("current"), v.field("password"), v.r.RemoteAddr)
	if err == nil {
		v.setCookie(sessionCookie, secret, signin.SessionLife)
	}
	return v.then(err, accountPath+"?changed=1")
}

// tokenList is the tokens of a user or of a team.
type tokenList struct {
	Tokens []auth.Token
	// Secret is set in the answer to the form that made a token, and never again.
	Secret string
	// Action is where that form goes.
	Action string
	Now    store.Time
}

func (s *Site) listTokens(v *visit, ownerID, secret, action string) (*tokenList, error) {
	tokens, err := s.Accounts.Tokens(v, v.who, ownerID)
	return &tokenList{tokens, secret, action, store.Now()}, err
}

func (s *Site) createToken(v *visit, ownerID string) (string, error) {
	days, err := strconv.Atoi(v.field("days"))
	if err != nil || days < 1 || days > longestTokenDays {
		return "", fault.Invalid.Errorf("a token lasts from 1 to %d days", longestTokenDays)
	}
	_, secret, err := s.Accounts.CreateToken(v, v.who, ownerID, v.field("description"), store.Now().Add(time.Duration(days)*24*time.Hour))
	return secret, err
}

func (s *Site) showTokens(v *visit, secret string) error {
	tokens, err := s.listTokens(v, v.who.ID, secret, tokensPath)
	if err != nil {
		return err
	}
	return v.show("tokens", "Tokens", tokens)
}

func (s *Site) createOwnToken(v *visit) error {
	secret, err := s.createToken(v, v.who.ID)
	if err != nil {
		return err
	}
	return s.showTokens(v, secret)
}
