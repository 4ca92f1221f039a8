package flow

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
)

// publishPatience is how long after a changeset's end the forge is still told of it.
const publishPatience = 24 * time.Hour

// publish calls the forge only for what has changed. The comments go first, so that no status is green before its plan can be read.
func (s *Service) publish(ctx context.Context, repositoryID string) error {
	var changesets []*changeset
	if err := s.DB.Select(ctx, &changesets, `SELECT * FROM changesets WHERE repository_id = $1 AND NOT published ORDER BY created_at`, repositoryID); err != nil {
		return err
	}
	var requests []*Request
	if err := s.DB.Select(ctx, &requests, `SELECT * FROM pull_requests WHERE repository_id = $1 AND (revision > shown_revision
		OR review_id IN (SELECT id FROM changesets WHERE repository_id = $1 AND NOT published)
		OR id IN (SELECT sr.request_id FROM changesets c JOIN changeset_steps st ON st.changeset_id = c.id JOIN step_requests sr ON sr.step_id = st.id
			WHERE c.repository_id = $1 AND NOT c.published))`, repositoryID); err != nil || len(changesets)+len(requests) == 0 {
		return err
	}
	to, err := s.reach(ctx, repositoryID)
	if err != nil {
		return err
	}
	commentErr := forge.ForEach(requests, func(r *Request) error { return to.publishComment(ctx, r) })
	if isOutage(commentErr) {
		return commentErr
	}
	return errors.Join(commentErr, forge.ForEach(changesets, func(c *changeset) error { return to.publishStatuses(ctx, c) }))
}

// ignoreHopeless drops the errors that trying again cannot mend, as for a commit or a request that is gone.
func (s *remote) ignoreHopeless(err error, since store.Time) error {
	tooLate := since != 0 && since.Add(publishPatience) < store.Now() && errors.Is(err, forge.ErrDenied)
	if tooLate || errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRejected) {
		s.Queue.Log.Warn("the forge has refused a comment or a status", "repository", s.repository.ID, "error", err)
		return nil
	}
	return err
}

func (s *remote) publishComment(ctx context.Context, r *Request) error {
	o, err := s.overview(ctx, r)
	if err == nil {
		err = s.ignoreHopeless(s.writeComment(ctx, o), r.ClosedAt)
	}
	if err = fault.NotFound.Ignore(err); err != nil { // Its changesets may be published meanwhile, and it must not be forgotten.
		return errors.Join(err, s.DB.Exec(ctx, `UPDATE pull_requests SET revision = revision + 1 WHERE id = $1`, r.ID))
	}
	return s.DB.Exec(ctx, `UPDATE pull_requests SET shown_revision = $1 WHERE id = $2`, r.Revision, r.ID)
}

// writeComment writes none on a request that concerns no workspace. When it first shows
// a whole review, it notes which comments were there before: those cannot apply that review.
func (s *remote) writeComment(ctx context.Context, o overview) error {
	r, described := o.request, o.describe(s.URL.String())
	described.Marker = "loam " + s.repository.Organization + " " + s.repository.ConnectionID
	body := comment.Write(described, s.repository.Kind.CommentLimit())
	checksum := string(store.VersionOf(body))
	changed := checksum != r.CommentChecksum && (r.CommentID != 0 || len(described.Workspaces)+len(described.Notices) > 0)
	completes := o.review.EndedAt != 0 && r.ShownReviewID != o.review.ID
	var earlier []forge.Comment
	var err error
	if completes {
		if earlier, err = s.client.Comments(ctx, s.repository.Name, r.Number); err != nil {
			return err
		}
	}
	if changed {
		if r.CommentID, err = s.putComment(ctx, r, body); err != nil {
			return err
		}
		if err := s.DB.Exec(ctx, `UPDATE pull_requests SET comment_id = $1, comment_checksum = $2 WHERE id = $3`, r.CommentID, checksum, r.ID); err != nil {
			return err
		}
	}
	if !completes {
		return nil
	}
	for _, c := range earlier {
		r.ShownAfter = max(r.ShownAfter, c.ID)
	}
	if err := s.DB.Exec(ctx, `UPDATE pull_requests SET shown_review_id = $1, shown_after = $2 WHERE id = $3`, o.review.ID, r.ShownAfter, r.ID); err != nil {
		return err
	}
	return s.Queue.Ask(ctx, syncJob, s.repository.ID) // A command may have waited for this.
}

// putComment looks for its comment before it adds one, since a process may have died between adding it and noting that.
func (s *remote) putComment(ctx context.Context, r *Request, body string) (int64, error) {
	if r.CommentID != 0 {
		if err := s.client.EditComment(ctx, s.repository.Name, r.Number, r.CommentID, body); !errors.Is(err, forge.ErrNotFound) {
			return r.CommentID, err
		}
	}
	comments, err := s.client.Comments(ctx, s.repository.Name, r.Number)
	if err != nil {
		return 0, err
	}
	marker, _, _ := strings.Cut(body, "\n")
	comments = slices.DeleteFunc(comments, func(c forge.Comment) bool { return !strings.HasPrefix(c.Body, marker) })
	if len(comments) > 0 {
		self, err := s.client.Account(ctx)
		if err != nil {
			return 0, err
		}
		if i := slices.IndexFunc(comments, func(c forge.Comment) bool { return c.Author.ID == self.ID }); i >= 0 {
			return comments[i].ID, s.client.EditComment(ctx, s.repository.Name, r.Number, comments[i].ID, body)
		}
	}
	return s.client.AddComment(ctx, s.repository.Name, r.Number, body)
}

