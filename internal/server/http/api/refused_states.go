package api

import (
	"context"

	"loam/internal/server/identity/auth"
	"loam/internal/server/statestore"
	"loam/internal/server/workspace"
)

func refusedStateRoutes(refused *statestore.Refused) []Route {
	decide := func(act func(context.Context, *auth.Subject, string) error) func(*call) error {
		return func(c *call) error { return c.done(act(c, c.who, c.param("version"))) }
	}
	return []Route{
		tfe("GET workspaces/{workspace}/refused-state-versions", inWorkspace(workspace.Read, func(c *call, w *workspace.Workspace) error {
			kept, err := refused.List(c, w)
			if err != nil {
				return err
			}
			return showWhole(c, each(kept, func(v *statestore.Version) resource { return stateVersionResource(c, v, "") }))
		})),
		tfe("POST state-versions/{version}/actions/adopt", decide(refused.Adopt)),
		tfe("POST state-versions/{version}/actions/discard", decide(refused.Discard)),
	}
}
