package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
)

// connectionPages are about connections to forges, and the repositories of workspaces.
type connectionPages struct{ Connections *connection.Service }

func (s *connectionPages) connectionRoutes() []Route {
	const list = "/app/{org}/connections"
	return []Route{
		page("GET "+list, inOrganization(s.showConnections)),
		prepared("POST "+list, inOrganization(s.createConnection)),
		prepared("POST "+list+"/-/github-app", inOrganization(s.createApp)),
		page("GET "+list+"/{connection}", s.inConnection(s.showConnection)),
		page("GET "+list+"/{connection}/-/repositories", s.inConnection(s.showAvailable)),
		prepared("POST /connections/{connection}", s.inConnection(s.saveConnection)),
		page("POST /connections/{connection}/delete", s.inConnection(func(v *visit, c *connection.Connection) error {
			return v.done(s.Connections.Delete(v, v.who, c.ID), connectionsPath(v.org), "The connection "+c.Title()+" is deleted.")
		})),
	}
}

func connectionsPath(organization string) string {
	return organizationPath(organization) + "/connections"
}

func (s *connectionPages) inConnection(handle func(*visit, *connection.Connection) error) func(*visit) error {
	return func(v *visit) error {
		v.withhold("credential")
		c, err := s.Connections.Get(v, v.who, v.param("connection"))
		if err != nil {
			return err
		}
		v.org = c.Organization
		return handle(v, c)
	}
}

func (s *connectionPages) showConnections(v *visit) error {
	connections, err := s.Connections.List(v, v.who, v.org, v.page())
	if err != nil {
		return err
	}
	return v.show("connections", "Connections", struct {
		listing[*connection.Connection]
		Path      string
		Providers []connection.Provider
		Editable  bool
	}{list(v, connections), connectionsPath(v.org), connection.Providers, v.who.Has(auth.ManageConnections, v.org)})
}

func (s *connectionPages) createConnection(v *visit) error {
	return s.connect(v, connection.Settings{ServiceProvider: v.field("provider")})
}

func (s *connectionPages) createApp(v *visit) error {
	v.withhold("credential")
	app, appErr := strconv.ParseInt(v.trimmed("app"), 10, 64)
	installation, installationErr := strconv.ParseInt(v.trimmed("installation"), 10, 64)
	if cmp.Or(appErr, installationErr) != nil || app <= 0 {
		return cmp.Or(v.who.Need(auth.ManageConnections, v.org), fault.Invalid.Errorf("the IDs of the App and of its installation are numbers"))
	}
	provider := "github_enterprise"
	if address := strings.TrimRight(v.trimmed("url"), "/"); address == "" || address == "https://github.com" {
		provider = "github"
	}
	return s.connect(v, connection.Settings{ServiceProvider: provider, AppID: app, InstallationID: installation})
}

// connect takes the fields that both forms for a new connection have.
func (s *connectionPages) connect(v *visit, settings connection.Settings) error {
	settings.Name, settings.HTTPURL, settings.APIURL = v.trimmed("name"), v.trimmed("url"), v.trimmed("api-url")
	verified, err := s.Connections.Verify(v, v.who, v.org, settings, v.field("credential"))
	return v.then(err, func(v *visit) error {
		c, err := s.Connections.Create(v, v.who, verified)
		return v.done(err, connectionsPath(v.org)+"/"+c.ID, "The forge is connected, as "+c.Account+". Choose a repository in a workspace's Repository tab.")
	})
}

func (s *connectionPages) showConnection(v *visit, c *connection.Connection) error {
	repositories, err := s.Connections.RepositoriesOf(v, c)
	if err != nil {
		return err
	}
	return v.show("connection", c.Title(), struct {
		*connection.Connection
		Path         string
		Repositories []*connection.Repository
		Editable     bool
	}{c, connectionsPath(v.org) + "/" + c.ID, repositories, v.who.Has(auth.ManageConnections, v.org)})
}

func (s *connectionPages) showAvailable(v *visit, c *connection.Connection) error {
	all, err := s.Connections.Available(v, v.who, c.ID)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(r forge.Repository) bool {
		return !strings.Contains(strings.ToLower(r.Name), strings.ToLower(v.query("q")))
	})
	slices.SortFunc(all, func(a, b forge.Repository) int { return cmp.Compare(a.Name, b.Name) })
	return v.show("repositories", "Repositories of "+c.Title(), struct {
		*connection.Connection
		Path, Search string
		Repositories []forge.Repository
	}{c, connectionsPath(v.org) + "/" + c.ID, v.query("q"), all})
}

func (s *connectionPages) saveConnection(v *visit, c *connection.Connection) error {
	edit, err := s.Connections.VerifyEdit(v, v.who, c.ID, v.trimmed("name"), v.trimmed("credential"))
	return v.then(err, func(v *visit) error {
		return v.back(failure(s.Connections.Update(v, v.who, edit)), "The connection is saved.")
	})
}
