package web

import (
	"cmp"
	"slices"
	"strings"

	"loam/internal/server/auth"
	"loam/internal/server/variable"
	"loam/internal/server/workspace"
)

func (s *Site) variableRoutes() []Route {
	return []Route{
		page("GET "+workspacePattern+"/-/variables", s.inWorkspace(s.showVariables)),
		page("POST /variables/{owner}", func(v *visit) error {
			var fresh variable.Variable
			v.editVariable(&fresh)
			return v.back(failure(s.Variables.Create(v, v.who, v.param("owner"), fresh)))
		}),
		page("POST /variables/{owner}/{variable}", func(v *visit) error {
			return v.back(failure(s.Variables.Update(v, v.who, v.param("owner"), v.param("variable"), func(old *variable.Variable) error {
				v.editVariable(old)
				return nil
			})))
		}),
		page("POST /variables/{owner}/{variable}/delete", func(v *visit) error {
			return v.back(s.Variables.Delete(v, v.who, v.param("owner"), v.param("variable")))
		}),
	}
}

// editVariable keeps a value that the user has not touched: a form holds no sensitive one, and changes line endings.
func (v *visit) editVariable(to *variable.Variable) {
	value := v.field("value")
	if untouched := to.Sensitive && value == "" || !to.Sensitive && value == strings.ReplaceAll(to.Value, "\r\n", "\n"); !untouched {
		to.Value = value
	}
	to.Key, to.Category, to.Description = strings.TrimSpace(v.field("key")), v.field("category"), v.field("description")
	to.HCL, to.Sensitive = v.checked("hcl"), to.Sensitive || v.checked("sensitive")
}

// variableList is the variables of a workspace or of a set.
type variableList struct {
	Items    []variable.Variable
	Editable bool
	// Blank fills the form for a new one.
	Blank variable.Variable
}

func (s *Site) listVariables(v *visit, ownerID string, editable bool) (variableList, error) {
	items, err := s.Variables.List(v, v.who, ownerID)
	return variableList{items, editable, variable.Variable{OwnerID: ownerID}}, err
}

func (s *Site) showVariables(v *visit, w *workspace.Workspace) error {
	place := v.place(w)
	own, ownErr := s.listVariables(v, w.ID, place.MayWrite())
	effective, effectiveErr := s.Variables.Effective(v, v.who, w.ID)
	sets, setsErr := s.Variables.SetsOf(v, v.who, w.ID)
	if err := cmp.Or(ownErr, effectiveErr, setsErr); err != nil {
		return err
	}
	names := map[string]string{}
	for _, set := range sets {
		names[set.ID] = set.Name
	}
	inherited := slices.DeleteFunc(effective, func(each variable.Variable) bool { return !each.InSet() })
	return v.show("variables", "Variables of "+w.Name, variablesPage{place, own, inherited, names, v.who.Has(auth.ReadWorkspaces, v.org)})
}

type variablesPage struct {
	place
	Own         variableList
	Inherited   []variable.Variable
	SetNames    map[string]string
	MayOpenSets bool
}
