package run

import (
	"context"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Service keeps the runs, and moves each from one status to the next.
//
// It calls its Gate, Subscribers and Journals in the transaction of a change, with the
// workspace held. An error from any of them undoes that change.
type Service struct {
	DB         *store.DB
	Accounts   *auth.Service
	Workspaces *workspace.Service

	Gate        Gate
	Subscribers []Subscriber
	Journals    Journals

	Repositories Repositories

	Configurations *Configurations
	Decisions      *Decisions
	Jobs           *Jobs
	Logs           *Logs
	artifacts      *artifactStore
}

// Gate holds a run back while its checks go on.
type Gate interface {
	// Created is called for a new run, before it can start.
	Created(context.Context, *workspace.Workspace, *Run) error
	// Reach is called when a run reaches a stage. A run that waits goes on by Resume, in a later transaction.
	Reach(context.Context, *workspace.Workspace, *Run, Stage) (wait bool, err error)
}

// Subscriber hears of each status that a run gets, from its first.
type Subscriber interface {
	RunChanged(context.Context, *workspace.Workspace, *Run) error
}

// Journals saves what an apply has left unsaved, before its run gives up the lock.
type Journals interface {
	Abandon(ctx context.Context, w *workspace.Workspace, reason string) error
}

// New makes a service. The caller sets its Gate, Journals and Repositories, which need the service themselves.
func New(db *store.DB, accounts *auth.Service, workspaces *workspace.Service) *Service {
	s := &Service{DB: db, Accounts: accounts, Workspaces: workspaces, Logs: &Logs{db}, artifacts: &artifactStore{db}}
	s.Configurations, s.Decisions, s.Jobs = &Configurations{s}, &Decisions{s}, &Jobs{s}
	return s
}

func (s *Service) publish(ctx context.Context, w *workspace.Workspace, r *Run) error {
	for _, subscriber := range s.Subscribers {
		if err := subscriber.RunChanged(ctx, w, r); err != nil {
			return err
		}
	}
	return nil
}

// Get returns a run that the subject may read, and its workspace.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*workspace.Workspace, *Run, error) {
	r, err := s.Load(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	w, err := s.Workspaces.Get(ctx, who, r.WorkspaceID, workspace.Read)
	return w, r, err
}

// Load returns a run, for a caller that has already checked the rights.
func (s *Service) Load(ctx context.Context, id string) (*Run, error) {
	var r Run
	return &r, s.DB.Get(ctx, &r, `SELECT * FROM runs WHERE id = $1`, id)
}

// Hold is that of the run's workspace, with the run as it is then.
func (s *Service) Hold(ctx context.Context, who *auth.Subject, id string, need workspace.Level,
	work func(context.Context, *workspace.Workspace, *Run) error,
) error {
	var workspaceID string
	if err := s.DB.Get(ctx, &workspaceID, `SELECT workspace_id FROM runs WHERE id = $1`, id); err != nil {
		return err
	}
	return s.Workspaces.Hold(ctx, who, workspaceID, need, func(ctx context.Context, w *workspace.Workspace) error {
		r, err := s.Load(ctx, id)
		if err != nil {
			return err
		}
		return work(ctx, w, r)
	})
}
