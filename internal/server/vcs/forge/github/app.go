package github

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	sdk "github.com/google/go-github/v93/github"

	"loam/internal/server/base/fault"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

const (
	// GitHub takes an App's own token for at most ten minutes, by its own clock.
	appTokenLife = 9 * time.Minute
	clockSlack   = time.Minute
	// renewBefore is how long an installation's token must still last to be used.
	renewBefore = 5 * time.Minute
)

// app acts as one installation of a GitHub App.
type app struct {
	*client
	// itself acts as the App, which may do little but get tokens for its installations.
	itself       *client
	installation int64
	token        atomic.Pointer[sdk.InstallationToken]
}

// NewApp makes a client that acts as an installation of a GitHub App, whose private key is in PEM.
func NewApp(api rest.API, appID, installationID int64, privateKey string) (forge.Client, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(privateKey))
	if err != nil {
		return nil, fault.Invalid.Errorf("the private key is not an RSA key in PEM, as GitHub issues it")
	}
	a := &app{installation: installationID}
	a.itself, err = newClient(api, func(context.Context) (string, error) {
		now := time.Now()
		return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer: strconv.FormatInt(appID, 10), IssuedAt: jwt.NewNumericDate(now.Add(-clockSlack)), ExpiresAt: jwt.NewNumericDate(now.Add(appTokenLife)),
		}).SignedString(key)
	})
	if err != nil {
		return nil, err
	}
	a.client, err = newClient(api, a.installationToken)
	return a, err
}

// installationToken may get several at once, which does no harm.
func (a *app) installationToken(ctx context.Context) (string, error) {
	if token := a.token.Load(); time.Until(token.GetExpiresAt().Time) > renewBefore {
		return token.GetToken(), nil
	}
	token, _, err := a.itself.api.Apps.CreateInstallationToken(ctx, a.installation, nil)
	if errors.Is(err, forge.ErrNotFound) { // That would pass for the answer to the call that needs the token.
		return "", &forge.Error{Reason: forge.ErrDenied, Detail: fmt.Sprintf("the GitHub App has no installation %d", a.installation)}
	}
	a.token.Store(token)
	return token.GetToken(), rest.Cause(err)
}

func (a *app) Account(ctx context.Context) (forge.User, error) {
	self, _, err := a.itself.api.Apps.Get(ctx, "")
	if err != nil {
		return forge.User{}, rest.Cause(err)
	}
	bot, _, err := a.api.Users.Get(ctx, self.GetSlug()+"[bot]")
	return userOf(bot), rest.Cause(err)
}

func (a *app) Repositories(ctx context.Context) ([]forge.Repository, error) {
	list, err := all(func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		list, response, err := a.api.Apps.ListRepos(ctx, &page)
		return rest.Value(list).Repositories, response, err
	})
	return rest.Each(list, repositoryOf), err
}
