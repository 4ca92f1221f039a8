package api

import (
	"cmp"
	"net/http"

	"loam/internal/server/driftcheck"
	"loam/internal/server/workspace"
)

func (a *API) driftRoutes() []Route {
	return []Route{
		tfe("GET workspaces/{workspace}/current-assessment-result", a.in(workspace.Read, a.showAssessment)),
		tfe("POST workspaces/{workspace}/actions/assess", a.in(workspace.Plan, a.checkDrift)),
	}
}

func (a *API) showAssessment(c *call, w *workspace.Workspace) error {
	all, err := a.Drift.Of(c, w)
	if err != nil {
		return err
	}
	h := all[w.ID]
	return c.show(resource{
		Type: "assessment-results", ID: "asmtres-" + cmp.Or(h.RunID, w.ID),
		Attributes: struct {
			driftcheck.Health
			IsDrifted bool `json:"drifted"`
			Succeeded bool `json:"succeeded"`
		}{h, h.Status == driftcheck.Drifted, h.Status == driftcheck.Drifted || h.Status == driftcheck.Healthy},
		Relationships: relations{"workspace": one("workspaces", w.ID), "run": one("runs", h.RunID)},
	})
}

func (a *API) checkDrift(c *call, w *workspace.Workspace) error {
	r, err := a.Drift.Check(c, c.who, w.ID)
	if err != nil {
		return err
	}
	return a.sendRun(c, http.StatusCreated, w, r)
}
