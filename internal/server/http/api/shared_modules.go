package api

import "loam/internal/server/vcs/connection"

// sharedModules is the repositories that runs may fetch through a connection. HCP Terraform has no such thing.
type sharedModules struct {
	Repositories []string `json:"repositories"`
}

func (a *connectionHandlers) sharedModuleRoutes() []Route {
	const path = "oauth-clients/{connection}/shared-modules"
	return []Route{
		tfe("GET "+path, found("connection", a.Connections.Get, showSharedModules)),
		tfe("PATCH "+path, found("connection", a.Connections.Get, a.shareModules)),
	}
}

func showSharedModules(c *call, of *connection.Connection) error {
	return c.show(resource{Type: "shared-modules", ID: of.ID, Attributes: sharedModules{of.ModuleRepositories.V}})
}

func (a *connectionHandlers) shareModules(c *call, of *connection.Connection) (err error) {
	given := sharedModules{of.ModuleRepositories.V}
	if _, err := readInto(c, &given); err != nil {
		return err
	}
	if of, err = a.Connections.ShareModules(c, c.who, of.ID, given.Repositories); err != nil {
		return err
	}
	return showSharedModules(c, of)
}
