package policy

import (
	"context"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Candidate is a policy, a workspace or a project that is in one of a set's lists, or could be.
type Candidate struct {
	ID string `db:"id"`
	// Name is the ID of a workspace that the subject may not read.
	Name   string `db:"name"`
	Member bool   `db:"is_member"`
}

// Candidates lists them by name, for a set that GetSet has given the subject.
func (s *Service) Candidates(ctx context.Context, who *auth.Subject, set *Set, relation Relation) (all []Candidate, err error) {
	args, visible := store.Args{set.Organization, set.ID}, "TRUE"
	if relation.Kind == "workspaces" {
		visible = workspace.Readable(who, set.Organization, "id", &args)
	}
	member := `id IN (SELECT member_id FROM ` + relation.table + ` WHERE set_id = $2)`
	err = s.DB.Select(ctx, &all, `SELECT id, CASE WHEN `+visible+` THEN name ELSE id END AS name, `+member+` AS is_member
		FROM `+relation.Kind+` WHERE organization = $1 AND (`+visible+` OR `+member+`) ORDER BY 2`, args...)
	return all, err
}
