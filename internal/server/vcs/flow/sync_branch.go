package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
)

const (
	// branchLag is how long a forge may take to show a request's merge in its branch.
	branchLag = time.Minute
	// maxLine is the most bytes of a title, a message or a name that are kept.
	maxLine = 250
)

// branch is one that workspaces follow, as it was last read.
type branch struct {
	RepositoryID string `db:"repository_id"`
	Name         string `db:"name"`
	IsDefault    bool   `db:"is_default"`
	Head         string `db:"head"`
	// Surveyed is the commit with which the next is compared. It is Head, unless that has a Failure.
	Surveyed string                 `db:"surveyed"`
	Origin   store.JSON[run.Origin] `db:"origin"`
	Authors  store.JSON[[]string]   `db:"authors"`
	Failure  string                 `db:"failure"`
	// Restored is set from the restoring of a backup until the next head that can be used has been read.
	Restored bool `db:"restored"`
}

// forgetOtherBranches keeps a workspace that is linked to one later from applying all that has happened since.
func (s *syncer) forgetOtherBranches(ctx context.Context) error {
	args := store.Args{s.repository.ID}
	query := `DELETE FROM vcs_branches WHERE repository_id = $1 AND name NOT IN ` + args.List(append(slices.Collect(maps.Keys(s.workspaces)), ""))
	if err := s.DB.Exec(ctx, query, args...); err != nil {
		return err
	}
	return s.DB.Exec(ctx, `UPDATE vcs_branches SET is_default = (name = $2) WHERE repository_id = $1 AND is_default <> (name = $2)`, s.repository.ID, s.defaultBranch)
}

func (s *syncer) syncBranch(ctx context.Context, name string) error {
	var known branch
	knownErr := s.DB.Get(ctx, &known, `SELECT * FROM vcs_branches WHERE repository_id = $1 AND name = $2`, s.repository.ID, name)
	head, err := s.client.Branch(ctx, s.repository.Name, name)
	if err != nil {
		return err
	}
	s.heads[name] = head.Hash
	switch {
	case fault.NotFound.Is(knownErr):
		return s.beginBranch(ctx, name, head)
	case knownErr != nil:
		return knownErr
	case known.Head != head.Hash:
		return s.moveBranch(ctx, &known, head)
	case known.Restored && known.Failure == "":
		if err := s.DB.Exec(ctx, `UPDATE vcs_branches SET restored = FALSE WHERE repository_id = $1 AND name = $2`, s.repository.ID, name); err != nil {
			return err
		}
	}
	return s.attachLateMerges(ctx, &known)
}

// beginBranch applies nothing: to link a workspace is not to ask for a run.
func (s *syncer) beginBranch(ctx context.Context, name string, head forge.Commit) error {
	b := &branch{RepositoryID: s.repository.ID, Name: name, IsDefault: name == s.defaultBranch, Head: head.Hash, Surveyed: head.Hash}
	b.Origin.V, b.Authors.V = s.headOrigin(name, head), authorsOfHead(head)
	if _, err := s.fetch(ctx, head.Hash, &b.Failure); err != nil {
		return err
	}
	return s.DB.Insert(ctx, "vcs_branches", b)
}

func (s *syncer) headOrigin(name string, head forge.Commit) run.Origin {
	origin := s.origin(name, head.Hash)
	subject, _, _ := strings.Cut(head.Message, "\n")
	origin.Message, origin.Author = outbound.Line(subject, maxLine), outbound.Line(head.Author, maxLine)
	return origin
}

// moveBranch makes the changeset for all that has come to a branch since it was last read.
func (s *syncer) moveBranch(ctx context.Context, b *branch, head forge.Commit) error {
	c := newChangeset(s.repository.ID, merge, b.Name, s.headOrigin(b.Name, head), authorsOfHead(head))
	c.restored = b.Restored
	merged, err := s.findMerged(ctx, c)
	if err != nil {
		return err
	}
	also, err := s.owedWorkspaces(ctx, b.Name, merged)
	if err != nil {
		return err
	}
	entries, err := s.survey(ctx, c, b.Surveyed, also)
	if err != nil {
		return err
	}
	if c.Failure == "" {
		b.Surveyed, b.Restored = c.Hash, false
	}
	return s.commit(ctx, func(ctx context.Context) error {
		if err := s.swap(ctx, `UPDATE vcs_branches SET head = $1, surveyed = $2, origin = $3, authors = $4, failure = $5, restored = $6
			WHERE repository_id = $7 AND name = $8 AND head = $9`,
			c.Hash, b.Surveyed, c.Origin, c.Authors, c.Failure, b.Restored, b.RepositoryID, b.Name, b.Head); err != nil {
			return err
		}
		if c.Failure != "" { // The merged requests wait for a head that can be applied.
			return s.addChangeset(ctx, c, nil)
		}
		if err := s.addChangeset(ctx, c, entries, merged...); err != nil {
			return err
		}
		return forge.ForEach(merged, func(r *Request) error { return s.release(ctx, r) })
	})
}

