package statestore

import (
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Where only runs write the state, a client is refused when it asks for the lock, before it has changed any object.
// One that already held the lock when the setting came may finish, since what it has made would otherwise be lost.

// CheckOnlyRuns fails if only runs write a workspace's state, and the subject is not one.
func CheckOnlyRuns(who *auth.Subject, w *workspace.Workspace) error {
	if w.StateOnlyByRuns() && !who.IsRun() {
		return fault.Forbidden.Errorf("the state of the workspace %s is written only by its runs on the server, so a command here may neither lock nor write it. "+
			"Start a run instead, with import, moved or removed blocks to edit the state. To only read the state, use -lock=false", w.Name)
	}
	return nil
}

// checkNotPaused refuses a write under a lock that was given only to keep runs waiting.
func checkNotPaused(who *auth.Subject, w *workspace.Workspace) error {
	if w.Locked() && !strings.HasPrefix(w.LockID, pauseLock) {
		return nil
	}
	return CheckOnlyRuns(who, w)
}
