package api

import (
	"cmp"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/registry"
	"loam/internal/server/vcs/modulesource"
)

// privateRegistry is the only one here. HCP Terraform can also list modules of the public one.
const privateRegistry = "private"

type moduleHandlers struct {
	Registry *registry.Service
	Usage    *registry.Usage
	Sources  *modulesource.Service
}

func (a *moduleHandlers) moduleRoutes() []Route {
	const (
		all    = "organizations/{org}/registry-modules"
		ofName = all + "/" + privateRegistry + "/{namespace}/{modulename}"
		module = ofName + "/{provider}"
	)
	named := func(handle func(*call, *registry.Module) error) func(*call) error {
		return moduleNamed(a.Registry, handle)
	}
	return []Route{
		tfe("GET "+all, a.listModules).filtering("filter[provider]", "filter[registry_name]", "filter[organization_name]"),
		tfe("POST "+all, a.createModule),
		tfe("POST "+all+"/vcs", a.createModule),
		tfe("POST registry-modules", a.createModule),
		tfe("GET registry-modules/{module}", found("module", a.Registry.Get, showModule)),
		tfe("GET registry-modules/{module}/workspaces", found("module", a.Registry.Get, a.listUses)),
		tfe("GET "+module, named(showModule)),
		tfe("PATCH "+module, named(a.updateModule)),
		tfe("DELETE "+module, named(func(c *call, m *registry.Module) error { return c.done(a.Registry.Delete(c, c.who, m.ID)) })),
		tfe("DELETE "+ofName, a.deleteNamed),
		tfe("POST registry-modules/actions/delete/{org}/{modulename}", a.deleteNamed),

		tfe("POST "+module+"/versions", named(a.createVersion)),
		// With "versions" in place of the last wildcard, this pattern would conflict with that of actions/delete.
		tfe("POST registry-modules/{org}/{modulename}/{provider}/{collection}", named(func(c *call, m *registry.Module) error {
			if c.param("collection") != "versions" {
				return store.ErrNotFound
			}
			return a.createVersion(c, m)
		})),
		tfe("GET "+module+"/version", named(a.showVersion)),
		tfe("DELETE "+module+"/{semver}", named(func(c *call, m *registry.Module) error {
			return c.done(a.Registry.DeleteVersion(c, c.who, m.ID, c.param("semver")))
		})),
		open("PUT "+moduleObjects+"{ticket}", func(c *call) error { return c.done(a.Registry.Upload(c, c.param("ticket"), c.body)) }),
	}
}

type versionStatus struct {
	Version string          `json:"version"`
	Status  registry.Status `json:"status"`
	Error   string          `json:"error,omitzero"`
}

type moduleRepo struct {
	Repo      vcsRepo `json:",embed"`
	Tags      bool    `json:"tags"`
	Folder    string  `json:"source-directory"`
	TagPrefix string  `json:"tag-prefix"`
}

func moduleResource(who *auth.Subject, m *registry.Module) resource {
	manages := who.Has(auth.ManageModules, m.Organization)
	attributes := map[string]any{
		"name": m.Name, "provider": m.Provider, "namespace": m.Organization, "registry-name": privateRegistry, "no-code": false,
		"status": moduleStatus(m), "created-at": m.CreatedAt, "updated-at": m.UpdatedAt,
		"version-statuses": each(m.Versions, func(v *registry.Version) versionStatus { return versionStatus{v.Number, v.Status, v.Failure} }),
		"permissions":      map[string]bool{"can-delete": manages, "can-resync": manages, "can-retry": manages},
	}
	if m.Linked() {
		attributes["vcs-repo"], attributes["publishing-mechanism"] = moduleRepo{*vcsRepoOf(m.Repository.V, ""), true, m.Folder, m.TagPrefix}, "git_tag"
	}
	return resource{Type: "registry-modules", ID: m.ID, Attributes: attributes, Relationships: relations{"organization": one("organizations", m.Organization)}}
}

func moduleStatus(m *registry.Module) string {
	switch {
	case m.Latest() != nil:
		return "setup_complete"
	case m.CheckedAt == 0:
		return "pending"
	case len(m.Versions) == 0:
		return "no_version_tags"
	}
	return "setup_failed"
}

func showModule(c *call, m *registry.Module) error { return c.show(moduleResource(c.who, m)) }

func (a *moduleHandlers) listModules(c *call) error {
	org := c.param("org")
	page, err := a.Registry.List(c, c.who, org, registry.Filter{Search: c.query("q"), Provider: c.query("filter[provider]")}, c.page())
	if err != nil {
		return err
	}
	if cmp.Or(c.query("filter[registry_name]"), privateRegistry) != privateRegistry || cmp.Or(c.query("filter[organization_name]"), org) != org {
		page.Items, page.Total = nil, 0
	}
	return showPage(c, page, func(m *registry.Module) resource { return moduleResource(c.who, m) })
}

func (a *moduleHandlers) createModule(c *call) error {
	given, err := readModule(c, &registry.Module{})
	if err != nil {
		return err
	}
	if given.Organization = c.param("org"); given.Organization == "" { // The oldest route goes by the connection.
		connection, err := a.Sources.Connections.WithToken(c, c.who, given.source.TokenID)
		if err != nil {
			return err
		}
		given.Organization = connection.Organization
	}
	m, err := a.create(c, given)
	if err != nil {
		return err
	}
	return c.created(moduleResource(c.who, m))
}

func (a *moduleHandlers) create(c *call, given moduleRequest) (*registry.Module, error) {
	change, err := a.Sources.Verify(c, c.who, given.Organization, registry.Source{}, given.source)
	if err := cmp.Or(err, given.checkOrganization()); err != nil {
		return nil, err
	} else if given.source.Repository == "" {
		return a.Registry.Create(c, c.who, given.Address)
	}
	return a.Sources.Create(c, c.who, given.Address, change)
}

func (a *moduleHandlers) updateModule(c *call, m *registry.Module) error {
	given, err := readModule(c, m)
	if err := cmp.Or(err, given.checkOrganization()); err != nil {
		return err
	}
	change, err := a.Sources.Verify(c, c.who, m.Organization, m.Source, given.source)
	if err != nil {
		return err
	}
	if m, err = a.Sources.Save(c, c.who, m.ID, change); err != nil {
		return err
	}
	return showModule(c, m)
}

func (a *moduleHandlers) deleteNamed(c *call) error {
	if err := needOwnNamespace(c); err != nil {
		return err
	}
	return c.done(a.Registry.DeleteNamed(c, c.who, c.param("org"), c.param("modulename")))
}

// listUses is this server's own.
func (a *moduleHandlers) listUses(c *call, m *registry.Module) error {
	uses, err := a.Usage.Of(c, c.who, m)
	if err != nil {
		return err
	}
	return c.showAll(each(uses, func(u registry.WorkspaceUse) resource {
		return resource{
			Type: "registry-module-uses", ID: u.WorkspaceID + "@" + u.BareNumber,
			Attributes:    map[string]any{"workspace-name": u.Workspace, "version": u.BareNumber, "calls": u.Calls.V},
			Relationships: relations{"workspace": one("workspaces", u.WorkspaceID), "run": one("runs", u.RunID)},
		}
	}))
}
