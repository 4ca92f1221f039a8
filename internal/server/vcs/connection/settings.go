package connection

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/gitea"
)

const maxName = 200

// Provider is a value of the API's service-provider.
type Provider struct {
	Name, Title string
	Kind        forge.Kind
	// httpURL and apiURL are those of a forge that has only one address. Elsewhere the API is at apiPath.
	httpURL, apiURL, apiPath string
}

// Providers lists those that can be connected.
var Providers = []Provider{
	{Name: "github", Title: "GitHub", Kind: forge.GitHub, httpURL: "https://github.com", apiURL: "https://api.github.com", apiPath: "/api/v3"},
	{Name: "github_enterprise", Title: "GitHub Enterprise", Kind: forge.GitHub, apiPath: "/api/v3"},
	{Name: "gitlab_hosted", Title: "GitLab.com", Kind: forge.GitLab, httpURL: "https://gitlab.com", apiURL: "https://gitlab.com/api/v4", apiPath: "/api/v4"},
	{Name: "gitlab_community_edition", Title: "GitLab Community Edition", Kind: forge.GitLab, apiPath: "/api/v4"},
	{Name: "gitlab_enterprise_edition", Title: "GitLab Enterprise Edition", Kind: forge.GitLab, apiPath: "/api/v4"},
	{Name: "gitea", Title: "Gitea", Kind: forge.Gitea, apiPath: gitea.APIPath},
}

// Settings is what is chosen for a connection, beside its credential. The JSON names are those of the API.
type Settings struct {
	// Name may be empty.
	Name            string `db:"name" json:"name"`
	ServiceProvider string `db:"service_provider" json:"service-provider"`
	HTTPURL         string `db:"http_url" json:"http-url"`
	APIURL          string `db:"api_url" json:"api-url"`
	// AppID and InstallationID are zero unless the connection is a GitHub App.
	AppID          int64 `db:"app_id" json:"github-app-id,omitzero"`
	InstallationID int64 `db:"installation_id" json:"github-app-installation-id,omitzero"`
}

// Provider is zero if the settings name none.
func (s Settings) Provider() Provider {
	if i := slices.IndexFunc(Providers, func(p Provider) bool { return p.Name == s.ServiceProvider }); i >= 0 {
		return Providers[i]
	}
	return Provider{}
}

// IsApp reports whether the credential is the private key of a GitHub App.
func (s Settings) IsApp() bool { return s.AppID != 0 || s.InstallationID != 0 }

// complete fills in the URLs that follow from the rest, and checks it all.
func (s *Settings) complete(client *outbound.Client) error {
	p := s.Provider()
	if p.Name == "" {
		var names []string
		for _, known := range Providers {
			names = append(names, known.Name)
		}
		return fault.Invalid.Errorf("the service provider is one of %s; %q is not supported", strings.Join(names, ", "), s.ServiceProvider)
	}
	if s.IsApp() && (p.Kind != forge.GitHub || s.AppID <= 0 || s.InstallationID <= 0) {
		return fault.Invalid.Errorf("a GitHub App needs GitHub as the service provider, the App's ID and the ID of its installation")
	}
	s.HTTPURL = cmp.Or(s.HTTPURL, p.httpURL)
	if s.APIURL == "" && strings.TrimRight(s.HTTPURL, "/") == p.httpURL {
		s.APIURL = p.apiURL
	}
	s.APIURL = cmp.Or(s.APIURL, strings.TrimRight(s.HTTPURL, "/")+p.apiPath)
	return cmp.Or(checkName(s.Name), checkURL("the forge's URL", s.HTTPURL), checkURL("the URL of the forge's API", s.APIURL), client.CheckURL(s.APIURL))
}

func checkName(name string) error {
	if outbound.Line(name, maxName) != name {
		return fault.Invalid.Errorf("the name of a connection is one line of at most %d bytes, without spaces at either end", maxName)
	}
	return nil
}

// checkURL keeps secrets out of a URL, which is shown and logged.
func checkURL(what, text string) error {
	if u, err := url.Parse(text); err != nil || !outbound.IsWebURL(text) || u.User != nil || strings.ContainsAny(text, "?#") {
		return fault.Invalid.Errorf("%s must begin with https:// or http://, and have no user name, password or query", what)
	}
	return nil
}
