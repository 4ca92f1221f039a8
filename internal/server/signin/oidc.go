package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"loam/internal/server/auth"
	"loam/internal/server/fault"
)

const (
	// VisitLife is how long a user may take at the provider.
	VisitLife       = 15 * time.Minute
	visitPurpose    = "oidc visit 1"
	providerTimeout = 20 * time.Second
)

// OIDC is the operator's OpenID provider, and what it knows this server by.
type OIDC struct{ Issuer, ClientID, ClientSecret string }

// discover asks the provider for its endpoints at each use, so that the server starts while the provider is down.
func (o OIDC) discover(ctx context.Context, callback string) (*oidc.Provider, *oauth2.Config, error) {
	if o.Issuer == "" {
		return nil, nil, fault.NotFound.Errorf("this server has no single sign-on")
	}
	provider, err := oidc.NewProvider(ctx, o.Issuer)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot discover the OpenID provider: %w", err)
	}
	return provider, &oauth2.Config{
		ClientID: o.ClientID, ClientSecret: o.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: callback,
		Scopes: []string{oidc.ScopeOpenID, "profile", "email"},
	}, nil
}

func impatient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

// Visit returns the provider's page, and a ticket that only the same browser may bring back to ByOIDC.
// The ticket carries next, the page to go on to.
func (s *Service) Visit(ctx context.Context, callback, next string) (page, ticket string, err error) {
	_, client, err := s.OIDC.discover(impatient(ctx), callback)
	if err != nil {
		return "", "", err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	visit := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	page = client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier))
	return page, s.DB.Sign(visitPurpose, visit.Encode(), VisitLife), nil
}

// ByOIDC begins a session from the provider's answer to a Visit.
func (s *Service) ByOIDC(ctx context.Context, callback, ticket string, answer url.Values) (secret, next string, err error) {
	encoded, err := s.DB.Verify(visitPurpose, ticket)
	visit, _ := url.ParseQuery(encoded) // Visit wrote it
	switch {
	case err != nil || answer.Get("state") != visit.Get("state"):
		return "", "", fault.Anonymous.Errorf("that sign-in took too long, or did not begin in this browser; try again")
	case answer.Has("error"):
		return "", "", fault.Anonymous.Errorf("the identity provider refused: %s", answer.Get("error"))
	}
	identity, err := s.OIDC.redeem(impatient(ctx), callback, answer.Get("code"), visit.Get("verifier"))
	if err != nil {
		return "", "", err
	} else if identity.Nonce != visit.Get("nonce") || identity.Subject == "" {
		return "", "", fault.Anonymous.Errorf("the identity provider's answer is not for this sign-in; try again")
	}
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		user, err := s.userOf(ctx, identity)
		if err == nil {
			secret, err = s.begin(ctx, user, "", "by OpenID Connect")
		}
		return err
	})
	return secret, visit.Get("next"), err
}

func (o OIDC) redeem(ctx context.Context, callback, code, verifier string) (*oidc.IDToken, error) {
	provider, client, err := o.discover(ctx, callback)
	if err != nil {
		return nil, err
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return nil, fmt.Errorf("the OpenID provider gave no token: %w", err)
	}
	signed, _ := tokens.Extra("id_token").(string) // Verify refuses an empty one
	return provider.Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, signed)
}

// userOf goes by issuer and subject alone: a name or an address is whatever the provider lets its users claim.
func (s *Service) userOf(ctx context.Context, identity *oidc.IDToken) (*auth.User, error) {
	var id string
	err := s.DB.Get(ctx, &id, `SELECT user_id FROM identities WHERE issuer = $1 AND subject = $2`, identity.Issuer, identity.Subject)
	if fault.NotFound.Is(err) {
		return s.enrol(ctx, identity)
	} else if err != nil {
		return nil, err
	}
	return s.user(ctx, id)
}

var notInName = regexp.MustCompile(`^\.|[^a-z0-9_.-]`)

// enrol makes a user who is in no team, under a name that no other has.
func (s *Service) enrol(ctx context.Context, identity *oidc.IDToken) (*auth.User, error) {
	var claims struct {
		Username string `json:"preferred_username"`
		Email    string `json:"email"`
		// Verified is a string at some providers.
		Verified any `json:"email_verified"`
	}
	if err := identity.Claims(&claims); err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(cmp.Or(claims.Username, claims.Email), "@")
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	name = cmp.Or(name[:min(len(name), 64)], "user")
	var taken bool
	if err := s.DB.Get(ctx, &taken, `SELECT EXISTS (SELECT 1 FROM users WHERE LOWER(username) = $1)`, name); err != nil {
		return nil, err
	} else if taken {
		name += "-" + strings.ToLower(rand.Text()[:6])
	}
	if claims.Verified != true && claims.Verified != "true" { // Owners can add members by their address.
		claims.Email = ""
	}
	user, err := s.Accounts.CreateUser(ctx, auth.System, name, claims.Email, "", false)
	if err != nil {
		return nil, err
	}
	return user, s.DB.Exec(ctx, `INSERT INTO identities (issuer, subject, user_id) VALUES ($1, $2, $3)`, identity.Issuer, identity.Subject, user.ID)
}

// IsFederated reports whether a user came from an OpenID provider.
func (s *Service) IsFederated(ctx context.Context, who *auth.Subject) (federated bool, err error) {
	err = s.DB.Get(ctx, &federated, `SELECT EXISTS (SELECT 1 FROM identities WHERE user_id = $1)`, who.ID)
	return federated, err
}
