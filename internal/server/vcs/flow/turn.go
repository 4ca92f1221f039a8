package flow

import (
	"context"
	"slices"
	"strconv"

	"loam/internal/model/plan"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/workspace"
	"loam/internal/ui/jsonout"
)

// turn is what is to become of a step that waits.
type turn struct {
	state stepState
	note  comment.Phrase
	// upstream lists the runs against whose outputs it is planned.
	upstream []string
}

func wait(format string, args ...string) turn {
	return turn{state: waiting, note: comment.Say(format, args...)}
}

func skip(format string, args ...string) turn {
	return turn{state: skipped, note: comment.Say(format, args...)}
}

// startIf skips in silence a step that has no need of a run.
func startIf(needed bool, upstream ...string) turn {
	if !needed {
		return turn{state: skipped}
	}
	return turn{state: started, upstream: upstream}
}

func (s *advancer) turnOf(ctx context.Context, c *changeset, v *stepView, siblings map[string]*stepView) (turn, error) {
	unused, err := s.awaitsFirstRun(ctx, v.workspace)
	switch {
	case err != nil:
		return turn{}, err
	case c.Purpose == review && !v.workspace.Triggers.V.Speculative, c.Withdrawn != "" && v.isHidden():
		return startIf(false), nil
	case c.Withdrawn != "":
		return skip("Cancelled"), nil
	case unused && v.Touched:
		return skip("Skipped, since nobody has started the first run of this workspace"), nil
	case unused:
		return startIf(false), nil
	case c.Purpose == review:
		return s.reviewTurn(ctx, c, v, siblings)
	case c.Purpose == earlyApply:
		return s.earlyTurn(ctx, v, siblings)
	}
	return s.mergeTurn(ctx, v)
}

// reviewTurn waits only for the plans whose outputs it may read. If one of those fails, it takes the stored outputs.
func (s *advancer) reviewTurn(ctx context.Context, c *changeset, v *stepView, siblings map[string]*stepView) (turn, error) {
	sources, err := s.sharedWith(ctx, v)
	if err != nil {
		return turn{}, err
	}
	var upstream []string
	for _, id := range sources {
		switch source := siblings[id]; {
		case source == nil:
		case source.isOpen():
			return turn{state: waiting}, nil
		case source.succeeded() && source.report.Plan != nil && source.report.Plan.ChangesOutputs:
			upstream = append(upstream, source.RunID)
		}
	}
	t := startIf(v.Touched || len(upstream) > 0, upstream...)
	if t.state != started {
		return t, nil
	}
	if allowed, err := s.isAllowed(ctx, c, v.WorkspaceID); !allowed {
		return wait("Waits to be allowed by someone who may plan here"), err
	}
	return t, nil
}

// sharedWith lists the workspaces that a step reads, and that share their outputs with its own.
func (s *advancer) sharedWith(ctx context.Context, v *stepView) (ids []string, err error) {
	asRun := &auth.Subject{Token: auth.Token{WorkspaceID: v.WorkspaceID}}
	for _, id := range v.Reads.V {
		if _, err := s.Workspaces.Get(ctx, asRun, id, workspace.Outputs); err == nil {
			ids = append(ids, id)
		} else if !fault.IsOutOfReach(err) {
			return nil, err
		}
	}
	return ids, nil
}

// earlyTurn also waits for what earlier merges have still to apply in the workspaces before it.
func (s *advancer) earlyTurn(ctx context.Context, v *stepView, siblings map[string]*stepView) (turn, error) {
	for _, id := range v.Follows.V {
		switch before := siblings[id]; {
		case before == nil:
			if name, err := s.mergingIn(ctx, id, started); name != "" || err != nil {
				return wait("Waits for %s", name), err
			}
		case before.isOpen():
			return wait("Waits for %s", before.workspace.Name), nil
		case !before.succeeded():
			return skip("Not applied, since %s was not", before.workspace.Name), nil
		}
	}
	return startIf(true), nil
}

// mergeTurn waits for the workspaces before it, whichever merge they are at work on.
func (s *advancer) mergeTurn(ctx context.Context, v *stepView) (turn, error) {
	for _, id := range v.Follows.V {
		if name, err := s.mergingIn(ctx, id, waiting); name != "" || err != nil {
			return wait("Waits for %s", name), err
		}
		if name, err := s.failedSince(ctx, id, v); name != "" || err != nil {
			return wait("Waits for a run of %s that succeeds", name), err
		}
	}
	needed := v.Touched
	if !needed {
		var err error
		if needed, err = s.inputsChanged(ctx, v); !needed {
			return startIf(false), err
		}
	}
	if holder, err := s.Reservation(ctx, v.WorkspaceID); err != nil {
		return turn{}, err
	} else if holder != nil {
		return wait("Waits until request %s is merged or closed", "#"+strconv.Itoa(holder.Number)), nil
	}
	return startIf(true), nil
}

// mergingIn gives a workspace's name if it has a merge's step that has started, or is in one other state.
func (s *advancer) mergingIn(ctx context.Context, workspaceID string, other stepState) (name string, err error) {
	err = s.DB.Get(ctx, &name, `SELECT name FROM workspaces WHERE id = $1
		AND EXISTS (SELECT 1 FROM changeset_steps WHERE workspace_id = $1 AND purpose = $2 AND state IN ($3, $4))`, workspaceID, merge, started, other)
	return name, fault.NotFound.Ignore(err)
}

// failedSince gives a workspace's name if a merge's run has ended there unapplied while a step has waited, and no run of a commit has made up for that.
func (s *advancer) failedSince(ctx context.Context, workspaceID string, v *stepView) (name string, err error) {
	err = s.DB.Get(ctx, &name, `SELECT name FROM workspaces WHERE id = $1 AND EXISTS (
		SELECT 1 FROM changeset_steps st JOIN runs failed ON failed.id = st.run_id
		WHERE st.workspace_id = $1 AND st.purpose = $2 AND failed.ended_at >= $3 AND failed.status NOT IN ($4, $5) AND NOT EXISTS (
			SELECT 1 FROM runs WHERE workspace_id = $1 AND created_at > failed.created_at AND kind = $6 AND NOT inherits AND status IN ($4, $5)))`,
		workspaceID, merge, v.CreatedAt, run.Applied, run.PlannedAndFinished, run.Normal)
	return name, fault.NotFound.Ignore(err)
}

// inputsChanged reports whether an apply has changed outputs that a step reads, while that has waited.
func (s *advancer) inputsChanged(ctx context.Context, v *stepView) (bool, error) {
	sources, err := s.sharedWith(ctx, v)
	if err != nil {
		return false, err
	}
	var runIDs []string
	args := store.Args{v.CreatedAt}
	query := `SELECT id FROM runs WHERE adopted_at > 0 AND has_changes AND ended_at >= $1 AND workspace_id IN ` + args.List(sources)
	if err := s.DB.Select(ctx, &runIDs, query, args...); err != nil {
		return false, err
	}
	for _, id := range runIDs {
		redacted, err := s.Runs.Artifact(ctx, auth.System, id, run.RedactedPlan)
		if fault.NotFound.Ignore(err) != nil {
			return false, err
		}
		p, diags := jsonout.SkimRedactedPlan(redacted, func(int) bool { return false })
		if diags.HasErrors() || slices.ContainsFunc(p.Outputs, func(o *plan.OutputChange) bool { return o.Action != plan.NoOp }) {
			return true, nil
		}
	}
	return false, nil
}
