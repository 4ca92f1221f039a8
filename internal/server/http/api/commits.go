package api

import (
	"net/http"
	"strings"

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
	v, err := c.api.Runs.Configurations.Get(c, c.who, "cv-"+strings.TrimPrefix(id, "ia-"))
	return resourceOf(v, err, ingressResource)
}

func ingressResource(v *run.Configuration) resource {
	from := v.Origin.V
	attributes := map[string]any{
		"identifier": from.Repository, "clone-url": from.RepositoryURL + ".git", "branch": from.Branch,
		"commit-sha": from.Commit, "commit-url": from.CommitURL, "commit-message": from.Message, "sender-username": from.Author,
		"is-pull-request": from.Proposed,
	}
	if from.Request != 0 {
		attributes["pull-request-number"], attributes["pull-request-url"], attributes["pull-request-title"] = from.Request, from.RequestURL, from.Message
	}
	return resource{Type: "ingress-attributes", ID: ingressID(v), Attributes: attributes}
}

func showIngress(c *call) error {
	v, err := c.api.Runs.Configurations.Get(c, c.who, c.param("configuration"))
	if err != nil {
		return err
	} else if v.Origin.V.Commit == "" {
		return c.sendDocument(http.StatusOK, document{})
	}
	return c.show(ingressResource(v))
}
