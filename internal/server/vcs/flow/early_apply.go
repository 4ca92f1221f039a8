package flow

import (
	"context"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/scope"
	"loam/internal/server/workspace"
)

// applyEarly judges "loam apply". It applies the request in all its workspaces that apply before the merge, or in none.
func (s *syncer) applyEarly(ctx context.Context, r *Request, now forge.Request, who *auth.Subject, cmd command) (effect, error) {
	reviewed, err := s.seenReview(ctx, r, cmd)
	if err != nil {
		return nil, err
	}
	entries, err := s.earlyTargets(ctx, reviewed, who)
	if err != nil {
		return nil, err
	}
	if err := s.needApprovedAndCurrent(ctx, r, reviewed); err != nil {
		return nil, err
	}
	var unused string
	if _, err := s.fetch(ctx, reviewed.Hash, &unused); err != nil { // It may have been pruned.
		return nil, err
	}
	c := newChangeset(s.repository.ID, earlyApply, reviewed.Branch, reviewed.Origin.V, nil)
	c.RequestID, c.ApplierID = r.ID, who.ID
	return func(ctx context.Context) (comment.Phrase, error) {
		var busy bool
		if err := s.DB.Get(ctx, &busy, `SELECT EXISTS (SELECT 1 FROM changeset_steps st JOIN step_requests sr ON sr.step_id = st.id
			WHERE sr.request_id = $1 AND st.state IN ($2, $3))`, r.ID, waiting, started); err != nil {
			return comment.Phrase{}, err
		} else if busy {
			return comment.Phrase{}, refuse("an earlier apply of this request has not ended.")
		}
		for _, e := range entries {
			if err := s.reserve(ctx, who, e.WorkspaceID, r); err != nil {
				return comment.Phrase{}, err
			}
		}
		return comment.Say("%s has asked to apply this commit.", cmd.Author.Name), s.addChangeset(ctx, c, entries, r)
	}, s.addAuthor(ctx, c, now.Author)
}

// seenReview gives the review of a request's head, if the comment showed all of it before a command was written.
func (s *syncer) seenReview(ctx context.Context, stale *Request, cmd command) (*changeset, error) {
	r, err := s.request(ctx, stale.ID)
	if err != nil {
		return nil, err
	}
	c, err := s.changeset(ctx, r.ReviewID)
	switch {
	case fault.NotFound.Ignore(err) != nil:
		return nil, err
	case c.EndedAt != 0 && r.ShownReviewID != c.ID: // The comment may have been edited a moment ago.
		return nil, errTooEarly
	case c.EndedAt == 0 || cmd.ID <= r.ShownAfter:
		return nil, refuse("it was written before the plans of this commit were shown. Read them, and write it again.")
	}
	return c, nil
}

func (s *syncer) earlyTargets(ctx context.Context, reviewed *changeset, who *auth.Subject) (entries []scope.Entry, err error) {
	views, err := s.viewSteps(ctx, `changeset_id = $1`, reviewed.ID)
	if err != nil {
		return nil, err
	}
	// later holds the workspaces whose changes wait for the merge, or that follow such a one, with the name of the first.
	later := map[string]string{}
	for _, v := range views {
		upstream := slices.IndexFunc(v.Follows.V, func(id string) bool { return later[id] != "" })
		if upstream >= 0 {
			later[v.WorkspaceID] = later[v.Follows.V[upstream]]
		}
		switch {
		case v.isHidden() && !v.Touched || v.succeeded() && !v.hasChanges():
		case v.isHidden() || !v.workspace.ApplyBeforeMerge: // One that plans no requests is hidden, although it is touched.
			later[v.WorkspaceID] = v.workspace.Name
		case !v.succeeded():
			return nil, refuse("the plan of %s has not succeeded.", v.workspace.Name)
		case upstream >= 0:
			return nil, refuse("%s follows %s, which is applied only after the merge.", v.workspace.Name, later[v.WorkspaceID])
		default:
			entries = append(entries, scope.Entry{WorkspaceID: v.WorkspaceID, Touched: true, Follows: ancestors(views, v)})
			if _, err := s.Workspaces.Get(ctx, who, v.WorkspaceID, workspace.Write); fault.IsOutOfReach(err) {
				return nil, refuse("that needs the write right on %s.", v.workspace.Name)
			} else if err != nil {
				return nil, err
			}
		}
	}
	if len(entries) == 0 {
		return nil, refuse("this request changes no workspace that is applied before the merge.")
	}
	return entries, nil
}

// ancestors lists the workspaces that a step follows by any way, since those in between may get no step.
func ancestors(views []*stepView, of *stepView) []string {
	ids := slices.Clone(of.Follows.V)
	for _, v := range slices.Backward(views) {
		if slices.Contains(ids, v.WorkspaceID) {
			ids = slices.Compact(slices.Sorted(slices.Values(append(ids, v.Follows.V...))))
		}
	}
	return ids
}

// needApprovedAndCurrent reads the request and its branch again, since the command may be newer than what this sync has read.
func (s *syncer) needApprovedAndCurrent(ctx context.Context, r *Request, reviewed *changeset) error {
	now, err := s.client.Request(ctx, s.repository.Name, r.Number)
	switch {
	case err != nil:
		return err
	case now.State != forge.Open || now.Head != reviewed.Hash || now.BaseBranch != reviewed.Branch:
		return refuse("the request has changed since it was planned.")
	case now.Draft:
		return refuse("the request is a draft.")
	}
	head, err := s.client.Branch(ctx, s.repository.Name, now.BaseBranch)
	if err != nil {
		return err
	}
	s.heads[now.BaseBranch] = head.Hash
	if _, behind, err := s.mergeBase(ctx, now); err != nil {
		return err
	} else if behind {
		return refuse("the request lacks commits of %s, which the apply would undo. Bring it up to date.", now.BaseBranch)
	}
	approvers, err := s.client.Approvers(ctx, s.repository.Name, now)
	if err != nil {
		return err
	}
	for _, approver := range slices.DeleteFunc(approvers, func(u forge.User) bool { return u.ID == now.Author.ID }) {
		if may, err := s.client.CanWrite(ctx, s.repository.Name, approver); may || err != nil {
			return err
		}
	}
	return refuse("nobody with write access, other than its author, has approved this commit.")
}
