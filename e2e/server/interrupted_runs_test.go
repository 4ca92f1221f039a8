package server

import (
	"os"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
)

// halfway makes NAME_done, and then waits in the making of NAME.
func halfway(name string) string {
	return object(name+"_done") + object(name, "parent = sim_object."+name+"_done.id", `wait_for = "`+name+`"`)
}

func (s *server) wantUnlocked(w *tfe.Workspace) {
	s.t.Helper()
	if must(s.api.Workspaces.ReadByID(s.t.Context(), w.ID))(s.t).Locked {
		s.t.Errorf("%s is still locked", w.Name)
	}
}

func TestShutdownLetsAnApplyFinishOrInterruptsIt(t *testing.T) {
	s := startRunner(t, "--no-worker")
	for _, c := range []struct {
		name, drain string
		status      tfe.RunStatus
	}{{"finishes", "1h", tfe.RunApplied}, {"stops", "1s", tfe.RunErrored}} {
		worker, w := s.worker("--run-drain", c.drain), s.workspace(c.name, "remote")
		id := s.startApply(w, halfway(c.name))
		release := s.awaitCall(t, c.name)
		worker.signal(os.Interrupt)
		if worker.await("stopping"); c.status == tfe.RunApplied {
			release()
		}
		worker.exits(0)
		s.awaitRun(id, c.status)
		wantText(t, s.state(w), c.name+"_done-1")
		if s.wantUnlocked(w); c.status == tfe.RunErrored {
			wantText(t, s.applyLog(id), "its worker was shut down")
		}
	}
}
