package run

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Awaiting is a run that waits for an approval or an override.
type Awaiting struct {
	Run       *Run
	Workspace *workspace.Workspace
}

// Awaiting lists the runs of every organization for which the subject can give what they wait for, oldest first.
func (s *Decisions) Awaiting(ctx context.Context, who *auth.Subject) (list []Awaiting, err error) {
	args := store.Args{Planned, PlannedAndSaved}
	query := `SELECT r.* FROM runs r JOIN workspaces w ON w.id = r.workspace_id WHERE r.ended_at = 0 AND (r.status IN ($1, $2) OR r.awaits_override)`
	if !who.Admin {
		query += ` AND w.organization IN (SELECT organization FROM teams WHERE id IN ` + args.List(who.TeamIDs()) + `)`
	}
	var runs []*Run
	if err := s.runs.DB.Select(ctx, &runs, query+` ORDER BY r.created_at, r.id`, args...); err != nil {
		return nil, err
	}
	for _, r := range runs {
		w, err := s.runs.Workspaces.Get(ctx, who, r.WorkspaceID, workspace.Read)
		switch {
		case fault.NotFound.Is(err):
		case err != nil:
			return nil, err
		case r.AwaitsOverride && who.Has(auth.OverridePolicies, w.Organization), r.Confirmable() && r.CheckApprover(who, w) == nil:
			list = append(list, Awaiting{r, w})
		}
	}
	return list, nil
}
