package api

import (
	"context"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

type tokenHandlers struct {
	DB       *store.DB
	Accounts *auth.Service
}

func (a *tokenHandlers) tokenRoutes() []Route {
	return []Route{
		tfe("GET users/{user}/authentication-tokens", a.listTokens("user")),
		tfe("POST users/{user}/authentication-tokens", a.createToken("user", a.Accounts.CreateToken)),
		tfe("GET teams/{team}/authentication-tokens", a.listTokens("team")),
		tfe("POST teams/{team}/authentication-tokens", a.createToken("team", a.Accounts.CreateToken)),
		tfe("GET organizations/{org}/team-tokens", a.listTeamTokens).filtering("sort"),
		tfe("GET authentication-tokens/{token}", orAgentToken(a.showToken, showAgentToken)),
		tfe("DELETE authentication-tokens/{token}", orAgentToken(func(c *call) error { return c.done(a.Accounts.Revoke(c, c.who, c.param("token"))) }, revokeAgentToken)),

		// These treat a team as having one token: that without a description.
		tfe("GET teams/{team}/authentication-token", a.showSoleToken),
		tfe("POST teams/{team}/authentication-token", a.createToken("team", a.replaceSoleToken)),
		tfe("DELETE teams/{team}/authentication-token", func(c *call) error { return c.done(a.revokeSoleToken(c, c.who, c.param("team"))) }),
	}
}

type tokenAttributes struct {
	Description string     `json:"description,omitzero"`
	ExpiresAt   store.Time `json:"expired-at"`
}

func tokenResource(token auth.Token) resource { return tokenWithSecret(token, "") }

func tokenWithSecret(token auth.Token, secret string) resource {
	r := resource{Type: "authentication-tokens", ID: token.ID, Attributes: struct {
		tokenAttributes
		CreatedAt      store.Time `json:"created-at"`
		LastUsedAt     store.Time `json:"last-used-at"`
		LastCharacters string     `json:"last-characters"`
		Secret         string     `json:"token,omitzero"`
	}{tokenAttributes{token.Description, token.ExpiresAt}, token.CreatedAt, token.LastUsedAt, token.LastCharacters, secret}}
	r.Relationships = relations{}
	if token.OfTeam() {
		r.Relationships["team"] = one("teams", token.OwnerID)
	}
	if makers := token.Makers.V; len(makers) == 1 { // If a token made it, this is the user behind that one.
		r.Relationships["created-by"] = one("users", makers[0])
	}
	return r
}

func (a *tokenHandlers) listTokens(owner string) func(*call) error {
	return func(c *call) error {
		tokens, err := a.Accounts.Tokens(c, c.who, c.param(owner))
		if err != nil {
			return err
		}
		return c.showAll(each(tokens, tokenResource))
	}
}

func (a *tokenHandlers) listTeamTokens(c *call) error {
	page, err := a.Accounts.TeamTokens(c, c.who, c.param("org"), c.query("q"), c.query("sort"), c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, tokenResource)
}

func (a *tokenHandlers) createToken(owner string, create func(context.Context, *auth.Subject, string, string, store.Time) (*auth.Token, string, error)) func(*call) error {
	return func(c *call) error {
		var given tokenAttributes
		if _, err := readInto(c, &given); err != nil {
			return err
		}
		token, secret, err := create(c, c.who, c.param(owner), given.Description, given.ExpiresAt)
		if err != nil {
			return err
		}
		return c.created(tokenWithSecret(*token, secret))
	}
}

func (a *tokenHandlers) showToken(c *call) error {
	token, err := a.Accounts.Token(c, c.who, c.param("token"))
	if err != nil {
		return err
	}
	return c.show(tokenResource(*token))
}

func (a *tokenHandlers) soleToken(ctx context.Context, who *auth.Subject, teamID string) (auth.Token, error) {
	tokens, err := a.Accounts.Tokens(ctx, who, teamID)
	if err != nil {
		return auth.Token{}, err
	}
	if i := slices.IndexFunc(tokens, func(t auth.Token) bool { return t.Description == "" }); i >= 0 {
		return tokens[i], nil
	}
	return auth.Token{}, store.ErrNotFound
}

func (a *tokenHandlers) showSoleToken(c *call) error {
	token, err := a.soleToken(c, c.who, c.param("team"))
	if err != nil {
		return err
	}
	return c.show(tokenResource(token))
}

func (a *tokenHandlers) revokeSoleToken(ctx context.Context, who *auth.Subject, teamID string) error {
	token, err := a.soleToken(ctx, who, teamID)
	if err != nil {
		return err
	}
	return a.Accounts.Revoke(ctx, who, token.ID)
}

func (a *tokenHandlers) replaceSoleToken(ctx context.Context, who *auth.Subject, teamID, description string, expiry store.Time) (token *auth.Token, secret string, err error) {
	err = a.DB.Tx(ctx, func(ctx context.Context) error {
		if err := a.revokeSoleToken(ctx, who, teamID); fault.NotFound.Ignore(err) != nil {
			return err
		}
		token, secret, err = a.Accounts.CreateToken(ctx, who, teamID, description, expiry)
		return err
	})
	return token, secret, err
}
