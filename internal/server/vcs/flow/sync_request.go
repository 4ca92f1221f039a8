package flow

import (
	"context"
	"errors"
	"slices"
	"time"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/scope"
)

// clockSlack covers the difference between a forge's clock and the server's, and how seldom GitLab notes that a request has changed.
const clockSlack = 2 * time.Minute

// noteClosed asks what has become of each request that the forge no longer lists as open.
func (s *syncer) noteClosed(ctx context.Context, open []forge.Request) error {
	var numbers []int
	if err := s.DB.Select(ctx, &numbers, `SELECT number FROM pull_requests WHERE repository_id = $1 AND state = $2`, s.repository.ID, forge.Open); err != nil {
		return err
	}
	return forge.ForEach(numbers, func(number int) error {
		if slices.ContainsFunc(open, func(r forge.Request) bool { return r.Number == number }) {
			return nil
		}
		now, err := s.client.Request(ctx, s.repository.Name, number)
		if errors.Is(err, forge.ErrNotFound) { // It has been deleted.
			return s.close(ctx, forge.Request{Number: number, State: forge.Closed})
		} else if err != nil || now.State == forge.Open {
			return err
		}
		return s.close(ctx, now)
	})
}

// close leaves a merged request its workspaces, until they have steps for the merge. An older commit could otherwise undo it.
func (s *syncer) close(ctx context.Context, now forge.Request) error {
	return s.commit(ctx, func(ctx context.Context) error {
		var r Request
		awaitsBranch := now.State == forge.Merged && len(s.workspaces[now.BaseBranch]) > 0
		if err := s.DB.Get(ctx, &r, `UPDATE pull_requests SET state = $1, merge_commit = $2, base_branch = $3, closed_at = $4, awaits_branch = $5, revision = revision + 1
			WHERE repository_id = $6 AND number = $7 AND state = $8 RETURNING *`,
			now.State, now.MergeCommit, now.BaseBranch, store.Now(), awaitsBranch, s.repository.ID, now.Number, forge.Open); err != nil {
			return fault.NotFound.Ignore(err)
		}
		if err := s.withdraw(ctx, &r, "The request was "+string(now.State)+"."); err != nil || awaitsBranch {
			return err
		}
		return s.release(ctx, &r)
	})
}

func (s *syncer) syncRequest(ctx context.Context, now forge.Request) error {
	r, err := s.track(ctx, now)
	if r == nil || err != nil {
		return err
	}
	// A command may call for a plan, and "loam apply" must see that of the head.
	if err := s.ensureReview(ctx, r, now); err != nil {
		return err
	}
	if err := s.readCommands(ctx, r, now); err != nil {
		return err
	}
	return s.ensureReview(ctx, r, now)
}

// track gives nil for a request that is none of the server's business: one for another
// branch, one that has not changed since the repository was linked, or one that has just been merged.
func (s *syncer) track(ctx context.Context, now forge.Request) (*Request, error) {
	r := &Request{}
	title := outbound.Line(now.Title, maxLine)
	err := s.DB.Get(ctx, r, `SELECT * FROM pull_requests WHERE repository_id = $1 AND number = $2`, s.repository.ID, now.Number)
	switch {
	case fault.NotFound.Is(err):
		if len(s.workspaces[now.BaseBranch]) == 0 || store.At(now.UpdatedAt).Add(clockSlack) < s.repository.CreatedAt {
			return nil, nil
		}
		r = &Request{
			ID: store.NewID("pr"), RepositoryID: s.repository.ID, Number: now.Number, Title: title, URL: now.WebURL,
			AuthorID: now.Author.ID, AuthorName: now.Author.Name, BaseBranch: now.BaseBranch, State: forge.Open,
		}
		return r, s.DB.Insert(ctx, "pull_requests", r)
	case err != nil || r.State == forge.Merged:
		return nil, err
	case r.State == forge.Closed: // Its plans may have been cancelled, or grown old.
		r.ReviewID = ""
		err = s.DB.Exec(ctx, `UPDATE pull_requests SET state = $1, title = $2, review_id = '' WHERE id = $3`, forge.Open, title, r.ID)
	case r.Title != title:
		err = s.DB.Exec(ctx, `UPDATE pull_requests SET title = $1 WHERE id = $2`, title, r.ID)
	}
	r.State, r.Title = forge.Open, title
	return r, err
}

