// Package rootsearch finds the roots of a repository, and makes a linked workspace for each that a user chooses.
package rootsearch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/commit"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

const (
	// jobQueue is worked on only by processes that have a sandbox.
	jobQueue = "roots"
	// patience is how long a search may wait for a worker and take, and life how long it is kept.
	patience = 5 * time.Minute
	life     = 24 * time.Hour
	maxRoots = 2000
	maxLine  = 1000
)

// Service is for those who have auth.ManageWorkspaces.
type Service struct {
	DB          *store.DB
	Workspaces  *workspace.Service
	Connections *connection.Service
	// Hostname is the server's, as a cloud block names it.
	Hostname string
}

// Search is one look at the head of a branch.
type Search struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	TokenID      string `db:"token_id"`
	Repository   string `db:"repository"`
	// Branch is empty for the default one.
	Branch    string                      `db:"branch"`
	Commit    string                      `db:"hash"`
	Roots     store.JSON[[]workerv1.Root] `db:"roots"`
	Failure   string                      `db:"failure"`
	CreatedAt store.Time                  `db:"created_at"`
}

// Pending reports whether the search has yet to end.
func (s *Search) Pending() bool { return s.Commit == "" && s.Failure == "" }

type searchJob struct {
	ID string `json:"id"`
}

func (searchJob) Kind() string { return "rootsearch.search" }

// verify has the forge confirm the link that a search's workspaces get.
func (s *Service) verify(ctx context.Context, who *auth.Subject, search *Search, before connection.Link) (connection.Relinking, error) {
	after := before
	after.TokenID, after.Repository, after.Branch = search.TokenID, search.Repository, search.Branch
	return s.Connections.VerifyLink(ctx, who, search.Organization, before, after)
}

// Start asks the forge whether a link is good, so it must not be called in a transaction. A worker then does the search.
func (s *Service) Start(ctx context.Context, who *auth.Subject, organization string, link connection.Link) (*Search, error) {
	if err := who.Need(auth.ManageWorkspaces, organization); err != nil {
		return nil, err
	} else if link.Repository == "" {
		return nil, fault.Invalid.Errorf("name a repository, as OWNER/NAME")
	}
	search := &Search{ID: store.NewID("search"), Organization: organization, TokenID: link.TokenID, Repository: link.Repository, Branch: link.Branch, CreatedAt: store.Now()}
	if _, err := s.verify(ctx, who, search, connection.Link{}); err != nil {
		return nil, err
	}
	return search, audit.Do(ctx, s.DB, who.Actor, organization, "connection.search-roots", search.ID, link.Repository+", through "+link.TokenID, func(ctx context.Context) error {
		return errors.Join(
			s.DB.Exec(ctx, `DELETE FROM root_searches WHERE created_at < $1`, search.CreatedAt.Add(-life)),
			s.DB.Insert(ctx, "root_searches", search),
			s.DB.Enqueue(ctx, searchJob{search.ID}, &river.InsertOpts{Queue: jobQueue, MaxAttempts: 1}),
		)
	})
}

// Get returns a search.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Search, error) {
	var search Search
	if err := s.DB.Get(ctx, &search, `SELECT * FROM root_searches WHERE id = $1`, id); err != nil {
		return nil, err
	}
	if search.Pending() && search.CreatedAt.Add(patience) < store.Now() {
		search.Failure = fmt.Sprintf("no worker has finished the search within %s; it needs one that does runs", patience)
	}
	return &search, who.Need(auth.ManageWorkspaces, search.Organization)
}

// Lister has loam find the roots in a commit's files, in a sandbox. The files could make it give any answer.
type Lister func(ctx context.Context, archive []byte, organization string) (workerv1.Roots, error)

type searcher struct {
	river.WorkerDefaults[searchJob]
	*Service
	list Lister
}

// AddJobs lets a process start searches. If it has a sandbox, it does them too.
func (s *Service) AddJobs(config *river.Config, list Lister, hasSandbox bool) {
	river.AddWorker(config.Workers, &searcher{Service: s, list: list})
	if hasSandbox {
		config.Queues[jobQueue] = river.QueueConfig{MaxWorkers: 2}
	}
}

func (*searcher) Timeout(*river.Job[searchJob]) time.Duration { return patience }

func (s *searcher) Work(ctx context.Context, job *river.Job[searchJob]) error {
	search, err := s.Get(ctx, auth.System, job.Args.ID)
	if err != nil || !search.Pending() {
		return err
	}
	failure := s.search(ctx, search)
	if failure != nil {
		search.Failure = outbound.Line(forge.Describe(failure), maxLine)
	}
	return errors.Join(failure, s.DB.Update(context.WithoutCancel(ctx), "root_searches", search.ID, search))
}

func (s *searcher) search(ctx context.Context, search *Search) error {
	c, err := s.Connections.WithToken(ctx, auth.System, search.TokenID)
	if err != nil {
		return err
	}
	client, err := s.Connections.Client(ctx, &connection.Repository{ConnectionID: c.ID})
	if err != nil {
		return err
	}
	head, err := forge.Head(ctx, client, search.Repository, search.Branch)
	if err != nil {
		return err
	}
	archive, err := commit.Download(ctx, client, search.Repository, head.Hash)
	if err != nil {
		return err
	}
	found, err := s.list(ctx, archive, search.Organization)
	switch {
	case err != nil:
		return err
	case len(found.Roots) > maxRoots:
		return fault.TooLarge.Errorf("the repository has more than %d roots; make their workspaces through the API", maxRoots)
	}
	search.Commit, search.Roots.V, search.Failure = head.Hash, found.Roots, outbound.Line(found.Failure, maxLine)
	return nil
}
