package flow

import (
	"context"
	"errors"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
)

// A commit holds all those before it. So the authors of a run are those of each commit that it is the first to offer for approval.

// authorsOfHead goes by what the commit says, which helps against a slip but proves nothing.
func authorsOfHead(head forge.Commit) []string {
	return []string{outbound.Line(head.Author, maxLine), outbound.Line(head.AuthorEmail, maxLine)}
}

// namesOf gives the author of a request by their name at the forge, and as the user to whom that account is tied.
func (s *remote) namesOf(ctx context.Context, author forge.User) ([]string, error) {
	user, err := s.Accounts.UserOf(ctx, s.repository.ConnectionID, author.ID)
	if err != nil {
		return []string{author.Name}, fault.NotFound.Ignore(err)
	}
	return []string{author.Name, user.ID}, nil
}

func (s *remote) addAuthor(ctx context.Context, c *changeset, author forge.User) error {
	names, err := s.namesOf(ctx, author)
	c.Authors.V = append(c.Authors.V, names...)
	return err
}

// noteAuthors records those of a changeset's step in a workspace. They stay with the step if it passes to a later merge.
func noteAuthors(ctx context.Context, db *store.DB, changesetID, workspaceID string, authors []string) error {
	return forge.ForEach(authors, func(author string) error {
		return db.Exec(ctx, `INSERT INTO step_authors (step_id, author) SELECT id, CAST($1 AS TEXT) FROM changeset_steps
			WHERE changeset_id = $2 AND workspace_id = $3 ON CONFLICT DO NOTHING`, author, changesetID, workspaceID)
	})
}

// stepAuthors gives those of the steps st for which an SQL condition holds.
func stepAuthors(ctx context.Context, db *store.DB, condition string, args ...any) (authors []string, err error) {
	err = db.Select(ctx, &authors, `SELECT DISTINCT author FROM step_authors JOIN changeset_steps st ON st.id = step_id WHERE `+condition, args...)
	return authors, err
}

// EarlierAuthors implements run.Repositories. Otherwise one could discard the run of one's merge, and approve that of the next.
func (s *Service) EarlierAuthors(ctx context.Context, r *run.Run) ([]string, error) {
	if r.Inherits || r.Origin.V.Commit == "" {
		return nil, nil
	}
	return stepAuthors(ctx, s.DB, `st.workspace_id = $1 AND st.purpose = $2 AND st.run_id IN (
		SELECT id FROM runs WHERE workspace_id = $1 AND status IN ($3, $4) AND created_at < $5
			AND created_at > (SELECT COALESCE(MAX(created_at), 0) FROM runs WHERE workspace_id = $1 AND adopted_at > 0 AND NOT inherits))`,
		r.WorkspaceID, merge, run.Discarded, run.Canceled, r.CreatedAt)
}

// addLateAuthor is for a request whose merge has got its changeset, and perhaps its runs, as if it were a plain push.
func (s *syncer) addLateAuthor(ctx context.Context, b *branch, changesetID string, r *Request) error {
	names, namesErr := s.namesOf(ctx, r.author())
	views, err := s.viewSteps(ctx, `changeset_id = $1`, changesetID)
	if err := errors.Join(namesErr, err); err != nil {
		return err
	}
	b.Authors.V = append(b.Authors.V, names...)
	if err := s.DB.Exec(ctx, `UPDATE vcs_branches SET authors = $1 WHERE repository_id = $2 AND name = $3 AND head = $4`, b.Authors, b.RepositoryID, b.Name, r.MergeCommit); err != nil {
		return err
	}
	return forge.ForEach(views, func(v *stepView) error {
		var runID string // The step may have started meanwhile.
		err := errors.Join(noteAuthors(ctx, s.DB, changesetID, v.WorkspaceID, names), s.DB.Get(ctx, &runID, `SELECT run_id FROM changeset_steps WHERE id = $1`, v.ID))
		if err != nil || runID == "" {
			return err
		}
		return s.Runs.Decisions.AddAuthors(ctx, runID, names)
	})
}
