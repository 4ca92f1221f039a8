package statestore

import (
	"cmp"
	"context"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// A lock's ID begins with the way in which it was taken. The TFE API names no lock when it writes or
// unlocks, so this keeps its clients off a lock that the same user has taken in another way.
const (
	plainLock  = workspace.PlainLock
	httpLock   = "http-"
	leasedLock = "lease-"
	// pauseLock is a plainLock under which nothing may be written.
	pauseLock = plainLock + "-pause-"
)

const maxReason = 4 << 10

var errNotLocked = fault.Conflict.Errorf("the workspace is not locked")

// Locks takes and frees the workspaces' locks, and ends the leases that have run out.
type Locks struct {
	*Config
	versions *Versions
	journals *Journals
	uptime   uptime
}

// Lock takes a lock that never expires. It fails even if the holder is the same user, who may be at work
// elsewhere. An apply already has the lock of its run. Where only runs write the state, this lock only keeps them waiting.
func (s *Locks) Lock(ctx context.Context, who *auth.Subject, workspaceID, reason string) (*workspace.Workspace, error) {
	return s.lock(ctx, who, workspaceID, reason, false)
}

// LockToWrite is Lock for a command line, which must not get a lock under which it cannot save its work.
func (s *Locks) LockToWrite(ctx context.Context, who *auth.Subject, workspaceID, reason string) (*workspace.Workspace, error) {
	return s.lock(ctx, who, workspaceID, reason, true)
}

func (s *Locks) lock(ctx context.Context, who *auth.Subject, workspaceID, reason string, toWrite bool) (locked *workspace.Workspace, err error) {
	if err := s.catchUp(ctx, who, workspaceID); err != nil {
		return nil, err
	}
	err = s.versions.holdToWrite(ctx, who, workspaceID, func(ctx context.Context, w *workspace.Workspace) error {
		locked = w
		lockID := store.NewID(plainLock)
		if err := CheckOnlyRuns(who, w); err != nil && toWrite {
			return err
		} else if err != nil {
			lockID = pauseLock + lockID
		}
		if !who.IsRun() {
			if err := s.take(ctx, who, w, lockID, reason); err != nil {
				return err
			}
		}
		return s.journals.checkNoneUnfolded(ctx, w)
	})
	return locked, err
}

func (s *Locks) take(ctx context.Context, who *auth.Subject, w *workspace.Workspace, lockID, info string) error {
	if len(lockID)+len(info) > maxReason {
		return fault.Invalid.Errorf("the description of a lock may have %d bytes at most", maxReason)
	}
	if err := s.Workspaces.Take(ctx, w, who.Actor, lockID, info); err != nil {
		return err
	}
	return s.Workspaces.Audit(ctx, who, w, "workspace.lock", w.ID, "")
}

func (s *Locks) release(ctx context.Context, who *auth.Subject, w *workspace.Workspace) error {
	if err := s.Workspaces.Audit(ctx, who, w, "workspace.unlock", w.ID, ""); err != nil {
		return err
	}
	return s.Workspaces.Release(ctx, w)
}

// Unlock frees a lock that the subject has taken by Lock. A run's lock stays, until the run ends.
func (s *Locks) Unlock(ctx context.Context, who *auth.Subject, workspaceID string) (unlocked *workspace.Workspace, err error) {
	err = s.versions.holdToWrite(ctx, who, workspaceID, func(ctx context.Context, w *workspace.Workspace) error {
		unlocked = w
		if err := s.Workspaces.CheckLockVersion(ctx, w); err != nil {
			return err
		}
		if err := s.checkPlainLock(ctx, w, who.ID); err != nil || who.IsRun() {
			return err
		}
		return s.release(ctx, who, w)
	})
	return unlocked, err
}

// checkPlainLock fails unless holderID has the lock, by Lock or as a run, and without a lease.
func (s *Locks) checkPlainLock(ctx context.Context, w *workspace.Workspace, holderID string) error {
	switch {
	case !w.Locked():
		return fault.Conflict.Errorf("the workspace is not locked, and this needs its lock")
	case w.HolderID != holderID:
		return fault.Conflict.Errorf("%s", w.LockedBy())
	case w.HolderKind() == "run":
		if l, err := s.journals.held(ctx, w); err != nil || l == nil {
			return err
		}
	case strings.HasPrefix(w.LockID, plainLock):
		return nil
	}
	return fault.Conflict.Errorf("%s, in another command", w.LockedBy())
}

// checkFreeOrOwn is for a write that needs no lock, but may be under one that the subject has taken by Lock.
func (s *Locks) checkFreeOrOwn(ctx context.Context, who *auth.Subject, w *workspace.Workspace) error {
	if w.Locked() {
		return s.checkPlainLock(ctx, w, who.ID)
	}
	return s.journals.checkNoneUnfolded(ctx, w)
}

// ForceUnlock frees the lock, whoever has it. It folds the holder's journal first, and ends a run.
// The reason, if any, is for the audit log and the run's history.
func (s *Locks) ForceUnlock(ctx context.Context, who *auth.Subject, workspaceID, reason string) (unlocked *workspace.Workspace, err error) {
	err = s.Workspaces.Hold(ctx, who, workspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		unlocked = w
		// An organization's token is an administrator without the write right.
		if err := cmp.Or(w.Need(workspace.Write), s.Workspaces.CheckLockVersion(ctx, w)); err != nil {
			return err
		}
		return s.force(ctx, who, w, reason)
	})
	return unlocked, err
}

func (s *Locks) force(ctx context.Context, who *auth.Subject, w *workspace.Workspace, reason string) error {
	if !w.Locked() {
		return errNotLocked
	}
	detail := "held by " + w.HolderName
	if reason != "" {
		detail += ": " + reason
	}
	if err := s.Workspaces.Audit(ctx, who, w, "workspace.force-unlock", w.ID, detail); err != nil {
		return err
	}
	if err := s.journals.Abandon(ctx, w, who.Name+" forced the lock"); err != nil {
		return err
	}
	if w.HolderKind() == "run" {
		return s.Runs.LockForced(ctx, who, w, reason)
	}
	return s.Workspaces.Release(ctx, w)
}

// evict takes the lock from its holder.
func (s *Locks) evict(ctx context.Context, w *workspace.Workspace, reason string) error {
	if err := s.journals.Abandon(ctx, w, reason); err != nil {
		return err
	}
	if w.HolderKind() == "run" {
		return s.Runs.LeaseExpired(ctx, w)
	}
	return s.Workspaces.Release(ctx, w)
}