// ensureReview makes a review of the request's head, unless it has one.
func (s *syncer) ensureReview(ctx context.Context, r *Request, now forge.Request) error {
	current, err := s.changeset(ctx, r.ReviewID)
	if fault.NotFound.Ignore(err) != nil {
		return err
	}
	allowers, err := s.allowers(ctx, r.ID, now.Head)
	if err != nil || current.Hash == now.Head && current.Branch == now.BaseBranch && (!current.Unread || len(allowers) == 0) {
		return err
	}
	c, entries, err := s.newReview(ctx, r, now, len(allowers) > 0)
	if err != nil {
		return err
	}
	err = s.commit(ctx, func(ctx context.Context) error {
		if err := s.swap(ctx, `UPDATE pull_requests SET review_id = $1, base_branch = $2, revision = revision + 1 WHERE id = $3 AND review_id = $4`,
			c.ID, c.Branch, r.ID, r.ReviewID); err != nil {
			return err
		}
		if err := s.withdraw(ctx, r, "The request has a newer plan."); err != nil {
			return err
		}
		if current.Hash != "" && current.Hash != c.Hash { // It was about another commit.
			if err := s.DB.Exec(ctx, `UPDATE pull_requests SET answer = '{}' WHERE id = $1`, r.ID); err != nil {
				return err
			}
		}
		return s.addChangeset(ctx, c, entries)
	})
	r.ReviewID = c.ID
	return err
}

// newReview does not even fetch an untrusted commit until it is allowed.
func (s *syncer) newReview(ctx context.Context, r *Request, now forge.Request, allowed bool) (*changeset, []scope.Entry, error) {
	origin := s.origin(now.HeadBranch, now.Head)
	origin.Request, origin.RequestURL, origin.Message, origin.Author, origin.Proposed = now.Number, now.WebURL, r.Title, now.Author.Name, true
	c := newChangeset(s.repository.ID, review, now.BaseBranch, origin, nil)
	c.RequestID = r.ID
	if len(s.workspaces[now.BaseBranch]) == 0 {
		return c, nil, nil
	}
	trusted, err := s.isTrusted(ctx, now)
	if c.Untrusted, c.Unread = !trusted, !trusted && !allowed; err != nil || c.Unread {
		return c, nil, err
	}
	// A forge may name a fork's commit before the repository has it. Then this fails, and is tried again.
	if _, err := s.fetch(ctx, c.Hash, &c.Failure); err != nil || c.Failure != "" {
		return c, nil, err
	}
	base, behind, err := s.mergeBase(ctx, now)
	if err != nil {
		return nil, nil, err
	}
	c.Behind = behind
	entries, err := s.survey(ctx, c, base, nil)
	return c, entries, err
}

func (s *syncer) isTrusted(ctx context.Context, r forge.Request) (bool, error) {
	if r.Fork {
		return false, nil
	}
	return s.client.CanWrite(ctx, s.repository.Name, r.Author)
}

// mergeBase is empty if the request has no history in common with its base branch.
func (s *syncer) mergeBase(ctx context.Context, r forge.Request) (hash string, behind bool, err error) {
	head := s.heads[r.BaseBranch]
	if head == "" {
		return "", false, &forge.Error{Reason: forge.ErrNotFound, Detail: "the base branch of a request"}
	}
	hash, err = s.client.MergeBase(ctx, s.repository.Name, head, r.Head)
	if errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRejected) {
		return "", true, nil
	}
	return hash, hash != head, err
}
