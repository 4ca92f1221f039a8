package github

import (
	"context"

	sdk "github.com/google/go-github/v93/github"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

func requestOf(p *sdk.PullRequest) forge.Request {
	head, base := p.GetHead(), p.GetBase()
	r := forge.Request{
		Number: p.GetNumber(), Title: p.GetTitle(), WebURL: p.GetHTMLURL(), Author: userOf(p.GetUser()), State: forge.Closed, Draft: p.GetDraft(),
		Fork: head.GetRepo() == nil || head.GetRepo().GetID() != base.GetRepo().GetID(),
		Head: head.GetSHA(), HeadBranch: head.GetRef(), BaseBranch: base.GetRef(), UpdatedAt: p.GetUpdatedAt().Time,
	}
	// Lists leave out the field "merged", and an open request has the commit of a trial merge.
	if !p.GetMergedAt().IsZero() {
		r.State, r.MergeCommit = forge.Merged, p.GetMergeCommitSHA()
	} else if p.GetState() == "open" {
		r.State = forge.Open
	}
	return r
}

func (c *client) OpenRequests(ctx context.Context, repo string) ([]forge.Request, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return c.api.PullRequests.List(ctx, owner, name, &sdk.PullRequestListOptions{State: "open", Sort: "created", Direction: "asc", ListOptions: page})
	})
	return rest.Each(list, requestOf), err
}

func (c *client) Request(ctx context.Context, repo string, number int) (forge.Request, error) {
	owner, name := rest.Split(repo)
	p, _, err := c.api.PullRequests.Get(ctx, owner, name, number)
	return requestOf(p), rest.Cause(err)
}

func (c *client) MergedRequest(ctx context.Context, repo, commit string) (forge.Request, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return c.api.PullRequests.ListPullRequestsWithCommit(ctx, owner, name, commit, &page)
	})
	if err != nil {
		return forge.Request{}, err
	}
	return rest.MergedAs(commit, rest.Each(list, requestOf))
}

func (c *client) Approvers(ctx context.Context, repo string, request forge.Request) ([]forge.User, error) {
	owner, name := rest.Split(repo)
	reviews, err := all(func(page sdk.ListOptions) ([]*sdk.PullRequestReview, *sdk.Response, error) {
		return c.api.PullRequests.ListReviews(ctx, owner, name, request.Number, &page)
	})
	var verdicts []rest.Verdict
	for _, review := range reviews {
		if state := review.GetState(); state != "COMMENTED" && state != "PENDING" {
			verdicts = append(verdicts, rest.Verdict{By: userOf(review.GetUser()), Approves: state == "APPROVED" && review.GetCommitID() == request.Head})
		}
	}
	return rest.Approvers(verdicts), err
}

func (c *client) Comments(ctx context.Context, repo string, number int) ([]forge.Comment, error) {
	owner, name := rest.Split(repo)
	list, err := all(func(page sdk.ListOptions) ([]*sdk.IssueComment, *sdk.Response, error) {
		return c.api.Issues.ListComments(ctx, owner, name, number, &sdk.IssueListCommentsOptions{ListOptions: page})
	})
	return rest.Each(list, func(c *sdk.IssueComment) forge.Comment {
		return forge.Comment{ID: c.GetID(), Author: userOf(c.GetUser()), Body: c.GetBody(), CreatedAt: c.GetCreatedAt().Time, UpdatedAt: c.GetUpdatedAt().Time}
	}), err
}

func (c *client) AddComment(ctx context.Context, repo string, number int, body string) (int64, error) {
	owner, name := rest.Split(repo)
	comment, _, err := c.api.Issues.CreateComment(ctx, owner, name, number, sdk.IssueCommentRequest{Body: body})
	return comment.GetID(), rest.Cause(err)
}

func (c *client) EditComment(ctx context.Context, repo string, _ int, id int64, body string) error {
	owner, name := rest.Split(repo)
	_, _, err := c.api.Issues.UpdateComment(ctx, owner, name, id, sdk.IssueCommentRequest{Body: body})
	return rest.Cause(err)
}
