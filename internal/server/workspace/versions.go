package workspace

import (
	"context"

	"loam/internal/server/base/store"
)

// Each kind of change depends on one of these versions, so that a run does not stand in the way of saving a setting.

// SettingsVersion is what Update depends on.
func (w *Workspace) SettingsVersion() store.Version { return store.VersionOf(w.Settings) }

// DeletionVersion is what Delete depends on.
func (w *Workspace) DeletionVersion() store.Version {
	return store.VersionOf(w.Settings, w.CurrentStateID, w.CurrentRunID, w.Doubt)
}

// StateVersion is what a rollback depends on.
func (w *Workspace) StateVersion() store.Version { return store.VersionOf(w.CurrentStateID) }

// DoubtVersion is what settling depends on.
func (w *Workspace) DoubtVersion() store.Version { return store.VersionOf(w.Doubt) }

// Version is what SetGrant depends on, for a team that has been granted this level.
func (l Level) Version() store.Version { return store.VersionOf(l) }

// LockVersion is what unlocking depends on. A run keeps one lock from its plan to its apply, but
// whoever chose to break the lock of a plan has not chosen to cut off an apply.
func (s *Service) LockVersion(ctx context.Context, w *Workspace) (store.Version, error) {
	var applyStatus []string
	err := s.DB.Select(ctx, &applyStatus, `SELECT apply_status FROM runs WHERE id = $1`, w.HolderID)
	return store.VersionOf(w.Lock, applyStatus), err
}

// CheckLockVersion is for a workspace that Hold has given.
func (s *Service) CheckLockVersion(ctx context.Context, w *Workspace) error {
	version, err := s.LockVersion(ctx, w)
	switch {
	case err != nil:
		return err
	case !w.Locked():
		return version.Check(ctx, "the lock has been released")
	}
	return version.Check(ctx, "the lock has changed hands, or its run has begun to apply,")
}

func (s *Service) checkGrantVersion(ctx context.Context, workspaceID, teamID string) error {
	var granted Level
	err := s.DB.Get(ctx, &granted, `SELECT COALESCE(MAX(level), 0) FROM workspace_grants WHERE workspace_id = $1 AND team_id = $2`, workspaceID, teamID)
	if err != nil {
		return err
	}
	return granted.Version().Check(ctx, "the team's access has been changed")
}

// SSHKeyVersion is what giving the workspace another key depends on.
func (w *Workspace) SSHKeyVersion() store.Version { return store.VersionOf(w.SSHKeyID) }
