package auth

import (
	"context"

	"loam/internal/server/audit"
	"loam/internal/server/store"
)

// Events lists an organization's audit log for its owners, newest first. With no
// organization it lists that of the whole server, for an administrator.
func (s *Service) Events(ctx context.Context, who *Subject, organization string, since store.Time, page store.Page) (none store.Paged[audit.Event], _ error) {
	const query, order = `SELECT * FROM audit_events WHERE created_at >= $1`, "created_at DESC, id"
	if organization == "" {
		if err := who.NeedAdmin("read its whole audit log"); err != nil {
			return none, err
		}
		return store.List[audit.Event](ctx, s.DB, page, query, order, since)
	}
	org, err := s.Organization(ctx, who, organization, Own)
	if err != nil {
		return none, err
	}
	// Earlier events are those of a deleted organization of the same name.
	return store.List[audit.Event](ctx, s.DB, page, query+` AND organization = $2`, order, max(since, org.CreatedAt), organization)
}
