package web

import (
	"cmp"
	"slices"

	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/variable"
)

func (s *variablePages) variableSetRoutes() []Route {
	const form = "POST /variable-sets/{set}"
	return []Route{
		page("GET /app/{org}/variable-sets", inOrganization(s.showSets)),
		page("POST /app/{org}/variable-sets", inOrganization(s.createSet)),
		page("GET /app/{org}/variable-sets/{set}", s.inSet(auth.ReadWorkspaces, s.showSet)),
		page(form, func(v *visit) error {
			return v.back(failure(s.Variables.UpdateSet(v, v.who, v.param("set"), func(to *variable.SetSettings) error {
				*to = v.setSettings()
				return nil
			})), "The set is saved.")
		}),
		page(form+"/delete", s.inSet(auth.ManageWorkspaces, func(v *visit, set *variable.Set) error {
			return v.done(s.Variables.DeleteSet(v, v.who, set.ID), organizationPath(v.org)+"/variable-sets", "The set "+set.Name+" is deleted.")
		})),
		page(form+"/add", s.inSet(auth.ManageWorkspaces, s.changeScope(workspace.Add, "is added"))),
		page(form+"/remove", s.inSet(auth.ManageWorkspaces, s.changeScope(workspace.Remove, "is removed"))),
	}
}

func (s *variablePages) inSet(power auth.Power, handle func(*visit, *variable.Set) error) func(*visit) error {
	return func(v *visit) error {
		set, err := s.Variables.Set(v, v.who, v.param("set"), power)
		if err != nil {
			return err
		}
		v.org = set.Organization
		return handle(v, set)
	}
}

func (v *visit) setSettings() variable.SetSettings {
	return variable.SetSettings{Name: v.trimmed("name"), Description: v.field("description"), Global: v.checked("global"), Priority: v.checked("priority")}
}

func (s *variablePages) showSets(v *visit) error {
	sets, err := s.Variables.Sets(v, v.who, v.org, "", v.query("q"), v.page())
	if err != nil {
		return err
	}
	return v.show("variable_sets", "Variable sets", struct {
		listing[*variable.Set]
		Editable bool
	}{list(v, sets), v.who.Has(auth.ManageWorkspaces, v.org)})
}

func (s *variablePages) createSet(v *visit) error {
	set, err := s.Variables.CreateSet(v, v.who, v.org, v.setSettings())
	if err != nil {
		return err
	}
	return v.done(nil, organizationPath(v.org)+"/variable-sets/"+set.ID, "The set is created.")
}

func (s *variablePages) showSet(v *visit, set *variable.Set) error {
	variables, err := s.listVariables(v, set.ID, v.who.Has(auth.ManageWorkspaces, v.org))
	if err := cmp.Or(err, s.Variables.LoadLinks(v, set)); err != nil {
		return err
	}
	var targets []*workspace.Workspace
	for _, id := range set.WorkspaceIDs {
		w, err := s.Workspaces.Get(v, v.who, id, workspace.Read)
		if err != nil {
			return err
		}
		targets = append(targets, w)
	}
	slices.SortFunc(targets, func(a, b *workspace.Workspace) int { return cmp.Compare(a.Name, b.Name) })
	return v.show("variable_set", set.Name, struct {
		*variable.Set
		Variables  variableList
		Workspaces []*workspace.Workspace
	}{set, variables, targets})
}

func (s *variablePages) changeScope(change workspace.Change, outcome string) func(*visit, *variable.Set) error {
	return func(v *visit, set *variable.Set) error {
		w, err := typedWorkspace(v)
		if err != nil {
			return err
		}
		return v.back(s.Variables.ChangeScope(v, v.who, set.ID, variable.Workspaces, change, []string{w.ID}), "The workspace "+w.Name+" "+outcome+".")
	}
}
