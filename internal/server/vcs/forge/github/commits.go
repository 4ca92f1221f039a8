package github

import (
	"context"
	"io"
	"net/url"

	sdk "github.com/google/go-github/v93/github"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

func (c *client) Branch(ctx context.Context, repo, branch string) (forge.Commit, error) {
	const redirects = 2 // for a repository and a branch that have both been renamed
	owner, name := rest.Split(repo)
	b, _, err := c.api.Repositories.GetBranch(ctx, owner, name, branch, redirects)
	head := b.GetCommit()
	if err == nil && head == nil {
		err = rest.ErrNonsense
	}
	author := head.GetCommit().GetAuthor()
	return forge.Commit{
		Hash: head.GetSHA(), Message: head.GetCommit().GetMessage(), WebURL: head.GetHTMLURL(), Author: author.GetName(), AuthorEmail: author.GetEmail(),
	}, rest.Cause(err)
}

func (c *client) Tags(ctx context.Context, repo string) (map[string]string, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.RepositoryTag, *sdk.Response, error) {
		return c.api.Repositories.ListTags(ctx, owner, name, &page)
	})
	tags := map[string]string{}
	for _, tag := range list {
		tags[tag.GetName()] = tag.GetCommit().GetSHA()
	}
	return tags, err
}

func (c *client) MergeBase(ctx context.Context, repo, a, b string) (string, error) {
	owner, name := rest.Split(repo)
	comparison, _, err := c.api.Repositories.CompareCommits(ctx, owner, name, a, b, &sdk.ListOptions{PerPage: 1})
	base := comparison.GetMergeBaseCommit().GetSHA()
	if err == nil && base == "" {
		err = rest.ErrNonsense
	}
	return base, rest.Cause(err)
}

func (c *client) ChangedFiles(ctx context.Context, repo, from, to string) ([]string, error) {
	owner, name := rest.Split(repo)
	return rest.TreeLister(func(hash string, recursive bool) ([]rest.Entry, bool, error) {
		tree, _, err := c.api.Git.GetTree(ctx, owner, name, hash, recursive)
		return rest.Each(rest.Value(tree).Entries, func(e *sdk.TreeEntry) rest.Entry {
			return rest.Entry{Path: e.GetPath(), Mode: e.GetMode(), Hash: e.GetSHA(), Folder: e.GetType() == "tree"}
		}), !tree.GetTruncated(), err
	}).ChangedFiles(from, to)
}

func (c *client) Archive(ctx context.Context, repo, commit string) (io.ReadCloser, error) {
	return rest.Download(ctx, c.http, c.url+"repos/"+repo+"/tarball/"+url.PathEscape(commit))
}

func (c *client) SetStatus(ctx context.Context, repo, commit string, status forge.Status) error {
	owner, name := rest.Split(repo)
	given := sdk.RepoStatus{State: new(string(status.State)), Context: &status.Context, Description: new(rest.Description(status.Description))}
	if status.TargetURL != "" {
		given.TargetURL = &status.TargetURL
	}
	_, _, err := c.api.Repositories.CreateStatus(ctx, owner, name, commit, given)
	return rest.Cause(err)
}
