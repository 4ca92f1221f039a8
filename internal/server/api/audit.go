package api

import (
	"time"

	"loam/internal/server/audit"
	"loam/internal/server/fault"
	"loam/internal/server/store"
)

func (a *API) auditRoutes() []Route {
	return []Route{
		tfe("GET organizations/{org}/audit-events", filtered(a.listAuditEvents)),
		tfe("GET admin/audit-events", filtered(a.listAuditEvents)),
	}
}

func (a *API) listAuditEvents(c *call) error {
	var since store.Time
	if given := c.query("since"); given != "" {
		instant, err := time.Parse(time.RFC3339, given)
		if err != nil {
			return fault.Invalid.Errorf("since must be a time such as 2030-01-31T12:00:00Z")
		}
		since = store.At(instant)
	}
	page, err := a.Accounts.Events(c, c.who, c.param("org"), since, c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, func(e audit.Event) resource {
		return resource{Type: "audit-events", ID: e.ID, Attributes: struct {
			Organization string     `json:"organization"`
			ActorID      string     `json:"actor-id"`
			ActorName    string     `json:"actor-name"`
			Action       string     `json:"action"`
			TargetID     string     `json:"target-id"`
			Detail       string     `json:"detail"`
			CreatedAt    store.Time `json:"created-at"`
		}{e.Organization, e.Actor.ID, e.Name, e.Action, e.TargetID, e.Detail, e.CreatedAt}}
	})
}
