package connection

import (
	"context"

	"loam/internal/server/workspace"
)

// Use returns the repository that a change chooses, or no ID if it chooses no other.
// The caller's transaction must then refer to it from a table that inUse knows.
func (s *Service) Use(ctx context.Context, change Relinking) (repositoryID string, label workspace.RepositoryLabel, _ error) {
	if change.connection == nil {
		return "", label, nil
	}
	c := change.connection
	r, err := s.use(ctx, c.ID, change.repository)
	if err != nil {
		return "", label, err
	}
	return r.ID, workspace.RepositoryLabel{Name: r.Name, WebURL: r.WebURL, TokenID: c.TokenID, ServiceProvider: c.ServiceProvider}, nil
}
