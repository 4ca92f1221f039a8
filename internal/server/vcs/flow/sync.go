package flow

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/scope"
	"loam/internal/server/workspace"
)

// remote is a repository with the way to its forge.
type remote struct {
	*Service
	repository *connection.Repository
	client     forge.Client
}

func (s *Service) reach(ctx context.Context, repositoryID string) (*remote, error) {
	repository, client, err := s.Connections.Reach(ctx, repositoryID)
	return &remote{s, repository, client}, err
}

// isOutage reports whether further calls to the forge would only add to its load.
func isOutage(err error) bool {
	return errors.Is(err, forge.ErrDown) || errors.Is(err, forge.ErrRateLimited) || errors.Is(err, context.Canceled)
}

// syncer is one sync of a repository. What it writes depends on what it has read, so a sync that has lost its job changes nothing twice.
type syncer struct {
	*remote
	finder *scope.Finder
	// workspaces holds those that have runs, by their branches. heads holds those branches' commits, as they are read.
	workspaces    map[string][]*workspace.Workspace
	heads         map[string]string
	defaultBranch string
}

// errOvertaken undoes a transaction that another sync has made needless.
var errOvertaken = errors.New("another process has synced the repository meanwhile")

func (s *Service) sync(ctx context.Context, finder *scope.Finder, repositoryID string) error {
	// Only a head that is read after a run was started is fresh enough for it.
	awaiting, err := s.awaitingRuns(ctx, repositoryID)
	if err != nil {
		return err
	}
	r, err := s.reach(ctx, repositoryID)
	if err == nil {
		// Policies go first, so that those of a commit are in force for its own runs.
		err = errors.Join(s.PolicySources.Sync(ctx, r.client, r.repository), (&syncer{remote: r, finder: finder, heads: map[string]string{}}).syncAll(ctx))
	}
	return errors.Join(err, s.giveHeads(ctx, awaiting, err))
}

// syncAll reads the requests before the branches, so that a branch holds every merge that it knows of.
func (s *syncer) syncAll(ctx context.Context) error {
	if err := s.loadWorkspaces(ctx); err != nil || len(s.workspaces) == 0 {
		return err
	}
	open, err := s.client.OpenRequests(ctx, s.repository.Name)
	if err != nil {
		return err
	}
	if err := s.noteClosed(ctx, open); err != nil {
		return err
	}
	branchErr := forge.ForEach(slices.Sorted(maps.Keys(s.workspaces)), func(name string) error { return s.syncBranch(ctx, name) })
	if isOutage(branchErr) {
		return branchErr
	}
	slices.SortFunc(open, func(a, b forge.Request) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return errors.Join(branchErr, forge.ForEach(open, func(r forge.Request) error { return s.syncRequest(ctx, r) }))
}

func (s *syncer) loadWorkspaces(ctx context.Context) error {
	linked, err := s.Connections.LinkedWorkspaces(ctx, s.repository.ID)
	if err != nil {
		return err
	}
	linked = slices.DeleteFunc(linked, func(w *workspace.Workspace) bool { return !w.HasRuns() })
	if slices.ContainsFunc(linked, func(w *workspace.Workspace) bool { return w.Branch == "" }) {
		described, err := s.client.Repository(ctx, s.repository.Name)
		if err != nil {
			return err
		}
		s.defaultBranch = described.DefaultBranch
	}
	s.workspaces = map[string][]*workspace.Workspace{}
	for _, w := range linked {
		name := cmp.Or(w.Branch, s.defaultBranch)
		s.workspaces[name] = append(s.workspaces[name], w)
	}
	return s.forgetOtherBranches(ctx)
}

// survey finds the steps of a changeset whose commit is compared with another. If there can be none, it sets the changeset's Failure.
func (s *syncer) survey(ctx context.Context, c *changeset, from string, also map[string]bool) ([]scope.Entry, error) {
	archive, err := s.fetch(ctx, c.Hash, &c.Failure)
	if err != nil || c.Failure != "" {
		return nil, err
	}
	commit := scope.Commit{Also: also, AllMayDiffer: from == ""}
	if from != "" {
		commit.Changed, err = s.client.ChangedFiles(ctx, s.repository.Name, from, c.Hash)
	}
	// A push by force may have taken the other commit away.
	if errors.Is(err, forge.ErrTooLarge) || errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRejected) {
		commit.AllMayDiffer = true
	} else if err != nil {
		return nil, err
	}
	if commit.Archive, err = archive.Read(ctx, s.DB); err != nil {
		return nil, err
	}
	return s.finder.Find(ctx, s.workspaces[c.Branch], commit)
}

// fetch gives as a failure, and not as an error, what is wrong with the commit itself.
func (s *syncer) fetch(ctx context.Context, hash string, failure *string) (run.Archive, error) {
	archive, err := s.Commits.Fetch(ctx, s.client, s.repository, hash)
	if fault.TooLarge.Is(err) || fault.Invalid.Is(err) {
		*failure, err = err.Error(), nil
	}
	return archive, err
}

// commit makes a change in a transaction, and has it acted on at once.
func (s *syncer) commit(ctx context.Context, change func(context.Context) error) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := change(ctx); err != nil {
			return err
		}
		return s.Queue.Ask(ctx, advanceJob, s.repository.ID)
	})
}

// swap runs an update whose condition is that a row is as this sync has read it.
func (s *syncer) swap(ctx context.Context, update string, args ...any) error {
	changed, err := s.DB.Change(ctx, update, args...)
	if err == nil && !changed {
		return errOvertaken
	}
	return err
}

func (s *syncer) origin(branch, hash string) run.Origin {
	return run.Origin{
		Repository: s.repository.Name, RepositoryURL: s.repository.WebURL, Branch: branch, Commit: hash, CommitURL: s.repository.WebURL + "/commit/" + hash,
	}
}
