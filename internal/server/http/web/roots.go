package web

import (
	"cmp"
	"strconv"

	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/rootsearch"
	"loam/internal/ui/term"
)

// rootPages makes workspaces for the roots of a repository.
type rootPages struct{ Roots *rootsearch.Service }

func (s *rootPages) rootRoutes() []Route {
	return []Route{
		page("GET /app/{org}/roots", inOrganization(s.showSearchForm)),
		repeatable("POST /app/{org}/roots", inOrganization(s.startSearch)),
		page("GET /app/{org}/roots/{search}", s.showSearch),
		repeatable("POST /root-searches/{search}", s.acceptRoots),
	}
}

// link reads the fields that choose a repository.
func (v *visit) link() connection.Link {
	return connection.Link{TokenID: v.field("connection"), Repository: v.trimmed("repository"), Branch: v.trimmed("branch")}
}

func (s *rootPages) showSearchForm(v *visit) error {
	connections, err := s.Roots.Connections.OfOrganization(v, v.org)
	if err := cmp.Or(v.who.Need(auth.ManageWorkspaces, v.org), err); err != nil {
		return err
	}
	return v.show("root_search", "Workspaces from a repository", connections)
}

func (s *rootPages) startSearch(v *visit) error {
	search, err := s.Roots.Start(v, v.who, v.org, v.link())
	if err != nil {
		return err
	}
	return v.redirect(nil, organizationPath(v.org)+"/roots/"+search.ID)
}

func (s *rootPages) showSearch(v *visit) error {
	search, err := s.Roots.Get(v, v.who, v.param("search"))
	if err != nil {
		return err
	}
	v.org = search.Organization
	offers, err := s.Roots.Offers(v, search)
	if err != nil {
		return err
	} else if search.Pending() {
		v.w.Header().Set("Refresh", "1")
	}
	return v.show("roots", "Roots of "+search.Repository, struct {
		*rootsearch.Search
		Offers []rootsearch.Offer
	}{search, offers})
}

func (s *rootPages) acceptRoots(v *visit) error {
	search, err := s.Roots.Get(v, v.who, v.param("search"))
	if err != nil {
		return err
	}
	names := map[int]string{}
	for i := range search.Roots.V {
		if place := strconv.Itoa(i); v.checked("root-" + place) {
			names[i] = v.trimmed("name-" + place)
		}
	}
	return v.done(s.Roots.Accept(v, v.who, search.ID, names), organizationPath(search.Organization)+"/workspaces",
		"You have linked "+term.Count(len(names), "workspace")+" to "+search.Repository+". No run was started.")
}
