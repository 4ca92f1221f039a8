package api

import (
	"loam/internal/server/store"
	"loam/internal/server/workspace"
)

func (a *API) workspaceRoutes() []Route {
	routes := []Route{tfe("POST organizations/{org}/workspaces", a.createWorkspace)}
	for _, path := range []string{"workspaces/{workspace}", "organizations/{org}/workspaces/{name}"} {
		routes = append(routes,
			tfe("GET "+path, a.in(workspace.Outputs, a.showWorkspace)),
			tfe("PATCH "+path, a.in(workspace.Admin, a.updateWorkspace)),
			tfe("DELETE "+path, a.in(workspace.Admin, a.deleteWorkspace(true))),
			tfe("POST "+path+"/actions/safe-delete", a.in(workspace.Admin, a.deleteWorkspace(false))),
		)
	}
	return routes
}

// in finds the workspace that the path names, by {workspace} or by {org} and {name}, before the body is read.
func (a *API) in(need workspace.Level, handle func(*call, *workspace.Workspace) error) func(*call) error {
	return func(c *call) (err error) {
		var w *workspace.Workspace
		if id := c.param("workspace"); id != "" {
			w, err = a.Workspaces.Get(c, c.who, id, need)
		} else {
			w, err = a.Workspaces.Named(c, c.who, c.param("org"), c.param("name"), need)
		}
		if err != nil {
			return err
		}
		return handle(c, w)
	}
}

func workspaceResource(w *workspace.Workspace) resource {
	return resource{
		Type: "workspaces", ID: w.ID,
		Attributes: struct {
			workspace.Settings
			Operations    bool            `json:"operations"`
			Locked        bool            `json:"locked"`
			LockedReason  string          `json:"locked-reason,omitzero"`
			ResourceCount int             `json:"resource-count"`
			CreatedAt     store.Time      `json:"created-at"`
			UpdatedAt     store.Time      `json:"updated-at"`
			Actions       map[string]bool `json:"actions"`
			Permissions   map[string]bool `json:"permissions"`
		}{
			w.Settings, w.ExecutionMode == workspace.Remote, w.Locked(), w.LockInfo, w.ResourceCount, w.CreatedAt, w.UpdatedAt,
			map[string]bool{"is-destroyable": w.AllowDestroyPlan}, workspacePermissions(w.Level),
		},
		Relationships: relations{
			"organization":          one("organizations", w.Organization),
			"project":               one("projects", w.ProjectID),
			"current-run":           one("runs", w.CurrentRunID),
			"current-state-version": one("state-versions", w.CurrentStateID),
			"locked-by":             one(w.HolderKind()+"s", w.HolderID),
		},
	}
}

func workspacePermissions(level workspace.Level) map[string]bool {
	read, plan, write, admin := level >= workspace.Read, level >= workspace.Plan, level >= workspace.Write, level >= workspace.Admin
	return map[string]bool{
		"can-read-settings": read, "can-read-state-versions": read, "can-read-variable": read,
		"can-queue-run": plan, "can-queue-apply": write, "can-queue-destroy": write,
		"can-lock": write, "can-unlock": write, "can-update-variable": write,
		"can-update": admin, "can-destroy": admin, "can-force-delete": admin, "can-force-unlock": admin, "can-manage-run-tasks": admin,
	}
}

func (a *API) showWorkspace(c *call, w *workspace.Workspace) error {
	return c.show(workspaceResource(w))
}

func (a *API) createWorkspace(c *call) error {
	settings := workspace.Defaults("")
	in, err := readInto(c, &settings)
	if err != nil {
		return err
	}
	settings.ProjectID = in.related("project")
	w, err := a.Workspaces.Create(c, c.who, c.param("org"), settings)
	if err != nil {
		return err
	}
	return c.created(workspaceResource(w))
}

func (a *API) updateWorkspace(c *call, w *workspace.Workspace) error {
	in, err := c.read(maxDocument)
	if err != nil {
		return err
	}
	w, err = a.Workspaces.Update(c, c.who, w.ID, func(settings *workspace.Settings) error {
		if project := in.related("project"); project != "" {
			settings.ProjectID = project
		}
		return decode(in, settings)
	})
	if err != nil {
		return err
	}
	return a.showWorkspace(c, w)
}

func (a *API) deleteWorkspace(force bool) func(*call, *workspace.Workspace) error {
	return func(c *call, w *workspace.Workspace) error {
		return c.done(a.Workspaces.Delete(c, c.who, w.ID, force))
	}
}
