package gitea

import (
	"cmp"
	"context"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

func requestOf(p *sdk.PullRequest) forge.Request {
	head, base := rest.Value(p.Head), rest.Value(p.Base)
	r := forge.Request{
		Number: int(p.Index), Title: p.Title, WebURL: p.HTMLURL, Author: userOf(p.Poster), State: forge.Closed, Draft: p.Draft,
		// A request that was pushed to refs/for has no branch, and needs no right to write.
		Fork: head.RepoID != base.RepoID || head.Name == "",
		Head: head.Sha, HeadBranch: head.Name, BaseBranch: base.Ref, UpdatedAt: rest.Value(p.Updated),
	}
	if p.HasMerged {
		r.State, r.MergeCommit = forge.Merged, rest.Value(p.MergedCommitID)
	} else if p.State == sdk.StateOpen {
		r.State = forge.Open
	}
	return r
}

func oneRequest(p *sdk.PullRequest, _ *sdk.Response, err error) (forge.Request, error) {
	if err != nil {
		return forge.Request{}, rest.Cause(err)
	} else if p == nil {
		return forge.Request{}, rest.ErrNonsense
	}
	return requestOf(p), nil
}

func (c *client) OpenRequests(ctx context.Context, repo string) ([]forge.Request, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return c.with(ctx).ListRepoPullRequests(owner, name, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen, Sort: "oldest"})
	})
	return rest.Each(list, requestOf), err
}

func (c *client) Request(ctx context.Context, repo string, number int) (forge.Request, error) {
	owner, name := rest.Split(repo)
	return oneRequest(c.with(ctx).GetPullRequest(owner, name, int64(number)))
}

func (c *client) MergedRequest(ctx context.Context, repo, commit string) (forge.Request, error) {
	owner, name := rest.Split(repo)
	return oneRequest(c.with(ctx).GetCommitPullRequest(owner, name, commit))
}

func (c *client) Approvers(ctx context.Context, repo string, request forge.Request) ([]forge.User, error) {
	owner, name := rest.Split(repo)
	reviews, err := all(func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return c.with(ctx).ListPullReviews(owner, name, int64(request.Number), sdk.ListPullReviewsOptions{ListOptions: page})
	})
	slices.SortFunc(reviews, func(a, b *sdk.PullReview) int { return cmp.Compare(a.ID, b.ID) })
	var verdicts []rest.Verdict
	for _, review := range reviews {
		if approved := review.State == sdk.ReviewStateApproved; approved || review.State == sdk.ReviewStateRequestChanges {
			verdicts = append(verdicts, rest.Verdict{By: userOf(review.Reviewer), Approves: approved && !review.Dismissed && review.CommitID == request.Head})
		}
	}
	return rest.Approvers(verdicts), err
}

func (c *client) Comments(ctx context.Context, repo string, number int) ([]forge.Comment, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return c.with(ctx).ListIssueComments(owner, name, int64(number), sdk.ListIssueCommentOptions{ListOptions: page})
	})
	return rest.Each(list, func(c *sdk.Comment) forge.Comment {
		return forge.Comment{ID: c.ID, Author: userOf(c.Poster), Body: c.Body, CreatedAt: c.Created, UpdatedAt: c.Updated}
	}), err
}

func (c *client) AddComment(ctx context.Context, repo string, number int, body string) (int64, error) {
	owner, name := rest.Split(repo)
	comment, _, err := c.with(ctx).CreateIssueComment(owner, name, int64(number), sdk.CreateIssueCommentOption{Body: body})
	return rest.Value(comment).ID, rest.Cause(err)
}

func (c *client) EditComment(ctx context.Context, repo string, _ int, id int64, body string) error {
	owner, name := rest.Split(repo)
	_, _, err := c.with(ctx).EditIssueComment(owner, name, id, sdk.EditIssueCommentOption{Body: body})
	return rest.Cause(err)
}
