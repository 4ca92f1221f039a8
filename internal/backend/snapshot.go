package backend

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend/loamv1"
	"loam/internal/diag"
)

const (
	intervalEnv     = "TF_STATE_PERSIST_INTERVAL"
	defaultInterval = 20 * time.Second
	erroredFile     = "errored.tfstate"
)

// snapshots is the goroutine that saves the state while an apply runs.
type snapshots struct {
	hurried    atomic.Bool
	wake       chan struct{}
	stop, done chan struct{}
}

func (p *snapshots) edited() {
	if p != nil && p.hurried.Load() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func snapshotInterval() (time.Duration, error) {
	text := os.Getenv(intervalEnv)
	if text == "" {
		return defaultInterval, nil
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil || seconds < 1 {
		return 0, fmt.Errorf("%s is %q, but must be a whole number of seconds, 1 or more", intervalEnv, text)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (s *Session) startSnapshots() error {
	interval, err := snapshotInterval()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.snapshots != nil {
		return err
	}
	s.snapshots = &snapshots{wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	go s.runSnapshots(s.snapshots, interval)
	return nil
}

func (s *Session) runSnapshots(p *snapshots, interval time.Duration) {
	defer close(p.done)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
		case <-p.wake:
		}
		if !s.unsaved() || !p.hurried.Load() && !s.serverWantsSnapshot(last) {
			continue
		}
		last = time.Now()
		// A backend that is down is tried again, and the journal has the work meanwhile.
		if err := s.snapshot(); errors.Is(err, ErrConflict) {
			s.mu.Lock()
			s.halted = cmp.Or(s.halted, err)
			s.mu.Unlock()
		}
	}
}

func (s *Session) serverWantsSnapshot(last time.Time) bool {
	pacer, ok := s.store.Backend.(Pacer)
	if !ok {
		return true
	}
	gap, wanted := pacer.SnapshotGap(s.workspace)
	return wanted && time.Since(last) >= gap
}

// Hurry is for an interrupt, which a kill may follow: the apply under way is
// saved now, and again after every result. It does not wait.
func (s *Session) Hurry() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.snapshots != nil {
		s.snapshots.hurried.Store(true)
		s.snapshots.edited()
	}
}

func (s *Session) unsaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved < s.edits
}

func (s *Session) snapshot() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	var err error
	if s.writer == nil && s.broken == nil {
		err = s.takeOver()
	}
	next, edits := s.current.Clone(), s.edits
	s.mu.Unlock()
	if err != nil {
		return err
	}
	next.Serial = 0
	return s.write(next, edits)
}

// Commit ends an apply, whether or not it succeeded, by saving its work.
// Without a Begin it does nothing.
func (s *Session) Commit() hcl.Diagnostics {
	s.mu.Lock()
	p := s.snapshots
	s.snapshots = nil
	s.mu.Unlock()
	if p == nil {
		return nil
	}
	close(p.stop)
	<-p.done
	if err := s.snapshot(); err != nil && s.handedIn() {
		return diag.Errorf(diag.Nowhere, "The lock was lost", "%s.\n\nNo work is lost: the server has every result. "+
			"It adds them to the state if that has not been changed since, and otherwise keeps them for the next command to show.", diag.Sentence(loamv1.ErrEnded))
	} else if err != nil {
		return diag.Errorf(diag.Nowhere, "Cannot save the state", "%s.\n\n%s", diag.Sentence(err), s.rescue(err))
	}
	return nil
}

// rescue keeps a state that the backend did not take, and says where it is.
func (s *Session) rescue(cause error) string {
	unsaved := s.State()
	unsaved.Lineage, unsaved.Serial = cmp.Or(unsaved.Lineage, s.origin.Lineage), s.head.state.Serial+1
	path := filepath.Join(s.opts.Dir, erroredFile)
	data, err := s.encode(unsaved)
	if err == nil {
		err = s.opts.Disk.WriteFile(path, data, 0o600)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil && errors.Is(cause, ErrConflict):
		return fmt.Sprintf("This command's state is in %s. Compare it with \"loam state pull\", and import what the stored state lacks.", path)
	case err == nil && s.broken == nil:
		return fmt.Sprintf("No work is lost: the next command in this folder saves it from the journal. "+
			"If this folder will not last, keep %[1]s and run \"loam state push %[1]s\" before any other apply.", path)
	case err == nil:
		return fmt.Sprintf("The state is in %[1]s. Run \"loam state push %[1]s\" before any other apply.", path)
	case s.broken == nil || s.saved == s.edits:
		return "No work is lost: the next command in this folder saves it from the journal."
	default:
		return "The disk takes neither the journal nor " + path + ". The next command recovers what the journal has. " +
			"Keep this list of what the stored state lacks, in case some must be imported:\n" +
			listObjects(s.head.state.Diff(s.current).Objects)
	}
}
