package gitlab

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

// approvalNote is what GitLab itself writes when a user approves.
const approvalNote = "approved this merge request"

func userOf(u *sdk.BasicUser) forge.User {
	return forge.User{ID: rest.Value(u).ID, Name: rest.Value(u).Username}
}

func requestOf(m *sdk.BasicMergeRequest) forge.Request {
	r := forge.Request{
		Number: int(m.IID), Title: m.Title, WebURL: m.WebURL, Author: userOf(m.Author), State: forge.Open, Draft: m.Draft,
		Fork: m.SourceProjectID != m.TargetProjectID, Head: m.SHA, HeadBranch: m.SourceBranch, BaseBranch: m.TargetBranch, UpdatedAt: rest.Value(m.UpdatedAt),
	}
	switch m.State { // While it is being merged, it is "locked".
	case "merged":
		// A fast-forward makes no merge commit.
		r.State, r.MergeCommit = forge.Merged, cmp.Or(m.MergeCommitSHA, m.SquashCommitSHA, m.SHA)
	case "closed":
		r.State = forge.Closed
	}
	return r
}

func (c *client) OpenRequests(ctx context.Context, repo string) ([]forge.Request, error) {
	list, err := all(func(page sdk.ListOptions) ([]*sdk.BasicMergeRequest, *sdk.Response, error) {
		return c.api.MergeRequests.ListProjectMergeRequests(repo,
			&sdk.ListProjectMergeRequestsOptions{ListOptions: page, State: new("opened"), OrderBy: new("created_at"), Sort: new("asc")}, sdk.WithContext(ctx))
	})
	return rest.Each(list, requestOf), err
}

func (c *client) Request(ctx context.Context, repo string, number int) (forge.Request, error) {
	m, _, err := c.api.MergeRequests.GetMergeRequest(repo, int64(number), nil, sdk.WithContext(ctx))
	return requestOf(new(rest.Value(m).BasicMergeRequest)), rest.Cause(err)
}

func (c *client) MergedRequest(ctx context.Context, repo, commit string) (forge.Request, error) {
	list, err := all(func(page sdk.ListOptions) ([]*sdk.BasicMergeRequest, *sdk.Response, error) {
		return c.api.Commits.ListMergeRequestsByCommit(repo, commit, sdk.WithContext(ctx), sdk.WithOffsetPaginationParameters(page.Page))
	})
	if err != nil {
		return forge.Request{}, err
	}
	return rest.MergedAs(commit, rest.Each(list, requestOf))
}

// Approvers goes by time, since GitLab's approvals name no commit, and by default outlast a push.
func (c *client) Approvers(ctx context.Context, repo string, request forge.Request) (users []forge.User, _ error) {
	approvals, _, err := c.api.MergeRequestApprovals.GetConfiguration(repo, int64(request.Number), sdk.WithContext(ctx))
	if err != nil || len(rest.Value(approvals).ApprovedBy) == 0 {
		return nil, rest.Cause(err)
	}
	pushed, err := c.headSince(ctx, repo, request)
	if err != nil || pushed.IsZero() {
		return nil, err
	}
	for _, approval := range approvals.ApprovedBy {
		user, at := userOf(rest.Value(approval).User), rest.Value(rest.Value(approval).ApprovedAt)
		if at.IsZero() { // Older releases tell the time only in a note.
			if at, err = c.approvalNoted(ctx, repo, request.Number, user); err != nil {
				return nil, err
			}
		}
		if at.After(pushed) {
			users = append(users, user)
		}
	}
	return users, nil
}

// headSince is when a request got its Head. It is zero if the request has another by now.
func (c *client) headSince(ctx context.Context, repo string, request forge.Request) (since time.Time, _ error) {
	versions, err := all(func(page sdk.ListOptions) ([]*sdk.MergeRequestDiffVersion, *sdk.Response, error) {
		return c.api.MergeRequests.GetMergeRequestDiffVersions(repo, int64(request.Number), &sdk.GetMergeRequestDiffVersionsOptions{ListOptions: page}, sdk.WithContext(ctx))
	})
	slices.SortFunc(versions, func(a, b *sdk.MergeRequestDiffVersion) int { return cmp.Compare(b.ID, a.ID) })
	for _, version := range versions {
		if version.HeadCommitSHA != request.Head {
			break
		}
		since = rest.Value(version.CreatedAt)
	}
	return since, err
}

func (c *client) approvalNoted(ctx context.Context, repo string, number int, user forge.User) (at time.Time, _ error) {
	notes, err := c.notes(ctx, repo, number)
	for _, note := range notes {
		if note.System && note.Body == approvalNote && note.Author.ID == user.ID {
			at = rest.Value(note.CreatedAt)
		}
	}
	return at, err
}

func (c *client) notes(ctx context.Context, repo string, number int) ([]*sdk.Note, error) {
	return all(func(page sdk.ListOptions) ([]*sdk.Note, *sdk.Response, error) {
		return c.api.Notes.ListMergeRequestNotes(repo, int64(number),
			&sdk.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: new("created_at"), Sort: new("asc")}, sdk.WithContext(ctx))
	})
}

func (c *client) Comments(ctx context.Context, repo string, number int) ([]forge.Comment, error) {
	notes, err := c.notes(ctx, repo, number)
	return rest.Each(slices.DeleteFunc(notes, func(n *sdk.Note) bool { return n.System || n.Position != nil }), func(n *sdk.Note) forge.Comment {
		return forge.Comment{
			ID: n.ID, Author: forge.User{ID: n.Author.ID, Name: n.Author.Username}, Body: n.Body,
			CreatedAt: rest.Value(n.CreatedAt), UpdatedAt: rest.Value(n.UpdatedAt),
		}
	}), err
}

func (c *client) AddComment(ctx context.Context, repo string, number int, body string) (int64, error) {
	note, _, err := c.api.Notes.CreateMergeRequestNote(repo, int64(number), &sdk.CreateMergeRequestNoteOptions{Body: &body}, sdk.WithContext(ctx))
	return rest.Value(note).ID, rest.Cause(err)
}

func (c *client) EditComment(ctx context.Context, repo string, number int, id int64, body string) error {
	_, _, err := c.api.Notes.UpdateMergeRequestNote(repo, int64(number), id, &sdk.UpdateMergeRequestNoteOptions{Body: &body}, sdk.WithContext(ctx))
	return rest.Cause(err)
}
