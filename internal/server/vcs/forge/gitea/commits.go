package gitea

import (
	"context"
	"errors"
	"io"
	"net/url"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

func (c *client) Branch(ctx context.Context, repo, branch string) (forge.Commit, error) {
	owner, name := rest.Split(repo)
	b, _, err := c.with(ctx).GetRepoBranch(owner, name, branch)
	if err != nil {
		return forge.Commit{}, rest.Cause(err)
	}
	head := rest.Value(b).Commit
	if head == nil {
		return forge.Commit{}, rest.ErrNonsense
	}
	author := rest.Value(head.Author)
	return forge.Commit{Hash: head.ID, Message: head.Message, WebURL: head.URL, Author: author.Name, AuthorEmail: author.Email}, nil
}

func (c *client) Tags(ctx context.Context, repo string) (map[string]string, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.Tag, *sdk.Response, error) {
		return c.with(ctx).ListRepoTags(owner, name, sdk.ListRepoTagsOptions{ListOptions: page})
	})
	tags := map[string]string{}
	for _, tag := range list {
		tags[tag.Name] = rest.Value(tag.Commit).SHA
	}
	return tags, err
}

// MergeBase has no call of its own at Gitea. The common ancestors to choose from are the parents of the commits that only b has.
func (c *client) MergeBase(ctx context.Context, repo, a, b string) (string, error) {
	own, err := c.commitsOnlyIn(ctx, repo, b, a)
	if err != nil {
		return "", err
	} else if len(own) == 0 {
		return b, nil
	}
	common := parentsOutside(own)
	if len(common) == 0 {
		return "", &forge.Error{Reason: forge.ErrNotFound, Detail: "the commits have no common ancestor"}
	}
	best := common[0]
	for _, other := range common[1:] {
		if ahead, err := c.commitsOnlyIn(ctx, repo, best, other); err != nil {
			return "", err
		} else if len(ahead) == 0 {
			best = other
		}
	}
	return best, nil
}

func (c *client) commitsOnlyIn(ctx context.Context, repo, head, not string) ([]*sdk.Commit, error) {
	owner, name := rest.Split(repo)
	commits, err := all(func(page sdk.ListOptions) ([]*sdk.Commit, *sdk.Response, error) {
		return c.with(ctx).ListRepoCommits(owner, name, sdk.ListCommitOptions{ListOptions: page, SHA: head, Not: not})
	})
	return commits, c.unlessMissing(ctx, repo, not, err)
}

// unlessMissing is for the calls that Gitea answers with 500 if it lacks a commit.
func (c *client) unlessMissing(ctx context.Context, repo, commit string, err error) error {
	if errors.Is(err, forge.ErrDown) {
		owner, name := rest.Split(repo)
		if _, _, missing := c.with(ctx).GetSingleCommit(owner, name, commit); errors.Is(missing, forge.ErrNotFound) {
			return rest.Cause(missing)
		}
	}
	return err
}

func parentsOutside(commits []*sdk.Commit) (parents []string) {
	inside := map[string]bool{}
	for _, commit := range commits {
		inside[rest.Value(commit.CommitMeta).SHA] = true
	}
	for _, commit := range commits {
		for _, parent := range commit.Parents {
			if hash := rest.Value(parent).SHA; !inside[hash] && !slices.Contains(parents, hash) {
				parents = append(parents, hash)
			}
		}
	}
	return parents
}

func (c *client) ChangedFiles(ctx context.Context, repo, from, to string) ([]string, error) {
	return rest.TreeLister(func(hash string, recursive bool) ([]rest.Entry, bool, error) {
		return c.tree(ctx, repo, hash, recursive)
	}).ChangedFiles(from, to)
}

// tree reads only the first page of a recursive list, since Gitea walks the whole tree again for each.
func (c *client) tree(ctx context.Context, repo, hash string, recursive bool) (entries []rest.Entry, whole bool, _ error) {
	owner, name := rest.Split(repo)
	for page := 1; ; page++ {
		tree, _, err := c.with(ctx).GetTrees(owner, name, sdk.ListTreeOptions{ListOptions: sdk.ListOptions{Page: page}, Ref: hash, Recursive: recursive})
		if errors.Is(err, forge.ErrRejected) {
			return nil, false, &forge.Error{Reason: forge.ErrNotFound, Detail: "there is no commit " + hash}
		} else if err != nil {
			return nil, false, err
		}
		for _, e := range tree.Entries {
			entries = append(entries, rest.Entry{Path: e.Path, Mode: e.Mode, Hash: e.SHA, Folder: e.Type == "tree"})
		}
		if whole = len(entries) >= tree.TotalCount; whole || recursive || len(tree.Entries) == 0 {
			return entries, whole, nil
		}
	}
}

func (c *client) Archive(ctx context.Context, repo, commit string) (io.ReadCloser, error) {
	archive, err := rest.Download(ctx, c.http, c.url+APIPath+"/repos/"+repo+"/archive/"+url.PathEscape(commit)+".tar.gz")
	return archive, c.unlessMissing(ctx, repo, commit, err)
}

func (c *client) SetStatus(ctx context.Context, repo, commit string, status forge.Status) error {
	owner, name := rest.Split(repo)
	_, _, err := c.with(ctx).CreateStatus(owner, name, commit, sdk.CreateStatusOption{
		State: sdk.StatusState(status.State), Context: status.Context, Description: rest.Description(status.Description), TargetURL: status.TargetURL,
	})
	return rest.Cause(err)
}
