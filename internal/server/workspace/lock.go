package workspace

import (
	"context"
	"fmt"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// Lock says who may write a workspace's state. The zero Lock is free.
type Lock struct {
	// LockID differs each time that the lock is taken.
	LockID string `db:"lock_id"`
	// HolderID is that of a user, a team or a run.
	HolderID   string `db:"lock_holder_id"`
	HolderName string `db:"lock_holder_name"`
	// LockInfo is the holder's own description: a reason, or lock info as JSON.
	LockInfo string     `db:"lock_info"`
	LockedAt store.Time `db:"locked_at"`
}

// PlainLock begins the ID of a lock that was taken through the TFE API, which its holder can free there too.
const PlainLock = "lock"

// Locked reports whether anyone holds the lock.
func (l Lock) Locked() bool { return l.HolderID != "" }

// Holder is zero if the lock is free.
func (l Lock) Holder() audit.Actor { return audit.Actor{ID: l.HolderID, Name: l.HolderName} }

// HolderKind is "user", "team" or "run".
func (l Lock) HolderKind() string { return l.Holder().ActorType() }

// LockedBy names the holder, in the words that go-tfe looks for.
func (l Lock) LockedBy() string {
	kind := map[string]string{"user": "User", "team": "Team", "run": "Run"}[l.HolderKind()]
	return fmt.Sprintf("the workspace is locked by %s %s", kind, l.HolderName)
}

// Take locks a workspace that Hold has given.
func (s *Service) Take(ctx context.Context, w *Workspace, holder audit.Actor, lockID, info string) error {
	if w.Locked() {
		return fault.Conflict.Errorf("%s", w.LockedBy())
	}
	w.Lock = Lock{lockID, holder.ID, holder.Name, info, store.Now()}
	return s.Save(ctx, w)
}

// Release unlocks a workspace that Hold has given. A waiting run may have the lock by the time it returns.
func (s *Service) Release(ctx context.Context, w *Workspace) error {
	w.Lock = Lock{}
	return s.free(ctx, w)
}

// Settle records that a person has looked into a workspace's Doubt, which lets queued applies go on.
func (s *Service) Settle(ctx context.Context, w *Workspace) error {
	w.Doubt = ""
	return s.free(ctx, w)
}

func (s *Service) free(ctx context.Context, w *Workspace) error {
	if err := s.Save(ctx, w); err != nil {
		return err
	}
	return s.Queue.Advance(ctx, w)
}
