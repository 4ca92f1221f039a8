package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"loam/internal/base/sleep"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

const (
	// maxLosses is how often a check may lose its worker. The check itself may be what kills that.
	maxLosses = 3
	// beatsInSilence is how many heartbeats fit into Service.WorkerSilence.
	beatsInSilence = 6
)

// check is the evaluation of a stage's policies, or with a ResultID the asking of one task.
type check struct {
	StageID  string `db:"stage_id"`
	ResultID string `db:"result_id"`
}

// withHeartbeat does the work of a check in such a way that Sweep notices if this process dies.
func (s *Service) withHeartbeat(ctx context.Context, c check, work func() error) error {
	beat := func(ctx context.Context) error {
		return s.DB.Exec(ctx, `INSERT INTO check_heartbeats (stage_id, result_id, losses, heartbeat_at) VALUES ($1, $2, 0, $3)
			ON CONFLICT (stage_id, result_id) DO UPDATE SET heartbeat_at = $3`, c.StageID, c.ResultID, store.Now())
	}
	if err := beat(ctx); errors.Is(err, store.ErrReference) {
		return store.ErrNotFound
	} else if err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	working, done := context.WithCancel(lasting)
	defer done()
	var beating sync.WaitGroup
	beating.Go(func() {
		for sleep.For(working, s.WorkerSilence/beatsInSilence) {
			_ = beat(lasting) // at worst the check is done twice
		}
	})
	err := work()
	done()
	beating.Wait()
	return errors.Join(err, s.forget(lasting, c))
}

func (s *Service) forget(ctx context.Context, c check) error {
	return s.DB.Exec(ctx, `DELETE FROM check_heartbeats WHERE stage_id = $1 AND result_id = $2`, c.StageID, c.ResultID)
}

// Sweep queues again the checks whose workers have been silent for so long.
func (s *Service) Sweep(ctx context.Context, silence time.Duration) error {
	var lost []check
	since := store.Now().Add(-silence)
	err := s.DB.Select(ctx, &lost, `SELECT stage_id, result_id FROM check_heartbeats WHERE heartbeat_at > 0 AND heartbeat_at < $1`, since)
	for _, c := range lost {
		err = errors.Join(err, fault.NotFound.Ignore(s.hold(ctx, auth.System, c.StageID, func(ctx context.Context, h stageInRun) error {
			var losses int // There is no row if another server has come first.
			if err := s.DB.Get(ctx, &losses, `UPDATE check_heartbeats SET losses = losses + 1, heartbeat_at = 0
				WHERE stage_id = $1 AND result_id = $2 AND heartbeat_at > 0 AND heartbeat_at < $3 RETURNING losses`, c.StageID, c.ResultID, since); err != nil {
				return err
			}
			return s.repeat(ctx, h, c, losses)
		})))
	}
	return err
}

func (s *Service) repeat(ctx context.Context, h stageInRun, c check, losses int) error {
	result := h.running(c.ResultID)
	policies := c.ResultID == "" && h.PolicyStatus == Running
	switch options := (&river.InsertOpts{MaxAttempts: attempts}); {
	case result == nil && !policies:
		return s.forget(ctx, c)
	case losses < maxLosses && policies:
		return s.DB.Enqueue(ctx, evaluateJob{c.StageID}, options)
	case losses < maxLosses:
		return s.DB.Enqueue(ctx, askJob(c), options)
	}
	var err error
	if reason := fmt.Sprintf("The worker stopped answering during this check, %d times over.", losses); policies {
		err = s.recordUnevaluated(ctx, h, reason)
	} else {
		result.Status, result.Message = Errored, reason
		err = s.saveResult(ctx, result)
	}
	if err := errors.Join(err, s.forget(ctx, c)); err != nil {
		return err
	}
	return s.conclude(ctx, h)
}
