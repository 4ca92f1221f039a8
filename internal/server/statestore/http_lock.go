package statestore

import (
	"context"
	"encoding/json"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
	"loam/internal/storage/backend"
)

// Holder describes a workspace's lock to clients of the http backend, however it was taken.
func Holder(w *workspace.Workspace) backend.LockInfo {
	if strings.HasPrefix(w.LockID, httpLock) {
		return backend.Locked([]byte(w.LockInfo)).Holder
	}
	return backend.LockInfo{
		ID: w.LockID, Who: w.HolderName, Info: w.LockInfo, Created: w.LockedAt.UTC(), Path: w.Organization + "/" + w.Name,
	}
}

// LockHTTP takes the lock for the http backend, which names it by an ID. It never expires. If another
// has it, the error is a *backend.LockedError.
func (s *Locks) LockHTTP(ctx context.Context, who *auth.Subject, workspaceID string, info backend.LockInfo) error {
	if info.ID == "" {
		return fault.Invalid.Errorf(`the lock info needs an "ID"`)
	}
	described, err := json.Marshal(info)
	if err != nil {
		return fault.Invalid.Errorf(`the lock info has a "Created" that cannot be stored`)
	}
	if err := s.catchUp(ctx, who, workspaceID); err != nil {
		return err
	}
	return s.Workspaces.Hold(ctx, who, workspaceID, workspace.Write, func(ctx context.Context, w *workspace.Workspace) error {
		switch {
		case holdsHTTP(who, w, info.ID):
			return nil
		case w.StateOnlyByRuns():
			return refuseAsHolder(CheckOnlyRuns(who, w))
		case w.Locked():
			return &backend.LockedError{Holder: Holder(w)}
		}
		if err := s.journals.checkNoneUnfolded(ctx, w); fault.Invalid.Is(err) {
			return refuseAsHolder(err)
		} else if err != nil {
			return err
		}
		return s.take(ctx, who, w, httpLock+info.ID, string(described))
	})
}

// refuseAsHolder is for clients of the http backend, which show no other answer's text.
func refuseAsHolder(err error) error {
	return &backend.LockedError{Holder: backend.LockInfo{Who: auth.System.Name, Info: err.Error()}}
}

// CheckReadHTTP keeps a client of the http backend that takes no locks from applying what it could not then save. Reading
// is its only request before it changes objects. So where only runs write, one who otherwise could must say that it only reads.
func CheckReadHTTP(who *auth.Subject, w *workspace.Workspace) error {
	if !w.StateOnlyByRuns() || w.Level < workspace.Write || w.HolderID == who.ID && strings.HasPrefix(w.LockID, httpLock) {
		return nil
	}
	return fault.Forbidden.Errorf("the state of the workspace %s is written only by its runs on the server: to only read it, end the address with ?read-only=true", w.Name)
}

func holdsHTTP(who *auth.Subject, w *workspace.Workspace, id string) bool {
	return w.HolderID == who.ID && w.LockID == httpLock+id
}

// UnlockHTTP frees the lock with that ID, or any lock if the ID is empty, as Terraform's force-unlock
// leaves it. Only an administrator frees one that is not the subject's own from LockHTTP.
func (s *Locks) UnlockHTTP(ctx context.Context, who *auth.Subject, workspaceID, id string) error {
	return s.Workspaces.Hold(ctx, who, workspaceID, workspace.Write, func(ctx context.Context, w *workspace.Workspace) error {
		switch holder := Holder(w); {
		case !w.Locked():
			return nil
		case id != "" && id != holder.ID:
			return &backend.LockedError{Holder: holder}
		case holdsHTTP(who, w, holder.ID):
			return s.release(ctx, who, w)
		}
		if err := w.Need(workspace.Admin); err != nil {
			return err
		}
		return s.force(ctx, who, w, "")
	})
}
