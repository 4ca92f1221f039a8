package flow

import (
	"context"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
)

// overview is all that has come of a request.
type overview struct {
	request *Request
	review  *changeset
	// plans are the review's steps, and applies the last step that applies the request in each workspace.
	plans, applies []*stepView
}

func (s *Service) overview(ctx context.Context, r *Request) (o overview, err error) {
	o.request = r
	if o.review, err = s.changeset(ctx, r.ReviewID); err != nil {
		return o, err
	}
	if o.plans, err = s.viewSteps(ctx, `changeset_id = $1`, r.ReviewID); err != nil {
		return o, err
	}
	applies, err := s.viewSteps(ctx, `id IN (SELECT step_id FROM step_requests WHERE request_id = $1)`, r.ID)
	for _, v := range slices.DeleteFunc(applies, (*stepView).isHidden) {
		// After an early apply, the merge's run tells more only if it has something to do.
		if i := indexOf(o.applies, v.WorkspaceID); i < 0 {
			o.applies = append(o.applies, v)
		} else if !o.applies[i].succeeded() || !v.succeeded() || v.run.HasChanges {
			o.applies[i] = v
		}
	}
	o.plans = slices.DeleteFunc(o.plans, (*stepView).isHidden)
	return o, err
}

func indexOf(views []*stepView, workspaceID string) int {
	return slices.IndexFunc(views, func(v *stepView) bool { return v.WorkspaceID == workspaceID })
}

// describe gives what the comment and the request's page say. The paths of pages come after base.
func (o overview) describe(base string) comment.Review {
	c := o.review
	described := comment.Review{Commit: c.Origin.V.ShortCommit(), URL: base + o.request.Path(), Planning: c.EndedAt == 0, Notices: o.notices()}
	if c.Unread || c.Failure != "" || len(o.plans) == 0 && c.EndedAt != 0 {
		_, described.Headline = c.standing(nil)
	}
	rows := slices.Clone(o.plans)
	for _, v := range o.applies {
		if indexOf(rows, v.WorkspaceID) < 0 {
			rows = append(rows, v)
		}
	}
	for _, v := range rows {
		described.Workspaces = append(described.Workspaces, o.row(v, base))
	}
	return described
}

func (o overview) row(v *stepView, base string) comment.Workspace {
	row := comment.Workspace{Name: v.workspace.Name, URL: base + v.path(), Status: comment.Say("Not planned")}
	if v.Purpose == review {
		state, status := v.standing()
		row.Status, row.Failed, row.Plan, row.Findings = status, state == forge.Failure, v.report.Plan, v.report.Findings
		for _, other := range o.plans {
			if v.run != nil && slices.Contains(v.run.Upstream.V, other.RunID) {
				row.Upstream = append(row.Upstream, other.workspace.Name)
			}
		}
	}
	if i := indexOf(o.applies, v.WorkspaceID); i >= 0 {
		apply := o.applies[i]
		_, row.Apply = apply.standing()
		row.ApplyURL, row.Findings = base+apply.path(), slices.Concat(row.Findings, apply.report.Findings)
		if apply.run != nil && apply.run.Confirmable() {
			for _, loss := range apply.run.Unreviewed() {
				row.Unreviewed = append(row.Unreviewed, comment.Change{Verb: loss.Verb, Address: loss.Address})
			}
		}
	}
	return row
}

func (o overview) notices() (notices []comment.Phrase) {
	add := func(when bool, format string, args ...string) {
		if when {
			notices = append(notices, comment.Say(format, args...))
		}
	}
	r, c := o.request, o.review
	open := r.State == forge.Open
	add(c.Failure != "", "Nothing was planned: %s.", c.Failure)
	add(open && o.awaitsAllowance(), "This request comes from a fork, or from someone without write access, and a plan runs its code with the workspaces' secrets. "+
		"Once a member has read it, they can allow this commit in Loam, or comment %s.", "loam allow "+c.Hash)
	add(open && c.Behind && len(o.plans) > 0, "This commit lacks some of %s, so its plans may undo changes that its merge will keep.", c.Branch)
	add(open && c.EndedAt != 0 && len(o.applies) == 0 && slices.ContainsFunc(o.plans, func(v *stepView) bool {
		return v.workspace.ApplyBeforeMerge && v.succeeded() && v.hasChanges()
	}), "Once this request is approved, comment `loam apply` to apply it before the merge.")
	add(r.State == forge.Closed && len(o.applies) > 0, "This request was closed after an apply. Start a run in its workspaces to bring them back to %s.", c.Branch)
	add(open && r.Answer.V.Format != "", r.Answer.V.Format, r.Answer.V.Args...)
	return notices
}

func (o overview) awaitsAllowance() bool {
	return o.review.Unread || o.review.Untrusted && slices.ContainsFunc(o.plans, func(v *stepView) bool { return v.State == waiting && v.Note.V.Format != "" })
}

// Page is a request as one user may see it.
type Page struct {
	*Request
	Organization, Repository string
	// Commit is the head that has been planned, or that waits for that.
	Commit, CommitURL string
	// Review has only the workspaces that the user may read.
	Review                    comment.Review
	AwaitsAllowance, MayAllow bool
}

// Page returns a request to whoever may read a workspace of its repository.
func (s *Service) Page(ctx context.Context, who *auth.Subject, id string) (*Page, error) {
	r, repository, levels, err := s.requestFor(ctx, who, id)
	if err != nil {
		return nil, err
	}
	o, err := s.overview(ctx, r)
	if fault.NotFound.Ignore(err) != nil { // It has no review for a moment, before it is planned again.
		return nil, err
	}
	unreadable := func(v *stepView) bool { return levels[v.WorkspaceID] == 0 }
	o.plans, o.applies = slices.DeleteFunc(o.plans, unreadable), slices.DeleteFunc(o.applies, unreadable)
	return &Page{
		Request: r, Organization: repository.Organization, Repository: repository.Name,
		Commit: o.review.Hash, CommitURL: o.review.Origin.V.CommitURL, Review: o.describe(""),
		AwaitsAllowance: r.State == forge.Open && o.awaitsAllowance(), MayAllow: mayAllow(who, levels),
	}, nil
}

// Waiting says why a merge has no run yet in a workspace that the caller has read, or nothing.
func (s *Service) Waiting(ctx context.Context, workspaceID string) (string, error) {
	var st step
	err := s.DB.Get(ctx, &st, `SELECT * FROM changeset_steps WHERE workspace_id = $1 AND purpose = $2 AND state = $3 AND touched`, workspaceID, merge, waiting)
	return st.Note.V.String(), fault.NotFound.Ignore(err)
}
