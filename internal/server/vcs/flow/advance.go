package flow

import (
	"context"
	"errors"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

// runSource is the API's word for a run that a repository has started.
const runSource = "tfe-configuration-version"

// advancer does the job that starts and ends steps.
type advancer struct{ *Service }

// advance takes the oldest changeset first, and its steps in order, so one pass does all that can be done.
func (s *advancer) advance(ctx context.Context, repositoryID string) error {
	var open []*changeset
	if err := s.DB.Select(ctx, &open, `SELECT * FROM changesets WHERE repository_id = $1 AND NOT published AND ended_at = 0 ORDER BY created_at`, repositoryID); err != nil {
		return err
	}
	err := forge.ForEach(open, func(c *changeset) error { return s.advanceChangeset(ctx, c) })
	return errors.Join(err, s.giveHeadsInTrouble(ctx, repositoryID))
}

func (s *advancer) advanceChangeset(ctx context.Context, c *changeset) error {
	views, err := s.viewSteps(ctx, `changeset_id = $1`, c.ID)
	if err != nil {
		return err
	}
	siblings := map[string]*stepView{}
	for _, v := range views {
		siblings[v.WorkspaceID] = v
	}
	err = forge.ForEach(views, func(v *stepView) error {
		switch {
		case v.State == started && v.Purpose == review && v.run.PlanWasLost() && !v.Retried:
			return s.retry(ctx, c, v)
		case v.State == started && v.run.Over():
			return s.finish(ctx, v)
		case v.State == started && c.Withdrawn != "":
			return s.Runs.Hold(ctx, auth.System, v.RunID, workspace.Read, func(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
				return s.Runs.Withdraw(ctx, w, r, c.Withdrawn)
			})
		case v.State == waiting:
			return s.takeTurn(ctx, c, v, siblings)
		}
		return nil
	})
	if err != nil || slices.ContainsFunc(views, func(v *stepView) bool { return v.isOpen() }) {
		return err
	}
	return s.DB.Exec(ctx, `UPDATE changesets SET ended_at = $1 WHERE id = $2`, store.Now(), c.ID)
}

// retry gives a step its turn once more. A second loss counts, since the plan itself may be what ends its workers.
func (s *advancer) retry(ctx context.Context, c *changeset, v *stepView) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `UPDATE changeset_steps SET state = $1, run_id = '', retried = TRUE WHERE id = $2 AND run_id = $3`, waiting, v.ID, v.RunID); err != nil {
			return err
		}
		return s.Queue.Ask(ctx, advanceJob, c.RepositoryID)
	})
}

func (s *advancer) takeTurn(ctx context.Context, c *changeset, v *stepView, siblings map[string]*stepView) error {
	t, err := s.turnOf(ctx, c, v, siblings)
	if err != nil {
		return err
	}
	if t.state == started {
		err := s.start(ctx, c, v, t.upstream)
		refused, ok := errors.AsType[*fault.Error](err)
		if !ok {
			return err
		}
		t = skip("Failed to start: %s", refused.Message)
	}
	if t.state == v.State && t.note.String() == v.Note.V.String() {
		return nil
	}
	changed, err := s.DB.Change(ctx, `UPDATE changeset_steps SET state = $1, note = $2 WHERE id = $3 AND changeset_id = $4 AND state = $5`,
		t.state, store.JSON[comment.Phrase]{V: t.note}, v.ID, c.ID, waiting)
	if changed {
		v.State, v.Note.V = t.state, t.note
	}
	return err
}

// start makes a step's run in the transaction that ends its waiting, so it gets exactly one.
func (s *advancer) start(ctx context.Context, c *changeset, v *stepView, upstream []string) error {
	who, request, err := s.runRequest(ctx, c, v, upstream)
	if err != nil {
		return err
	}
	return s.Workspaces.Hold(ctx, who, v.WorkspaceID, workspace.Plan, func(ctx context.Context, w *workspace.Workspace) error {
		// If the step has passed to another changeset, or this has been withdrawn, the job has been asked for again.
		mine, err := s.DB.Change(ctx, `UPDATE changeset_steps SET state = $1, note = '{}' WHERE id = $2 AND state = $3
			AND changeset_id = $4 AND EXISTS (SELECT 1 FROM changesets WHERE id = $4 AND withdrawn = '')`, started, v.ID, waiting, c.ID)
		if err != nil || !mine {
			return err
		}
		if err := c.checkLink(w); err != nil {
			return err
		}
		if c.Purpose == merge { // It may have been reserved since the step's turn was judged.
			if holder, err := s.Reservation(ctx, w.ID); err != nil || holder != nil {
				return errors.Join(err, errOvertaken)
			}
		}
		files, err := s.Commits.Stored(ctx, c.RepositoryID, c.Hash)
		if err != nil {
			return err
		}
		configuration, err := s.Runs.Configurations.CreateFromCommit(ctx, w, c.Purpose == review, c.Origin.V, files)
		if err != nil {
			return err
		}
		authors, err := stepAuthors(ctx, s.DB, `st.id = $1`, v.ID)
		if err != nil {
			return err
		}
		request.ConfigurationID, request.Authors = configuration.ID, slices.Concat(c.Authors.V, authors)
		r, err := s.Runs.CreateIn(ctx, who, w, request)
		if err != nil {
			return err
		}
		return s.DB.Exec(ctx, `UPDATE changeset_steps SET run_id = $1 WHERE id = $2`, r.ID, v.ID)
	})
}

// runRequest says on whose behalf a step's run is made, and what it is to do.
func (s *advancer) runRequest(ctx context.Context, c *changeset, v *stepView, upstream []string) (*auth.Subject, run.Request, error) {
	request := run.Request{Message: c.Origin.V.Message, Source: runSource, Structured: true}
	if c.Purpose == review {
		// An output that is not known yet may decide how many objects there are.
		request.Kind, request.Upstream, request.AllowDeferral = run.Speculative, upstream, len(upstream) > 0
		return auth.System, request, nil
	}
	request.Comparison = &run.Comparison{}
	if err := s.DB.Select(ctx, &request.Comparison.Reviewed, `SELECT runs.id FROM step_requests sr
		JOIN pull_requests r ON r.id = sr.request_id JOIN changeset_steps st ON st.changeset_id = r.review_id JOIN runs ON runs.id = st.run_id
		WHERE sr.step_id = $1 AND st.workspace_id = $2 AND runs.status IN ($3, $4)`, v.ID, v.WorkspaceID, run.PlannedAndFinished, run.PolicySoftFailed); err != nil {
		return nil, request, err
	}
	if v.Restored {
		request.Message, request.AutoApply = "Newer than the restored backup, and perhaps applied already: "+request.Message, new(false)
	}
	if c.Purpose == merge {
		return auth.System, request, nil
	}
	request.AutoApply = new(true)
	who, err := s.Runs.Accounts.SubjectOf(ctx, c.ApplierID)
	return who, request, err
}
