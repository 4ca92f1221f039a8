package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/server/base/fault"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/workspace"
)

// linkAttributes are those of a workspace that make its connection.Link.
type linkAttributes[Repo any] struct {
	Repo Repo `json:"vcs-repo"`
	workspace.Triggers
}

type vcsRepo struct {
	Identifier        string `json:"identifier"`
	DisplayIdentifier string `json:"display-identifier"`
	Branch            string `json:"branch"`
	TokenID           string `json:"oauth-token-id"`
	HTTPURL           string `json:"repository-http-url"`
	ServiceProvider   string `json:"service-provider"`
	Submodules        bool   `json:"ingress-submodules"`
}

func vcsRepoOf(r workspace.RepositoryLabel, branch string) *vcsRepo {
	return &vcsRepo{Identifier: r.Name, DisplayIdentifier: r.Name, Branch: branch, TokenID: r.TokenID, HTTPURL: r.WebURL, ServiceProvider: r.ServiceProvider}
}

func linkAttributesOf(w *workspace.Workspace) linkAttributes[*vcsRepo] {
	attributes := linkAttributes[*vcsRepo]{Triggers: w.Triggers.V}
	if w.Linked() {
		attributes.Repo = vcsRepoOf(w.Repository.V, w.Branch)
	}
	return attributes
}

// verifyLink reads the change that a request makes to a link, and has the forge confirm it.
func (a *workspaceHandlers) verifyLink(c *call, in incoming, w *workspace.Workspace) (connection.Relinking, error) {
	before, after := connection.LinkOf(w), connection.LinkOf(w)
	settings := w.Settings
	given := linkAttributes[jsontext.Value]{Triggers: after.Triggers}
	if err := c.decodeSettings(in, &settings, &given); err != nil {
		return connection.Relinking{}, err
	}
	// go-tfe cannot send an empty list, so choosing one kind of trigger drops the other.
	if after.Triggers = given.Triggers; len(after.Patterns) > 0 && len(after.Prefixes) > 0 {
		if len(before.Prefixes) > 0 {
			after.Prefixes = nil
		} else if len(before.Patterns) > 0 {
			after.Patterns = nil
		}
	}
	if err := decodeRepo(given.Repo, &after); err != nil {
		return connection.Relinking{}, err
	}
	return a.Connections.VerifyLink(c, c.who, w.Organization, before, after)
}

var errInstallation = fault.Invalid.Errorf(`this server does not support "github-app-installation-id" here: a GitHub App is an OAuth client too, so give its "oauth-token-id"`)

// decodeRepo changes what vcs-repo mentions. Null removes the repository.
func decodeRepo(value jsontext.Value, link *connection.Link) error {
	if value.Kind() == 'n' {
		link.TokenID, link.Repository, link.Branch = "", "", ""
		return nil
	}
	given := struct {
		Identifier   string `json:"identifier"`
		Branch       string `json:"branch"`
		TokenID      string `json:"oauth-token-id"`
		Installation string `json:"github-app-installation-id"`
	}{link.Repository, link.Branch, link.TokenID, ""}
	if err := decode(incoming{Attributes: value}, &given); err != nil {
		return err
	} else if given.Installation != "" {
		return errInstallation
	}
	link.TokenID, link.Repository, link.Branch = given.TokenID, given.Identifier, given.Branch
	return nil
}
