package statestore

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"loam/internal/backend/loamv1"
	"loam/internal/server/auth"
	"loam/internal/server/fault"
	"loam/internal/server/workspace"
)

// maxJournal limits all the frames of one lease, in bytes.
const maxJournal = 4 * MaxSize

// Place names a frame of a journal.
type Place struct {
	workspaceID, leaseID string
	number               int
}

func (p Place) label() string { return fmt.Sprintf("frame %d of the lease %s", p.number, p.leaseID) }

// Place finds the journal that a ticket is for. Its frames count from 0.
func (s *Service) Place(ticket string, number int) (Place, error) {
	ids, err := s.DB.Verify(journalPurpose, ticket)
	workspaceID, leaseID, _ := strings.Cut(ids, " ")
	return Place{workspaceID, leaseID, number}, err
}

// Append stores a frame, after which so many calls are unfinished. It may be repeated. It takes the
// late results of a holder that has been fenced too, and folds them if it can.
func (s *Service) Append(ctx context.Context, at Place, inFlight int, payload []byte) (receipt loamv1.Receipt, err error) {
	sealed := s.DB.Seal(at.label(), payload)
	err = s.Workspaces.Hold(ctx, auth.System, at.workspaceID, workspace.None, func(ctx context.Context, w *workspace.Workspace) error {
		l, err := s.lease(ctx, w, at.leaseID)
		receipt.Held = l.Status == loamv1.Held
		switch {
		case fault.NotFound.Is(err) || err == nil && !receipt.Held && !l.Fenced:
			return errEnded
		case err != nil:
			return err
		case at.number < l.Frames:
			return s.checkRepeat(ctx, at, payload)
		case at.number > l.Frames:
			return fault.Conflict.Errorf("the next frame of this journal is number %d", l.Frames)
		case l.Size+len(payload) > maxJournal:
			return fault.TooLarge.Errorf("the journal is larger than the limit of %d bytes", maxJournal)
		}
		if err := s.DB.Exec(ctx, `INSERT INTO journal_frames (lease_id, number, sealed) VALUES ($1, $2, $3)`, l.ID, at.number, sealed); err != nil {
			return err
		}
		l.Frames, l.Size, l.InFlight = l.Frames+1, l.Size+len(payload), inFlight
		if receipt.Held {
			return s.save(ctx, l)
		}
		if err := s.Workspaces.Audit(ctx, &auth.Subject{Actor: l.Actor}, w, "lease.late-result", l.ID, ""); err != nil {
			return err
		}
		return s.foldLate(ctx, w, l)
	})
	return receipt, err
}

func (s *Service) checkRepeat(ctx context.Context, at Place, payload []byte) error {
	var sealed []byte
	if err := s.DB.Get(ctx, &sealed, `SELECT sealed FROM journal_frames WHERE lease_id = $1 AND number = $2`, at.leaseID, at.number); err != nil {
		return err
	}
	stored, err := s.DB.Unseal(at.label(), sealed)
	if err == nil && !bytes.Equal(stored, payload) {
		return fault.Conflict.Errorf("%s is already stored, with other content", at.label())
	}
	return err
}

func (s *Service) frames(ctx context.Context, l *lease) (frames [][]byte, err error) {
	err = s.DB.Select(ctx, &frames, `SELECT sealed FROM journal_frames WHERE lease_id = $1 ORDER BY number`, l.ID)
	for i := 0; err == nil && i < len(frames); i++ {
		frames[i], err = s.DB.Unseal(Place{leaseID: l.ID, number: i}.label(), frames[i])
	}
	return frames, err
}
