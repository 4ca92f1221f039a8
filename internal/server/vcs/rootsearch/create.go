package rootsearch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/workspace"
)

// Accept makes and links the workspaces of some roots, all or none. It asks the forge, so it must not be called in a transaction.
// Each root is given by its place among the Offers, with a name for its workspace that counts unless the root states one.
func (s *Service) Accept(ctx context.Context, who *auth.Subject, id string, names map[int]string) error {
	search, err := s.Get(ctx, who, id)
	if err != nil {
		return err
	}
	offers, err := s.Offers(ctx, search)
	if err != nil {
		return err
	}
	chosen, err := choose(offers, names)
	if err != nil {
		return err
	}
	links := map[store.Version]connection.Relinking{} // All new workspaces share one, so the forge is asked once.
	for _, o := range chosen {
		before := o.link()
		if _, verified := links[before.Version()]; !verified {
			if links[before.Version()], err = s.verify(ctx, who, search, before); err != nil {
				return err
			}
		}
	}
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		for _, o := range chosen {
			err := s.accept(ctx, who, search.Organization, o, links[o.link().Version()])
			if refused, ok := errors.AsType[*fault.Error](err); ok {
				return fault.Invalid.Errorf("nothing was done, because of the root %s: %s", o.Name, refused.Message)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

func choose(offers []Offer, names map[int]string) (chosen []Offer, _ error) {
	if len(names) == 0 {
		return nil, fault.Invalid.Errorf("choose at least one root")
	}
	for _, i := range slices.Sorted(maps.Keys(names)) {
		if i < 0 || i >= len(offers) {
			return nil, fault.Invalid.Errorf("the search has found no such root")
		}
		o := offers[i]
		if o.Obstacle != "" {
			return nil, fault.Invalid.Errorf("the root %s cannot be chosen: %s", o.Name, o.Obstacle)
		} else if !o.Stated {
			o.Workspace = names[i]
		}
		chosen = append(chosen, o)
	}
	return chosen, nil
}

// link is that of the offer's workspace before it is linked.
func (o Offer) link() connection.Link {
	if o.Existing != nil {
		return connection.LinkOf(o.Existing)
	}
	return connection.Link{Triggers: workspace.DefaultTriggers()}
}

func (s *Service) accept(ctx context.Context, who *auth.Subject, organization string, o Offer, link connection.Relinking) (err error) {
	dir := o.Dir
	if dir == "." {
		dir = ""
	}
	var w *workspace.Workspace
	if o.Existing == nil {
		settings := workspace.Defaults(o.Workspace)
		settings.WorkingDirectory = dir
		w, err = s.Workspaces.Create(ctx, who, organization, settings)
	} else {
		w, err = s.Workspaces.Update(ctx, who, o.Existing.ID, func(to *workspace.Settings) error {
			to.WorkingDirectory = dir
			return nil
		})
	}
	if err == nil {
		_, err = s.Connections.Relink(ctx, who, w.ID, link)
	}
	return err
}
