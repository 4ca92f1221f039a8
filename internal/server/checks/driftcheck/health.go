// Package driftcheck runs loam drift in workspaces on their schedules, and keeps what it found as their health.
package driftcheck

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/run/notify"
	"loam/internal/server/workspace"
)

// Service keeps the health of workspaces. Every change is made while the workspace is held.
type Service struct {
	DB            *store.DB
	Workspaces    *workspace.Service
	Runs          *run.Service
	Notifications *notify.Service
}

// Status is the colour of a workspace.
type Status string

// The statuses.
const (
	// Unchecked is also that of a workspace that was not healthy, and has been applied since,
	// or whose last check found no drift but could not check every object.
	Unchecked Status = "unchecked"
	// Healthy may have harmless drift.
	Healthy Status = "healthy"
	// Drifted has an object that is gone, or that an apply would change back.
	Drifted Status = "drifted"
	Failed  Status = "failed"
)

// Health is what the last check found in a workspace. The JSON names are those of the API.
type Health struct {
	WorkspaceID string     `db:"id" json:"-"`
	Status      Status     `db:"status" json:"status"`
	RunID       string     `db:"run_id" json:"-"`
	CheckedAt   store.Time `db:"checked_at" json:"created-at"`
	// Drifted counts the instances with drift that matters, and Harmless those with only other drift.
	// A failed check leaves both as they were.
	Drifted  int `db:"drifted" json:"resources-drifted"`
	Harmless int `db:"harmless" json:"resources-harmless"`

	// LastRunID is that of the last check. Unlike RunID, it outlasts an apply.
	LastRunID string `db:"last_run_id" json:"-"`
	// CheckingID is the run of a check in progress.
	CheckingID string `db:"checking_id" json:"-"`
	// StartedAt is that of the last check, or zero if the next is due at once.
	StartedAt store.Time `db:"started_at" json:"-"`
}

// Of gives the health of each workspace by its ID, in one query. They must have been read with workspace.Read.
func (s *Service) Of(ctx context.Context, workspaces ...*workspace.Workspace) (map[string]Health, error) {
	health, ids := map[string]Health{}, make([]string, len(workspaces))
	for i, w := range workspaces {
		ids[i], health[w.ID] = w.ID, Health{WorkspaceID: w.ID, Status: Unchecked}
	}
	var rows []Health
	var args store.Args
	query := `SELECT * FROM health WHERE id IN ` + args.List(ids)
	err := s.DB.Select(ctx, &rows, query, args...)
	for _, h := range rows {
		health[h.WorkspaceID] = h
	}
	return health, err
}

// RunChanged implements run.Subscriber.
func (s *Service) RunChanged(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	switch {
	case r.Kind == run.Drift && r.Over():
		return s.conclude(ctx, w, r)
	case r.Kind.Applies() && (r.Status == run.Applied || r.Status == run.PlannedAndFinished):
		// It may have undone the drift, accepted it or ignored it, or been aimed elsewhere. Only a check can tell.
		return s.DB.Exec(ctx, `UPDATE health SET status = $1, run_id = '', checked_at = 0, drifted = 0, harmless = 0, started_at = 0
			WHERE id = $2 AND status <> $3`, Unchecked, w.ID, Healthy)
	}
	return nil
}

func (s *Service) conclude(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	all, err := s.Of(ctx, w)
	h := all[w.ID]
	if err != nil || h.CheckingID != r.ID {
		return err
	}
	writing, err := s.is(ctx, w, isWriting)
	h.CheckingID = ""
	switch {
	case err != nil, r.Status == run.Canceled, r.Status == run.Discarded:
	case writing || r.BaseStateID != w.CurrentStateID: // What looks like drift may be an apply's own work.
		h.StartedAt = 0
	default:
		err = s.judge(ctx, w, r, &h)
	}
	if err != nil {
		return err
	}
	return s.DB.Update(ctx, "health", w.ID, h)
}

// judge takes a check's result into the health, and tells of it if it is news.
func (s *Service) judge(ctx context.Context, w *workspace.Workspace, r *run.Run, h *Health) error {
	result, err := s.assess(ctx, r)
	if err != nil {
		return err
	}
	prior, err := s.Result(ctx, auth.System, h.LastRunID)
	if fault.NotFound.Ignore(err) != nil {
		return err
	}
	before := *h
	h.RunID, h.LastRunID, h.CheckedAt = r.ID, r.ID, r.EndedAt
	if !result.Succeeded {
		h.Status = Failed
		if before.Status == Failed {
			return nil
		}
		return s.Notifications.Assessed(ctx, w, notify.CheckFailed, result, prior)
	}
	if result.Checks.Failed > 0 && (prior == nil || prior.Checks.Failed == 0) {
		if err := s.Notifications.Assessed(ctx, w, notify.ConditionsFailed, result, prior); err != nil {
			return err
		}
	}
	h.Status, h.Drifted, h.Harmless = Healthy, len(result.Drifted), result.Harmless
	if h.Drifted == 0 {
		if result.Unchecked > 0 {
			h.Status = Unchecked
		}
		return nil
	}
	h.Status = Drifted
	if before.Drifted > 0 {
		return nil
	}
	return s.Notifications.Assessed(ctx, w, notify.Drifted, result, prior)
}