// findMerged gives the requests that a new head brings, and names them and their authors in its changeset.
func (s *syncer) findMerged(ctx context.Context, c *changeset) (merged []*Request, err error) {
	// The head may be a merge that came after the requests were read, or that of a request which the server never saw open.
	last, err := s.client.MergedRequest(ctx, s.repository.Name, c.Hash)
	if err == nil {
		origin := &c.Origin.V
		origin.Request, origin.RequestURL, origin.Message, origin.Author = last.Number, last.WebURL, outbound.Line(last.Title, maxLine), last.Author.Name
		err = errors.Join(s.close(ctx, last), s.addAuthor(ctx, c, last.Author))
	}
	if err != nil && !errors.Is(err, forge.ErrNotFound) {
		return nil, err
	}
	if merged, err = s.awaitingBranch(ctx, c.Branch); err != nil {
		return nil, err
	}
	return merged, forge.ForEach(merged, func(r *Request) error { return s.addAuthor(ctx, c, r.author()) })
}

func (s *syncer) awaitingBranch(ctx context.Context, name string) (merged []*Request, err error) {
	err = s.DB.Select(ctx, &merged, `SELECT * FROM pull_requests WHERE repository_id = $1 AND base_branch = $2 AND awaits_branch ORDER BY number`, s.repository.ID, name)
	return merged, err
}

// owedWorkspaces is the Also of a new head: the workspaces that wait for an earlier one, and as
// touched those in which the merged requests were planned or applied, whatever files the merge changes.
func (s *syncer) owedWorkspaces(ctx context.Context, name string, merged []*Request) (map[string]bool, error) {
	var ids []string
	if err := s.DB.Select(ctx, &ids, `SELECT st.workspace_id FROM changeset_steps st JOIN changesets c ON c.id = st.changeset_id
		WHERE c.repository_id = $1 AND c.branch = $2 AND NOT c.published AND st.purpose = $3 AND st.state = $4`, s.repository.ID, name, merge, waiting); err != nil {
		return nil, err
	}
	owed := map[string]bool{}
	for _, id := range ids {
		owed[id] = false
	}
	return owed, forge.ForEach(merged, func(r *Request) error {
		var planned []string
		err := s.DB.Select(ctx, &planned, `SELECT workspace_id FROM changeset_steps WHERE changeset_id = $1 AND run_id <> ''
			UNION SELECT workspace_id FROM workspace_reservations WHERE request_id = $2`, r.ReviewID, r.ID)
		for _, id := range planned {
			owed[id] = true
		}
		return err
	})
}

// attachLateMerges is for requests that the forge has called merged only after their branch had moved.
func (s *syncer) attachLateMerges(ctx context.Context, b *branch) error {
	merged, err := s.awaitingBranch(ctx, b.Name)
	if err != nil || b.Failure != "" {
		return err
	}
	return forge.ForEach(merged, func(r *Request) error {
		if r.MergeCommit != b.Head && store.Now() < r.ClosedAt.Add(branchLag) {
			return nil
		}
		var id string
		if err := s.DB.Get(ctx, &id, `SELECT COALESCE(MAX(id), '') FROM changesets WHERE repository_id = $1 AND hash = $2 AND purpose = $3 AND branch = $4`,
			b.RepositoryID, r.MergeCommit, merge, b.Name); err != nil {
			return err
		}
		if err := s.addLateAuthor(ctx, b, id, r); err != nil {
			return err
		}
		return s.commit(ctx, func(ctx context.Context) error { return errors.Join(s.attach(ctx, id, r), s.release(ctx, r)) })
	})
}
