// Package gitea is the forge.Client for Gitea.
package gitea

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

// APIPath ends the URL of every Gitea's API.
const APIPath = "/api/v1"

type client struct {
	url  string
	http *http.Client
}

// New makes a client that acts as the owner of an access token.
func New(api rest.API, token string) forge.Client {
	return &client{strings.TrimSuffix(api.URL.String(), APIPath), api.Client(rest.Token(token))}
}

// with makes the library's client, which holds the context of its calls.
func (c *client) with(ctx context.Context) *sdk.Client {
	made, _ := sdk.NewClient(c.url, sdk.SetHTTPClient(c.http), sdk.SetContext(ctx), sdk.SetGiteaVersion("")) // it fails only in asking for the version
	return made
}

// all reads a whole list. Some of Gitea's have a total but no link to the next page, and some come whole whatever page is asked for.
func all[T any](get func(sdk.ListOptions) ([]*T, *sdk.Response, error)) ([]*T, error) {
	read := 0
	return rest.All(func(page int) ([]*T, bool, error) {
		items, response, err := get(sdk.ListOptions{Page: page, PageSize: rest.PageSize})
		if err != nil {
			return nil, false, err
		}
		read += len(items)
		total, _ := strconv.Atoi(response.Header.Get("X-Total-Count")) // without one, the link decides
		return items, response.NextPage > 0 || len(items) > 0 && read < total, nil
	})
}

func userOf(u *sdk.User) forge.User {
	return forge.User{ID: rest.Value(u).ID, Name: rest.Value(u).UserName}
}

func (c *client) Account(ctx context.Context) (forge.User, error) {
	user, _, err := c.with(ctx).GetMyUserInfo()
	return userOf(user), rest.Cause(err)
}

func repositoryOf(r *sdk.Repository) forge.Repository {
	return forge.Repository{
		Name: r.FullName, DefaultBranch: r.DefaultBranch, CloneURL: r.CloneURL, WebURL: r.HTMLURL,
		Private: r.Private || r.Internal || rest.Value(r.Owner).Visibility != sdk.VisibleTypePublic,
	}
}

func (c *client) Repositories(ctx context.Context) ([]forge.Repository, error) {
	list, err := all(func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return c.with(ctx).ListMyRepos(sdk.ListReposOptions{ListOptions: page})
	})
	return rest.Each(list, repositoryOf), err
}

func (c *client) Repository(ctx context.Context, repo string) (forge.Repository, error) {
	r, _, err := c.with(ctx).GetRepo(rest.Split(repo))
	if err != nil {
		return forge.Repository{}, rest.Cause(err)
	}
	return repositoryOf(r), nil
}

func (c *client) CanWrite(ctx context.Context, repo string, user forge.User) (bool, error) {
	if user.Name == "" {
		return false, nil
	}
	owner, name := rest.Split(repo)
	right, _, err := c.with(ctx).CollaboratorPermission(owner, name, user.Name)
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	} else if err != nil || right == nil {
		return false, rest.Cause(err)
	}
	return userOf(right.User).ID == user.ID && slices.Contains([]sdk.AccessMode{sdk.AccessModeWrite, sdk.AccessModeAdmin, sdk.AccessModeOwner}, right.Permission), nil
}

func (c *client) AddWebhook(ctx context.Context, repo, url, secret string) error {
	if err := c.RemoveWebhook(ctx, repo, url); err != nil {
		return err
	}
	owner, name := rest.Split(repo)
	_, _, err := c.with(ctx).CreateRepoHook(owner, name, sdk.CreateHookOption{
		Type: sdk.HookTypeGitea, Active: true, Config: map[string]string{"url": url, "content_type": "json", "secret": secret},
		Events: []string{"push", "pull_request_only", "pull_request_sync", "pull_request_comment", "pull_request_review"},
	})
	return rest.Cause(err)
}

func (c *client) RemoveWebhook(ctx context.Context, repo, url string) error {
	owner, name := rest.Split(repo)
	hooks, err := all(func(page sdk.ListOptions) ([]*sdk.Hook, *sdk.Response, error) {
		return c.with(ctx).ListRepoHooks(owner, name, sdk.ListHooksOptions{ListOptions: page})
	})
	for _, hook := range hooks {
		if hook.Config["url"] == url && err == nil {
			_, err = c.with(ctx).DeleteRepoHook(owner, name, hook.ID)
		}
	}
	return rest.Cause(err)
}
