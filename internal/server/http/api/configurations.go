package api

import (
	"net/http"

	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

const configurationUploads = "/api/uploads/configurations/"

type configurationHandlers struct{ Runs *run.Service }

func (a *configurationHandlers) configurationRoutes() []Route {
	return []Route{
		tfe("POST workspaces/{workspace}/configuration-versions", inWorkspace(workspace.Plan, a.createConfiguration)),
		tfe("GET workspaces/{workspace}/configuration-versions", a.listConfigurations).including("ingress-attributes"),
		tfe("GET configuration-versions/{configuration}", a.showConfiguration).including("ingress-attributes"),
		tfe("GET configuration-versions/{configuration}/download", a.downloadConfiguration),
		open("PUT "+configurationUploads+"{ticket}", a.uploadConfiguration),
	}
}

func configurationResource(v *run.Configuration, uploadURL string) resource {
	status := "pending"
	if v.PrunedAt != 0 {
		status = "archived"
	} else if v.UploadedAt != 0 {
		status = "uploaded"
	}
	return resource{Type: "configuration-versions", ID: v.ID, Relationships: relations{"ingress-attributes": ingressRelation(v)}, Attributes: struct {
		run.Purpose
		Status    string     `json:"status"`
		Source    string     `json:"source"`
		UploadURL string     `json:"upload-url,omitzero"`
		CreatedAt store.Time `json:"created-at"`
	}{v.Purpose, status, "tfe-api", uploadURL, v.CreatedAt}}
}

func (a *configurationHandlers) createConfiguration(c *call, w *workspace.Workspace) error {
	purpose := run.Purpose{AutoQueue: true, Host: c.r.Host}
	if _, err := readInto(c, &purpose); err != nil {
		return err
	}
	version, ticket, err := a.Runs.Configurations.Create(c, c.who, w.ID, purpose)
	if err != nil {
		return err
	}
	return c.created(configurationResource(version, c.link(configurationUploads+ticket)))
}

func (a *configurationHandlers) listConfigurations(c *call) error {
	page, err := a.Runs.Configurations.List(c, c.who, c.param("workspace"), c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, func(v *run.Configuration) resource { return configurationResource(v, "") })
}

func (a *configurationHandlers) showConfiguration(c *call) error {
	version, err := a.Runs.Configurations.Get(c, c.who, c.param("configuration"))
	if err != nil {
		return err
	}
	return c.show(configurationResource(version, ""))
}

func (a *configurationHandlers) downloadConfiguration(c *call) error {
	archive, err := a.Runs.Configurations.Archive(c, c.who, c.param("configuration"))
	if err != nil {
		return err
	}
	return c.sendBytes(http.StatusOK, "application/octet-stream", archive)
}

func (a *configurationHandlers) uploadConfiguration(c *call) error {
	return c.done(a.Runs.Configurations.Upload(c, c.param("ticket"), c.body))
}
