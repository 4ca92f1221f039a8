package web

import (
	"cmp"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// projectPages sorts workspaces, by project and by tags.
type projectPages struct{ Workspaces *workspace.Service }

// overviewTabs leads between the views of an organization's workspaces.
func overviewTabs(v *visit) []tab {
	org := organizationPath(v.org)
	return v.tabs(tab{Name: "List", Path: org + "/workspaces"}, tab{Name: "Projects", Path: org + "/projects"}, tab{Name: "Dependencies", Path: org + "/dependencies"})
}

func (s *projectPages) projectRoutes() []Route {
	const form = "POST /workspaces/{workspace}/"
	return []Route{
		page("GET /app/{org}/projects", inOrganization(s.showProjects)),
		page("POST /app/{org}/projects", inOrganization(func(v *visit) error {
			return v.back(failure(s.Workspaces.CreateProject(v, v.who, v.org, v.trimmed("name"), v.field("description"))), "The project is created.")
		})),
		page("POST /projects/{project}", func(v *visit) error {
			return v.back(failure(s.Workspaces.UpdateProject(v, v.who, v.param("project"), func(to *workspace.Project) error {
				to.Name, to.Description = v.trimmed("name"), v.field("description")
				return nil
			})), "The project is saved.")
		}),
		page("POST /projects/{project}/delete", func(v *visit) error {
			return v.back(s.Workspaces.DeleteProject(v, v.who, v.param("project")), "The project is deleted.")
		}),
		page(form+"project", inWorkspace(s.moveWorkspace)),
		page(form+"tags", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.back(failure(s.Workspaces.ChangeTags(v, v.who, w.ID, func(tags workspace.Tags) { tags[v.trimmed("key")] = v.trimmed("value") })), "The tag is saved.")
		})),
		page(form+"tags/delete", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.back(failure(s.Workspaces.ChangeTags(v, v.who, w.ID, func(tags workspace.Tags) { delete(tags, v.field("tag")) })), "The tag is removed.")
		})),
	}
}

type projectRow struct {
	*workspace.Project
	// Workspaces counts those that the user may read.
	Workspaces int
	// These say what to offer the user.
	MayUpdate, MayDelete, MaySeeGrants bool
	Execution                          executionField
	Tags                               workspace.Tags
}

func (s *projectPages) showProjects(v *visit) error {
	found, err := s.Workspaces.Projects(v, v.who, v.org, store.NameFilter{Search: v.query("q")}, v.page())
	update, updateErr := projectsWith(v, workspace.UpdateProject)
	remove, removeErr := projectsWith(v, workspace.DeleteProject)
	see, seeErr := projectsWith(v, workspace.SeeGrants)
	parents := workspace.Parents{Workspaces: s.Workspaces}
	defaults, defaultsErr := parents.OrganizationSettings(v, v.org)
	pools, poolsErr := v.site.AgentPools.All(v, v.org)
	if err := cmp.Or(err, updateErr, removeErr, seeErr, defaultsErr, poolsErr); err != nil {
		return err
	}
	rows := make([]projectRow, len(found.Items))
	for i, p := range found.Items {
		inside, err := s.Workspaces.List(v, v.who, v.org, workspace.Filter{ProjectID: p.ID}, store.Page{Size: 1})
		own, ownErr := parents.ProjectSettings(v, &p)
		if err := cmp.Or(err, ownErr); err != nil {
			return err
		}
		execution := newExecutionField(own.Execution, own.InheritsExecution, "organization", pools)
		rows[i] = projectRow{&p, inside.Total, update[p.ID], remove[p.ID], see[p.ID], execution, own.Tags}
	}
	return v.show("projects", "Projects", struct {
		listing[workspace.Project]
		Rows            []projectRow
		Tabs            []tab
		Editable, Owner bool
		Organization    string
		Defaults        workspace.OrganizationSettings
		Execution       executionField
	}{
		list(v, found), rows, overviewTabs(v), v.who.Has(auth.ManageProjects, v.org), v.who.Has(auth.Own, v.org),
		v.org, defaults, newExecutionField(defaults.Execution, false, "", pools),
	})
}

func (s *projectPages) moveWorkspace(v *visit, w *workspace.Workspace) error {
	name := v.trimmed("project")
	found, err := s.Workspaces.Projects(v, v.who, v.org, store.NameFilter{Names: []string{name}}, store.Page{})
	if err := cmp.Or(w.Need(workspace.Admin), err); err != nil {
		return err
	} else if len(found.Items) == 0 {
		return fault.Invalid.Errorf("there is no project %q", name)
	}
	return v.back(failure(s.Workspaces.Update(v, v.who, w.ID, func(to *workspace.Settings) error {
		to.ProjectID = found.Items[0].ID
		return nil
	})), "The workspace is in the project "+name+".")
}
