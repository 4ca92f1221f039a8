package web

import "loam/internal/server/workspace"

// defaultsPages has the forms for what workspaces inherit. They stand on the page of projects.
type defaultsPages struct{ Parents workspace.Parents }

func (s *defaultsPages) defaultsRoutes() []Route {
	const form = "POST /projects/{project}/"
	return []Route{
		page("POST /app/{org}/defaults", inOrganization(func(v *visit) error {
			return v.back(s.Parents.UpdateOrganization(v, v.who, v.org, func(to *workspace.OrganizationSettings) error {
				to.Execution, to.AdminsForceDelete = chosenExecution(v), v.checked("admins-force-delete")
				return nil
			}), "The defaults are saved.")
		})),
		page(form+"execution", s.editProject("The project's default is saved.", func(v *visit, to *workspace.ProjectSettings) {
			to.SetExecution(chosenExecution(v))
		})),
		page(form+"tags", s.editProject("The tag is saved.", func(v *visit, to *workspace.ProjectSettings) {
			to.Tags[v.trimmed("key")] = v.trimmed("value")
		})),
		page(form+"tags/delete", s.editProject("The tag is removed.", func(v *visit, to *workspace.ProjectSettings) {
			delete(to.Tags, v.field("tag"))
		})),
	}
}

func (s *defaultsPages) editProject(confirmation string, edit func(*visit, *workspace.ProjectSettings)) func(*visit) error {
	return func(v *visit) error {
		return v.back(s.Parents.UpdateProject(v, v.who, v.param("project"), func(to *workspace.ProjectSettings) error {
			edit(v, to)
			return nil
		}), confirmation)
	}
}
