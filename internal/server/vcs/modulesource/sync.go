package modulesource

import (
	"context"
	"errors"

	"loam/internal/server/base/fault"
	"loam/internal/server/registry"
	"loam/internal/server/vcs/commit"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/queue"
)

// tagsJob is apart from a repository's other jobs, so that its old tags hold up no plan.
const tagsJob queue.Kind = "tags"

// Work publishes tags until ctx ends. It needs no sandbox.
func (s *Service) Work(ctx context.Context) {
	s.Queue.Work(ctx, map[queue.Kind]queue.Handler{tagsJob: {Do: s.Sync}})
}

// CatchUp has a repository's tags read soon, if it has modules.
func (s *Service) CatchUp(ctx context.Context, repositoryID string) error {
	if modules, err := s.Registry.LinkedTo(ctx, repositoryID); err != nil || len(modules) == 0 {
		return err
	}
	return s.Queue.Ask(ctx, tagsJob, repositoryID)
}

// Sync asks the forge for a repository's tags, and brings its modules into line with them.
func (s *Service) Sync(ctx context.Context, repositoryID string) error {
	modules, err := s.Registry.LinkedTo(ctx, repositoryID)
	if err != nil || len(modules) == 0 {
		return err
	}
	tags, err := s.readTags(ctx, repositoryID)
	if err != nil {
		return err
	}
	return forge.ForEach(modules, func(m *registry.Module) error { return s.Registry.FollowTags(ctx, m, tags) })
}

func (s *Service) readTags(ctx context.Context, repositoryID string) (tags registry.Tags, _ error) {
	r, client, err := s.Connections.Reach(ctx, repositoryID)
	if err != nil {
		return tags, err
	}
	tags.Download = func(ctx context.Context, hash string) ([]byte, error) {
		archive, err := commit.Download(ctx, client, r.Name, hash)
		if errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRejected) {
			return nil, fault.Invalid.Errorf("the forge does not give the tag's files: %s", forge.Describe(err))
		}
		return archive, err
	}
	tags.Commits, err = client.Tags(ctx, r.Name)
	return tags, err
}
