package notify

import (
	"context"
	"fmt"

	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// verification is the trigger of a test notification.
const verification Trigger = "verification"

// event is something to tell. It never holds a value from a plan or a state.
type event struct {
	w       *workspace.Workspace
	trigger Trigger
	message string
	// r is nil for a verification.
	r *run.Run
	// drifted lists the addresses that a drift check has found.
	drifted []string
}

var runEvents = map[run.Status]event{
	run.Pending:            {trigger: RunCreated, message: "Run created"},
	run.Planning:           {trigger: RunPlanning, message: "Run is planning"},
	run.AwaitingDecision:   {trigger: RunNeedsAttention, message: "Run needs a policy override"},
	run.Planned:            {trigger: RunNeedsAttention, message: "Run needs approval"},
	run.PlannedAndSaved:    {trigger: RunNeedsAttention, message: "Saved plan needs approval"},
	run.Applying:           {trigger: RunApplying, message: "Run is applying"},
	run.Applied:            {trigger: RunCompleted, message: "Run applied"},
	run.PlannedAndFinished: {trigger: RunCompleted, message: "Run found nothing to change"},
	run.Errored:            {trigger: RunErrored, message: "Run failed"},
	run.Canceled:           {trigger: RunErrored, message: "Run cancelled"},
}

// RunChanged is the runs' hook, for a new one too. Speculative runs are not told of.
func (s *Service) RunChanged(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	e, ok := runEvents[r.Status]
	if !ok || !r.Kind.Applies() {
		return nil
	}
	e.w, e.r = w, r
	return s.publish(ctx, e)
}

// Drifted tells that a check has found drift that matters at those addresses.
func (s *Service) Drifted(ctx context.Context, w *workspace.Workspace, check *run.Run, addresses []string) error {
	message := fmt.Sprintf("Drift in %d resources", len(addresses))
	if len(addresses) == 1 {
		message = "Drift in 1 resource"
	}
	return s.publish(ctx, event{w, Drifted, message, check, addresses})
}

// CheckFailed tells that a drift check has failed.
func (s *Service) CheckFailed(ctx context.Context, w *workspace.Workspace, check *run.Run) error {
	return s.publish(ctx, event{w: w, trigger: CheckFailed, message: "Drift check failed", r: check})
}
