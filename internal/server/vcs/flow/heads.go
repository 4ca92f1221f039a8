package flow

import (
	"context"
	"errors"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

// awaitingRuns lists the runs that people have started in a repository's workspaces, and that have no commit yet.
func (s *Service) awaitingRuns(ctx context.Context, repositoryID string) (ids []string, err error) {
	err = s.DB.Select(ctx, &ids, `SELECT r.id FROM runs r JOIN workspaces w ON w.id = r.workspace_id
		WHERE w.repository_id = $1 AND r.ended_at = 0 AND r.awaits_commit ORDER BY r.created_at`, repositoryID)
	return ids, err
}

// giveHeads gives runs the heads of their branches. If there was trouble in reading those, it takes the last that it has read.
func (s *Service) giveHeads(ctx context.Context, runIDs []string, trouble error) error {
	return forge.ForEach(runIDs, func(id string) error {
		return fault.NotFound.Ignore(s.Runs.Hold(ctx, auth.System, id, workspace.Read, func(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
			if r.Over() || !r.AwaitsCommit {
				return nil
			}
			err := s.giveHead(ctx, w, r, trouble)
			if refused, ok := errors.AsType[*fault.Error](err); ok {
				return s.Runs.Fail(ctx, w, r, "The run cannot get the head of its branch: "+refused.Message+".")
			}
			return err
		}))
	})
}

func (s *Service) giveHead(ctx context.Context, w *workspace.Workspace, r *run.Run, trouble error) error {
	var b branch
	err := s.DB.Get(ctx, &b, `SELECT * FROM vcs_branches WHERE repository_id = $1 AND (name = $2 OR $2 = '' AND is_default)`, w.RepositoryID, w.Branch)
	switch {
	case fault.NotFound.Is(err) && trouble != nil:
		return fault.Invalid.Errorf("%s", forge.Describe(trouble))
	case err != nil:
		return err
	case b.Failure != "":
		return fault.Invalid.Errorf("%s", b.Failure)
	}
	if r.Kind.Applies() { // The workspace may have been reserved meanwhile.
		if err := s.Admit(ctx, w, r); err != nil {
			return err
		}
	}
	files, err := s.Commits.Stored(ctx, b.RepositoryID, b.Head)
	if err != nil {
		return err
	}
	authors, err := stepAuthors(ctx, s.DB, `st.workspace_id = $1 AND st.purpose = $2 AND st.state = $3`, w.ID, merge, waiting)
	if err != nil {
		return err
	}
	return s.Runs.GiveCommit(ctx, w, r, b.Origin.V, append(authors, b.Authors.V...), files)
}

// giveHeadsInTrouble keeps runs from waiting for the end of a rate limit, before which no sync comes.
func (s *advancer) giveHeadsInTrouble(ctx context.Context, repositoryID string) error {
	trouble, err := s.Queue.HeldBack(ctx, syncJob, repositoryID)
	if err != nil || trouble == "" {
		return err
	}
	awaiting, err := s.awaitingRuns(ctx, repositoryID)
	if err != nil {
		return err
	}
	return s.giveHeads(ctx, awaiting, fault.Invalid.Errorf("%s", trouble))
}
