// Package flow plans pull requests, and applies what is merged.
//
// It works by reconciliation. Each repository has three jobs, which look at how things are and may be stopped at any point:
//
//   - sync asks the forge for its requests, branches and comments, and records a Changeset for each commit to plan or apply.
//   - advance starts the run of each Step of a changeset whose turn has come. It never calls the forge.
//   - publish brings the commit statuses and each request's comment into line with the database.
//
// A delivery to the webhook only asks for a sync.
package flow

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"loam/internal/server/base/store"
	"loam/internal/server/checks/gate"
	"loam/internal/server/run"
	"loam/internal/server/vcs/account"
	"loam/internal/server/vcs/commit"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/modulesource"
	"loam/internal/server/vcs/policysource"
	"loam/internal/server/vcs/queue"
	"loam/internal/server/vcs/scope"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/mask"
)

// The jobs. A transaction that asks for several does so in this order.
const (
	syncJob    queue.Kind = "sync"
	advanceJob queue.Kind = "advance"
	publishJob queue.Kind = "publish"
)

// keepCommits is how long the files of a commit stay after their last use, unless it is a head.
const keepCommits = 24 * time.Hour

// Service is the flow of all repositories.
type Service struct {
	DB            *store.DB
	Workspaces    *workspace.Service
	Masks         *mask.Service
	Runs          *run.Service
	Gates         *gate.Service
	Connections   *connection.Service
	Accounts      *account.Service
	Commits       *commit.Store
	PolicySources *policysource.Service
	ModuleSources *modulesource.Service
	Queue         *queue.Queue
	// URL is where users reach the server.
	URL *url.URL
}

// Work does the jobs until ctx ends. It begins with a sync of every repository, since deliveries are lost while no server is up.
func (s *Service) Work(ctx context.Context, finder *scope.Finder) {
	repositories, err := s.Connections.Repositories(ctx)
	for _, r := range repositories {
		err = errors.Join(err, s.CatchUp(ctx, r))
	}
	if err != nil && ctx.Err() == nil {
		s.Queue.Log.Error("cannot catch up with the repositories", "error", err)
	}
	s.Queue.Work(ctx, map[queue.Kind]queue.Handler{
		syncJob:    {Do: func(ctx context.Context, id string) error { return s.sync(ctx, finder, id) }, Then: advanceJob},
		advanceJob: {Do: (&advancer{s}).advance, Then: publishJob},
		publishJob: {Do: s.publish},
	})
}

// Deliver takes what has come to a repository's webhook. The body is read only if there is such a repository.
func (s *Service) Deliver(ctx context.Context, repositoryID string, header http.Header, read func(limit int64) ([]byte, error)) error {
	repository, err := s.Connections.Repository(ctx, repositoryID)
	if err != nil {
		return err
	}
	body, err := read(forge.MaxDelivery)
	if err != nil {
		return err
	}
	hint, err := s.Connections.ReadDelivery(repository, header, body)
	if err != nil {
		return err
	}
	if err := s.DB.Exec(ctx, `UPDATE pull_requests SET hints = hints + 1 WHERE repository_id = $1 AND number = $2`, repositoryID, hint.Request); err != nil {
		return err
	}
	return s.CatchUp(ctx, repository)
}

// CatchUp implements connection.Watcher.
func (s *Service) CatchUp(ctx context.Context, r *connection.Repository) error {
	if err := s.Queue.Ask(ctx, syncJob, r.ID); err != nil {
		return err
	}
	return s.ModuleSources.CatchUp(ctx, r.ID)
}

// RunChanged implements run.Subscriber.
func (s *Service) RunChanged(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	if r.Kind == run.Drift || !w.Linked() && r.Origin.V.Commit == "" {
		return nil
	}
	if r.AwaitsCommit && !r.Over() {
		if err := s.Queue.Ask(ctx, syncJob, w.RepositoryID); err != nil {
			return err
		}
	}
	// An apply goes on when its workspace is linked elsewhere, and its step stays with the former repository.
	var former []string
	if err := s.DB.Select(ctx, &former, `SELECT c.repository_id FROM changeset_steps st JOIN changesets c ON c.id = st.changeset_id
		WHERE st.workspace_id = $1 AND st.purpose IN ($2, $3) AND st.state = $4 AND c.repository_id <> $5`, w.ID, merge, earlyApply, started, w.RepositoryID); err != nil {
		return err
	}
	return forge.ForEach(append(former, w.RepositoryID), func(id string) error { return s.Queue.Ask(ctx, advanceJob, id) })
}

// Prune drops the files of commits that nothing is going to need.
func (s *Service) Prune(ctx context.Context, now store.Time) error {
	return s.Commits.Prune(ctx, now.Add(-keepCommits), `EXISTS (SELECT 1 FROM vcs_branches WHERE repository_id = a.repository_id AND head = a.hash)
		OR EXISTS (SELECT 1 FROM changesets WHERE repository_id = a.repository_id AND hash = a.hash AND ended_at = 0)`)
}

// EndRestored drops what a restored backup had in store. It may have been done since, and so may what comments have asked for.
func (s *Service) EndRestored(ctx context.Context) error {
	if err := s.DB.Exec(ctx, `UPDATE changesets SET withdrawn = $1 WHERE ended_at = 0`, "The server was restored from a backup."); err != nil {
		return err
	}
	// What has been merged since may have been applied too, and the states would not show that.
	if err := s.DB.Exec(ctx, `UPDATE vcs_branches SET restored = TRUE`); err != nil {
		return err
	}
	// Each open request is planned afresh, which makes all its comments too old to apply anything.
	return s.DB.Exec(ctx, `UPDATE pull_requests SET review_id = '', comment_checksum = '' WHERE state = $1`, forge.Open)
}
