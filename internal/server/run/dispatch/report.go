package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/workspace/mask"
)

// The server hides a workspace's sensitive values itself, in all that a worker sends, since it also hides those that no run is given any more.

// Heartbeat records that the worker of a phase is alive.
func (s *Session) Heartbeat(ctx context.Context, job run.Job) error {
	if _, _, err := s.running(ctx, job); err != nil {
		return fault.Gone.Ignore(err)
	}
	return s.service.Runs.Jobs.Heartbeat(ctx, job.RunID)
}

// Order says whether a phase may go on. One that has ended behind its worker's back is only interrupted: results that come late are still taken.
func (s *Session) Order(ctx context.Context, job run.Job) (run.Order, error) {
	_, r, err := s.own(ctx, job)
	if err != nil {
		return run.Order{}, err
	}
	return run.Order{Interrupt: r.Over() || r.CanceledAt != 0, Kill: r.Status == run.Canceled && r.CanceledAt != 0, Reason: r.Reason}, nil
}

// AppendLog adds whole lines to the log of a phase, unless that has ended. Batches count from 0, and one that comes again is left out.
func (s *Session) AppendLog(ctx context.Context, job run.Job, batch int, lines []byte) error {
	_, r, err := s.running(ctx, job)
	if err != nil {
		return s.orUnavailable(ctx, fault.Gone.Ignore(err))
	}
	masker, err := s.service.Masks.For(ctx, r.WorkspaceID)
	if err != nil {
		return s.orUnavailable(ctx, err)
	}
	// Clients would take these for the ends of the log.
	isMark := func(b byte) bool { return b == run.StartOfText[0] || b == run.EndOfText[0] }
	lines = mask.Log(masker, slices.DeleteFunc(bytes.Clone(lines), isMark))
	return s.orUnavailable(ctx, s.service.DB.Tx(ctx, func(ctx context.Context) error {
		isNew, err := s.service.DB.Change(ctx, `UPDATE run_claims SET log_batches = $1 WHERE run_id = $2 AND phase = $3 AND log_batches < $1`, batch+1, job.RunID, job.Phase)
		if err != nil || !isNew || len(lines) == 0 {
			return err
		}
		return s.service.Runs.Logs.Append(ctx, job, lines)
	}))
}

// MaxArtifact is that of the assignment of a phase in progress. It is zero once the phase has ended.
func (s *Session) MaxArtifact(ctx context.Context, job run.Job) (int64, error) {
	_, r, err := s.running(ctx, job)
	if err != nil {
		return 0, fault.Gone.Ignore(err)
	}
	return s.service.maxArtifact(ctx, r)
}

// Finish ends a phase. It does nothing if that has already ended.
func (s *Session) Finish(ctx context.Context, job run.Job, outcome run.Outcome) error {
	return s.orUnavailable(ctx, fault.Gone.Ignore(s.finish(ctx, job, outcome)))
}

func (s *Session) finish(ctx context.Context, job run.Job, outcome run.Outcome) error {
	_, r, err := s.running(ctx, job)
	if err != nil {
		return err
	}
	masker, err := s.service.Masks.For(ctx, r.WorkspaceID)
	if err != nil {
		return err
	}
	for name := range outcome.Artifacts {
		err = cmp.Or(err, name.CheckLeftBy(job.Phase))
	}
	if err != nil {
		return err
	}
	return s.service.Runs.Jobs.Finish(ctx, job, outcome.Masked(masker))
}

// orUnavailable tells a worker to wait if a call has failed because the database takes no writes, as when its disk is full.
func (s *Session) orUnavailable(ctx context.Context, err error) error {
	if err != nil && !fault.NotFound.Is(err) && s.service.DB.Probe(ctx) != nil {
		return fault.Unavailable.Errorf("the server's database takes no writes")
	}
	return err
}
