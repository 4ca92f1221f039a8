package workspace

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
)

var consumers = LinkTable{Name: "output_consumers", Owner: "workspace_id", Target: "consumer_id", Targets: "workspaces"}

// ChangeConsumers changes the workspaces whose runs may read a workspace's outputs.
func (s *Service) ChangeConsumers(ctx context.Context, who *auth.Subject, id string, change Change, consumerIDs []string) error {
	return s.Hold(ctx, who, id, Admin, func(ctx context.Context, w *Workspace) error {
		if change != Remove {
			if err := s.needReadable(ctx, who, w.Organization, consumerIDs); err != nil {
				return err
			}
		}
		difference, err := consumers.Change(ctx, s.DB, w.Organization, id, change, consumerIDs)
		if err != nil || difference == "" {
			return err
		}
		return s.Audit(ctx, who, w, "workspace."+string(change)+"-consumers", id, difference)
	})
}

func (s *Service) needReadable(ctx context.Context, who *auth.Subject, organization string, ids []string) error {
	for _, id := range ids {
		w, err := s.Get(ctx, who, id, Read)
		if fault.NotFound.Is(err) || err == nil && w.Organization != organization {
			return fault.Invalid.Errorf("the organization %s has no workspace %q that you may read", organization, id)
		} else if err != nil {
			return err
		}
	}
	return nil
}
