package statestore

import (
	"context"
	"io"

	"loam/internal/protocol/loamv1"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Leases serves the holder of a lease, as loam.v1 has it.
type Leases struct {
	*Config
	versions *Versions
	journals *Journals
	locks    *Locks
}

// Acquire takes the lock as a lease, or attaches a lease to the lock of the subject's run. It may be repeated.
func (s *Leases) Acquire(ctx context.Context, who *auth.Subject, workspaceID, id, reason string) (loamv1.Grant, error) {
	if err := s.locks.catchUp(ctx, who, workspaceID); err != nil {
		return loamv1.Grant{}, err
	}
	err := s.versions.holdToWrite(ctx, who, workspaceID, func(ctx context.Context, w *workspace.Workspace) error {
		l, err := s.journals.held(ctx, w)
		switch {
		case err != nil:
			return err
		case !leaseID.MatchString(id):
			return fault.Invalid.Errorf("the ID of a lease has 16 to 64 letters, digits and hyphens")
		case l != nil && l.ID == id && l.Actor.ID == who.ID:
			return s.extend(ctx, l)
		case w.StateOnlyByRuns() && !who.IsRun():
			return CheckOnlyRuns(who, w)
		case l != nil:
			return fault.Conflict.Errorf("%s", w.LockedBy())
		case !who.IsRun():
			if err := s.locks.take(ctx, who, w, leasedLock+id, reason); err != nil {
				return err
			}
		}
		return s.DB.Insert(ctx, "leases", lease{ID: id, WorkspaceID: w.ID, Actor: who.Actor, Status: loamv1.Held, ExpiresAt: store.Now().Add(s.Lease)})
	})
	if err != nil {
		return loamv1.Grant{}, err
	}
	return s.grant(workspaceID, id), nil
}

func (s *Leases) grant(workspaceID, id string) loamv1.Grant {
	return loamv1.Grant{Milliseconds: s.Lease.Milliseconds(), Ticket: s.DB.Sign(journalPurpose, workspaceID+" "+id, lateTime)}
}

func (s *Leases) extend(ctx context.Context, l *lease) error {
	l.ExpiresAt = store.Now().Add(s.Lease)
	return s.journals.save(ctx, l)
}

// holdLeased holds a workspace for the holder of its lease. A lease that is overdue counts until someone has ended it.
func (s *Leases) holdLeased(ctx context.Context, who *auth.Subject, workspaceID, id string, work func(context.Context, *workspace.Workspace, *lease) error) error {
	return s.versions.holdToWrite(ctx, who, workspaceID, func(ctx context.Context, w *workspace.Workspace) error {
		l, err := s.journals.held(ctx, w)
		switch {
		case err != nil:
			return err
		case l == nil || l.ID != id:
			return errEnded
		case l.Actor.ID != who.ID:
			return fault.Forbidden.Errorf("the lease belongs to %s", l.Name)
		}
		return work(ctx, w, l)
	})
}

// Renew makes a lease last its whole length from now.
func (s *Leases) Renew(ctx context.Context, who *auth.Subject, workspaceID, id string) (loamv1.Grant, error) {
	err := s.holdLeased(ctx, who, workspaceID, id, func(ctx context.Context, _ *workspace.Workspace, l *lease) error { return s.extend(ctx, l) })
	if err != nil {
		return loamv1.Grant{}, err
	}
	return s.grant(workspaceID, id), nil
}

// Write stores a state under a lease. Force allows any serial and lineage.
func (s *Leases) Write(ctx context.Context, who *auth.Subject, workspaceID, id string, data io.Reader, force bool) (v *Version, err error) {
	d, err := s.versions.receive(ctx, newVersion(who.Actor, workspaceID), data)
	if err != nil {
		return nil, err
	}
	d.Forced = force
	err = s.holdLeased(ctx, who, workspaceID, id, func(ctx context.Context, w *workspace.Workspace, _ *lease) (err error) {
		v, err = s.versions.commit(ctx, w, d)
		return err
	})
	return v, err
}

// Release ends a lease at its holder's wish, and frees the lock unless that is a run's.
// The journal is folded, unless the holder says that there is no need.
func (s *Leases) Release(ctx context.Context, who *auth.Subject, workspaceID, id string, clean bool) error {
	return s.holdLeased(ctx, who, workspaceID, id, func(ctx context.Context, w *workspace.Workspace, l *lease) (err error) {
		if clean {
			err = s.DB.Exec(ctx, `DELETE FROM leases WHERE id = $1`, id)
		} else {
			err = s.journals.end(ctx, w, l, "the command did not finish")
		}
		if err != nil || who.IsRun() {
			return err
		}
		return s.locks.release(ctx, who, w)
	})
}

// Report records what the holder of a lease has made of another's journal.
func (s *Leases) Report(ctx context.Context, who *auth.Subject, workspaceID, id, otherID string, outcome loamv1.Outcome) error {
	return s.holdLeased(ctx, who, workspaceID, id, func(ctx context.Context, w *workspace.Workspace, _ *lease) error {
		l, err := s.journals.ended(ctx, w, otherID)
		if err != nil || l.Status == loamv1.Closed {
			return err
		}
		status := loamv1.Kept
		if outcome.Folded.Hash != "" {
			status, l.Folded = loamv1.Closed, outcome.Folded
		}
		if outcome.Frames == l.Frames {
			l.Status = status
		}
		if err := s.Workspaces.Audit(ctx, who, w, "lease.report", l.ID, string(l.Status)); err != nil {
			return err
		}
		frames, err := s.journals.frames(ctx, l)
		if err != nil {
			return err
		}
		return s.journals.saveLate(ctx, w, l, readJournal(l, frames))
	})
}
