package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/hashicorp/hcl/v2"

	"loam/internal/diag"
	"loam/internal/limit"
	"loam/internal/state"
	"loam/internal/state/journal"
	"loam/internal/text"
	"loam/internal/timing"
)

// head is what the session knows the backend to hold.
type head struct {
	state    *state.State
	hash     string
	revision Revision
	// settled is set if a state is stored, in the right place and under the right key.
	settled bool
	// backup is a file still to be written, from original.
	backup   string
	original []byte
	// attempts are writes that reported failure, by hash. Any may have landed.
	attempts map[string]*state.State
}

// Read returns a workspace's stored state, or nil if there is none. It takes
// no lock and looks at no journal. The cipher may be nil.
func Read(ctx context.Context, b Backend, workspace string, cipher Cipher) (*state.State, error) {
	defer timing.Start(ctx, timing.Backend, "read another state")()
	stored, err := b.Read(ctx, workspace)
	if err != nil {
		return nil, err
	}
	return Decode(stored.Data, cipher)
}

// Decode reads a state as it is stored. No bytes give no state. The cipher may be nil.
func Decode(data []byte, cipher Cipher) (*state.State, error) {
	if cipher == nil {
		cipher = noCipher{}
	}
	plain, err := unseal(data, cipher)
	if err != nil || plain == nil {
		return nil, err
	}
	return state.Decode(plain)
}

func unseal(data []byte, cipher Cipher) ([]byte, error) {
	data, err := text.Decode(data)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	return cipher.Open(data)
}

func (s *Session) load(ctx context.Context) hcl.Diagnostics {
	defer timing.Start(ctx, timing.Backend, "read the state")()
	stored, err := s.store.Read(ctx, s.workspace)
	if err != nil {
		return diag.Errorf(diag.Nowhere, "Cannot read the state", "%s.", diag.Sentence(err))
	}
	plain, err := unseal(stored.Data, s.opts.Cipher)
	read := state.New()
	if err == nil && plain != nil {
		read, err = state.Decode(plain)
	}
	if err != nil {
		return diag.Errorf(diag.Nowhere, "Cannot read the state", "In %s: %s.", s.store.Locate(s.workspace), err)
	}
	s.head = head{
		state: read, hash: journal.Hash(stored.Data), revision: stored.Revision, backup: stored.Backup,
		settled: plain != nil && !s.opts.Cipher.FellBack() && !stored.Elsewhere, attempts: map[string]*state.State{},
	}
	if stored.Backup != "" {
		s.head.original = plain
	}
	s.current = read.Clone()
	s.origin = journal.Base{Lineage: cmp.Or(read.Lineage, uuid.NewString()), Serial: read.Serial, Hash: s.head.hash}
	return nil
}

// checkBackup notices a state that was emptied by accident, before everything is made twice.
func (s *Session) checkBackup() hcl.Diagnostics {
	if s.head.backup == "" || len(s.current.Objects) > 0 || !s.opts.Lock && s.opts.Operation == "" {
		return nil
	}
	data, _ := limit.State.ReadFile(s.head.backup) // without a readable backup there is nothing to say
	backup, _ := Decode(data, s.opts.Cipher)
	if backup == nil || len(backup.Objects) == 0 {
		return nil
	}
	if backup.Lineage == s.current.Lineage && backup.Serial < s.current.Serial { // as after a destroy
		return nil
	}
	return diag.Warningf(diag.Nowhere, "The state is empty, but its backup is not",
		"%s is empty or missing, while %s records resources (%d). If they still exist, copy the backup over the state "+
			"before you apply, or they will be made a second time. If they are gone, delete the backup.",
		s.store.Locate(s.workspace), s.head.backup, len(backup.Objects))
}

// write stores next, which holds so many of the journal's edits, and gives it
// its lineage and serial. The caller holds s.saving.
func (s *Session) write(next *state.State, edits int) error {
	defer timing.Start(s.ctx, timing.Backend, "write the state")()
	h := &s.head
	next.Lineage = cmp.Or(next.Lineage, h.state.Lineage, s.origin.Lineage)
	if h.settled && len(h.attempts) == 0 && next.Lineage == cmp.Or(h.state.Lineage, next.Lineage) &&
		next.Serial <= h.state.Serial && next.Equal(h.state) {
		next.Serial = h.state.Serial
		s.noteSaved(next, edits)
		return nil
	}
	if h.revision == "" || len(h.attempts) > 0 {
		if err := s.checkHead(); err != nil {
			return err
		}
	}
	next.Serial = max(next.Serial, h.state.Serial) + 1
	data, err := s.encode(next)
	if err != nil {
		return err
	}
	if err := s.writeBackup(); err != nil {
		return fmt.Errorf("the backup of the state cannot be written: %w", err)
	}
	hash := journal.Hash(data)
	s.announce(journal.Base{Lineage: next.Lineage, Serial: next.Serial, Hash: hash, Edits: edits})
	if err := s.put(next.Clone(), data, hash); err != nil {
		return err
	}
	s.noteSaved(next, edits)
	return nil
}

func (s *Session) encode(st *state.State) ([]byte, error) {
	plain, err := st.Encode()
	if err != nil {
		return nil, err
	}
	return s.opts.Cipher.Seal(plain)
}

func (s *Session) put(next *state.State, data []byte, hash string) error {
	h := &s.head
	revision, err := s.store.Write(s.ctx, s.workspace, data, h.revision)
	if err == nil {
		h.state, h.hash, h.revision, h.settled = next, hash, revision, true
		clear(h.attempts)
		return nil
	}
	// The reply may have been lost, or a retry refused because the first try landed.
	h.attempts[hash] = next
	if moved := s.checkHead(); errors.Is(moved, ErrConflict) {
		return moved
	}
	if h.hash == hash {
		return nil
	}
	return err
}

// checkHead reads the state again, and fails if it has a newer serial or
// another lineage than this session has read or written.
func (s *Session) checkHead() error {
	h := &s.head
	stored, err := s.store.Read(s.ctx, s.workspace)
	if err != nil {
		return err
	}
	hash := journal.Hash(stored.Data)
	if landed, ok := h.attempts[hash]; ok {
		h.state, h.hash, h.settled = landed, hash, true
		clear(h.attempts)
	} else if hash != h.hash {
		theirs, err := Decode(stored.Data, s.opts.Cipher)
		if err != nil {
			return err
		}
		if theirs != nil && (theirs.Lineage != h.state.Lineage || theirs.Serial > h.state.Serial) {
			return fmt.Errorf("%w while this command ran: it now has serial %d and lineage %q", ErrConflict, theirs.Serial, theirs.Lineage)
		}
	}
	h.revision = stored.Revision
	return nil
}

// writeBackup seals afresh, so that turning encryption on leaves no plain copy.
func (s *Session) writeBackup() error {
	h := &s.head
	if h.original == nil {
		return nil
	}
	data, err := s.opts.Cipher.Seal(h.original)
	if err == nil {
		err = s.opts.Disk.WriteFile(h.backup, data, 0o600)
	}
	if err == nil {
		h.original = nil
	}
	return err
}

func (s *Session) noteSaved(saved *state.State, edits int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved, s.current.Lineage, s.current.Serial = edits, saved.Lineage, saved.Serial
	s.origin.Lineage, s.origin.Serial, s.origin.Hash = saved.Lineage, saved.Serial, s.head.hash
}
