package web

import (
	"cmp"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/run/trigger"
	"loam/internal/server/workspace"
)

type triggerPages struct {
	Workspaces *workspace.Service
	Triggers   *trigger.Service
}

func (s *triggerPages) triggerRoutes() []Route {
	return []Route{
		page("GET "+workspacePattern+"/-/triggers", inWorkspace(s.showTriggers)),
		page("POST /workspaces/{workspace}/triggers", inWorkspace(s.createTrigger)),
		page("POST /workspaces/{workspace}/triggers/settings", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.back(failure(s.Workspaces.Update(v, v.who, w.ID, func(to *workspace.Settings) error {
				to.AutoApplyTriggered = v.checked("auto-apply")
				return nil
			})), "The setting is saved.")
		})),
		page("POST /triggers/{trigger}/delete", func(v *visit) error {
			return v.back(s.Triggers.Delete(v, v.who, v.param("trigger")), "The run trigger is deleted.")
		}),
	}
}

// showTriggers pages its own triggers. Of those that lead elsewhere it shows the first, and the page of dependencies has all.
func (s *triggerPages) showTriggers(v *visit, w *workspace.Workspace) error {
	inbound, inboundErr := s.Triggers.Inbound(v, v.who, w, v.page())
	outbound, outboundErr := s.Triggers.Outbound(v, v.who, w, store.Page{Size: pageSize})
	if err := cmp.Or(inboundErr, outboundErr); err != nil {
		return err
	}
	return v.show("triggers", "Run triggers of "+w.Name, struct {
		place
		Inbound  listing[*trigger.Trigger]
		Outbound store.Paged[*trigger.Trigger]
	}{v.place(w), list(v, inbound), outbound})
}

func (s *triggerPages) createTrigger(v *visit, w *workspace.Workspace) error {
	source, err := typedWorkspace(v)
	if err := cmp.Or(w.Need(workspace.Admin), err); err != nil {
		return err
	}
	return v.back(failure(s.Triggers.Create(v, v.who, w.ID, source.ID)), "The workspace now runs after "+source.Name+".")
}

// typedWorkspace finds the one that the field "workspace" names.
func typedWorkspace(v *visit) (*workspace.Workspace, error) {
	name := v.trimmed("workspace")
	w, err := v.site.Workspaces.Named(v, v.who, v.org, name, workspace.Read)
	if fault.NotFound.Is(err) {
		return nil, fault.Invalid.Errorf("there is no workspace %q", name)
	}
	return w, err
}