func (s *remote) publishStatuses(ctx context.Context, c *changeset) error {
	// A later changeset of the same commit has the same statuses. But anyone can propose another's commit from a fork.
	var replaced bool
	err := s.DB.Get(ctx, &replaced, `SELECT EXISTS (SELECT 1 FROM changesets WHERE repository_id = $1 AND hash = $2 AND purpose = $3 AND branch = $4 AND created_at > $5
		AND withdrawn = '' AND (NOT untrusted OR $6))`, c.RepositoryID, c.Hash, c.Purpose, c.Branch, c.CreatedAt, c.Untrusted)
	if err == nil && !replaced {
		err = s.ignoreHopeless(s.setStatuses(ctx, c), c.EndedAt)
	}
	if err != nil || c.EndedAt == 0 {
		return err
	}
	return s.DB.Exec(ctx, `UPDATE changesets SET published = TRUE WHERE id = $1`, c.ID)
}

// setStatuses sets one for each workspace, and last one for all of them, which a branch's protection can require.
func (s *remote) setStatuses(ctx context.Context, c *changeset) error {
	views, err := s.viewSteps(ctx, `changeset_id = $1`, c.ID)
	if err != nil {
		return err
	}
	whole := forge.Status{Context: "loam-apply/" + s.repository.Organization, TargetURL: s.URL.String() + "/app/" + s.repository.Organization + "/workspaces"}
	if c.Purpose == review {
		whole.Context = "loam/" + s.repository.Organization
	}
	for _, v := range views {
		// A merge's step that waits may pass to a later commit, and would leave this one pending for ever.
		if v.isHidden() || v.Purpose == merge && v.State == waiting {
			continue
		}
		state, phrase := v.standing()
		status := forge.Status{Context: whole.Context + "/" + v.workspace.Name, State: state, Description: phrase.String(), TargetURL: s.URL.String() + v.path()}
		if err := s.setStatus(ctx, c.Hash, status, "changeset_steps", v.ID, v.ShownStatus); err != nil {
			return err
		}
	}
	deciding, views, err := s.deciding(ctx, c, views)
	if err != nil {
		return err
	}
	if whole.State, whole.Description = deciding.standing(views); deciding.RequestID != "" {
		whole.TargetURL = s.URL.String() + (&Request{ID: deciding.RequestID}).Path()
	}
	return s.setStatus(ctx, c.Hash, whole, "changesets", c.ID, c.ShownStatus)
}

// deciding gives the changeset whose standing is that of a commit, with its steps.
// A commit has one status, but may be the head of several open requests.
func (s *remote) deciding(ctx context.Context, own *changeset, ownViews []*stepView) (c *changeset, views []*stepView, err error) {
	var reviews []*changeset
	if own.Purpose == review {
		err = s.DB.Select(ctx, &reviews, `SELECT c.* FROM changesets c JOIN pull_requests r ON r.id = c.request_id AND r.review_id = c.id
			WHERE c.repository_id = $1 AND c.hash = $2 AND r.state = $3 ORDER BY c.untrusted, c.created_at DESC`, own.RepositoryID, own.Hash, forge.Open)
	}
	c, views = own, ownViews
	for _, c = range decisive(reviews) {
		if c.ID == own.ID { // It may have come further since its comment was written.
			c, views = own, ownViews
		} else {
			views, err = s.viewSteps(ctx, `changeset_id = $1`, c.ID)
		}
		if state, _ := c.standing(views); err != nil || state != forge.Success {
			break
		}
	}
	return c, views, err
}

// decisive picks those of a commit's reviews that must all succeed: the first for each branch.
// The trusted ones come first, and if there are any, the others do not count.
func decisive(reviews []*changeset) (picked []*changeset) {
	for _, c := range reviews {
		if c.Untrusted == reviews[0].Untrusted && !slices.ContainsFunc(picked, func(p *changeset) bool { return p.Branch == c.Branch }) {
			picked = append(picked, c)
		}
	}
	return picked
}

// setStatus sets a status unless it is the one shown, and notes that in a row of a table.
func (s *remote) setStatus(ctx context.Context, hash string, status forge.Status, table, id, shown string) error {
	checksum := string(store.VersionOf(status))
	if checksum == shown {
		return nil
	}
	if err := s.client.SetStatus(ctx, s.repository.Name, hash, status); err != nil {
		return err
	}
	return s.DB.Exec(ctx, `UPDATE `+table+` SET shown_status = $1 WHERE id = $2`, checksum, id)
}
