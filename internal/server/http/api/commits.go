package api

import (
	"net/http"
	"strings"

	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/flow"
)

type commitHandlers struct{ Flow *flow.Service }

func (a *commitHandlers) commitRoutes() []Route {
	return []Route{
		open("POST "+connection.WebhookPath+"{repository}", a.takeDelivery),
		tfe("GET configuration-versions/{configuration}/ingress-attributes", showIngress),
	}
}

func (a *commitHandlers) takeDelivery(c *call) error {
	if err := a.Flow.Deliver(c, c.param("repository"), c.r.Header, c.body); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusAccepted)
	return nil
}

// ingressRelation is empty for an upload. The attributes have their configuration version's ID, with their own prefix.
func ingressRelation(v *run.Configuration) relation {
	if v.Origin.V.Commit == "" {
		return relation{}
	}
	return one("ingress-attributes", ingressID(v))
}

func ingressID(v *run.Configuration) string { return "ia-" + strings.TrimPrefix(v.ID, "cv-") }

func (c *call) loadIngress(id string) (resource, error) {
	_, suffix, _ := strings.Cut(id, "-")
	v, err := c.api.Runs.Configurations.Get(c, c.who, "cv-"+suffix)
	if err != nil {
		return resource{}, err
	}
	from := v.Origin.V
	if from.Commit == "" {
		return resource{}, store.ErrNotFound
	}
	attributes := map[string]any{
		"identifier": from.Repository, "clone-url": from.RepositoryURL + ".git", "branch": from.Branch,
		"commit-sha": from.Commit, "commit-url": from.CommitURL, "commit-message": from.Message, "sender-username": from.Author,
		"is-pull-request": from.Proposed,
	}
	if from.Request != 0 {
		attributes["pull-request-number"], attributes["pull-request-url"], attributes["pull-request-title"] = from.Request, from.RequestURL, from.Message
	}
	return resource{Type: "ingress-attributes", ID: ingressID(v), Attributes: attributes}, nil
}

func showIngress(c *call) error {
	shown, err := c.loadIngress(c.param("configuration"))
	if err != nil {
		return err
	}
	return c.show(shown)
}
