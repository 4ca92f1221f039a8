// Package github is the forge.Client for GitHub and GitHub Enterprise Server.
package github

import (
	"context"
	"errors"
	"net/http"

	sdk "github.com/google/go-github/v93/github"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

type client struct {
	api  *sdk.Client
	url  string
	http *http.Client
}

// New makes a client that acts as the owner of an access token.
func New(api rest.API, token string) (forge.Client, error) { return newClient(api, rest.Token(token)) }

func newClient(api rest.API, token rest.TokenSource) (*client, error) {
	c := &client{url: api.URL.String() + "/", http: api.Client(token)}
	var err error
	c.api, err = sdk.NewClient(sdk.WithHTTPClient(c.http), sdk.WithURLs(&c.url, &c.url), sdk.WithDisableRateLimitCheck())
	return c, err
}

func all[T any](get func(sdk.ListOptions) ([]*T, *sdk.Response, error)) ([]*T, error) {
	return rest.All(func(page int) ([]*T, bool, error) {
		items, response, err := get(sdk.ListOptions{Page: page, PerPage: rest.PageSize})
		return items, err == nil && response.NextPage > 0, err
	})
}

func userOf(u *sdk.User) forge.User { return forge.User{ID: u.GetID(), Name: u.GetLogin()} }

func (c *client) Account(ctx context.Context) (forge.User, error) {
	user, _, err := c.api.Users.Get(ctx, "")
	return userOf(user), rest.Cause(err)
}

func repositoryOf(r *sdk.Repository) forge.Repository {
	return forge.Repository{Name: r.GetFullName(), DefaultBranch: r.GetDefaultBranch(), CloneURL: r.GetCloneURL(), WebURL: r.GetHTMLURL(), Private: r.GetPrivate()}
}

func (c *client) Repositories(ctx context.Context) ([]forge.Repository, error) {
	list, err := all(func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return c.api.Repositories.ListByAuthenticatedUser(ctx, &sdk.RepositoryListByAuthenticatedUserOptions{ListOptions: page})
	})
	return rest.Each(list, repositoryOf), err
}

func (c *client) Repository(ctx context.Context, repo string) (forge.Repository, error) {
	owner, name := rest.Split(repo)
	r, _, err := c.api.Repositories.Get(ctx, owner, name)
	return repositoryOf(r), rest.Cause(err)
}

func (c *client) CanWrite(ctx context.Context, repo string, user forge.User) (bool, error) {
	owner, name := rest.Split(repo)
	right, _, err := c.api.Repositories.GetPermissionLevel(ctx, owner, name, user.Name)
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	return right.GetUser().GetID() == user.ID && (right.GetPermission() == "write" || right.GetPermission() == "admin"), rest.Cause(err)
}

func (c *client) AddWebhook(ctx context.Context, repo, url, secret string) error {
	if err := c.RemoveWebhook(ctx, repo, url); err != nil {
		return err
	}
	owner, name := rest.Split(repo)
	_, _, err := c.api.Repositories.CreateHook(ctx, owner, name, &sdk.Hook{
		Active: new(true), Config: &sdk.HookConfig{URL: &url, ContentType: new("json"), Secret: &secret},
		Events: []string{"push", "pull_request", "pull_request_review", "issue_comment"},
	})
	return rest.Cause(err)
}

func (c *client) RemoveWebhook(ctx context.Context, repo, url string) error {
	owner, name := rest.Split(repo)
	hooks, err := all(func(page sdk.ListOptions) ([]*sdk.Hook, *sdk.Response, error) {
		return c.api.Repositories.ListHooks(ctx, owner, name, &page)
	})
	for _, hook := range hooks {
		if hook.GetConfig().GetURL() == url && err == nil {
			_, err = c.api.Repositories.DeleteHook(ctx, owner, name, hook.GetID())
		}
	}
	return rest.Cause(err)
}
