package connection

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/vcs/forge"
)

// Client returns the client through which a repository is reached. It does not call the forge.
func (s *Service) Client(_ context.Context, r *Repository) (forge.Client, error) {
	return nil, fault.Invalid.Errorf("this server has no client for %s", r.Kind)
}
