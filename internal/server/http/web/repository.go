package web

import (
	"cmp"
	"strings"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/workspace"
)

func (s *connectionPages) repositoryRoutes() []Route {
	return []Route{
		page("GET "+workspacePattern+"/-/repository", inWorkspace(s.showRepository)),
		prepared("POST /workspaces/{workspace}/repository", inWorkspace(s.saveLink)),
		prepared("POST /workspaces/{workspace}/repository/unlink", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return s.relink(v, w, connection.Link{Triggers: w.Triggers.V}, "The workspace no longer follows a repository.")
		})),
	}
}

// repositoryOf is nil for a workspace that has none.
func (v *visit) repositoryOf(w *workspace.Workspace) (r *connection.Repository, err error) {
	if w.Linked() {
		r, err = v.site.Connections.Repository(v, w.RepositoryID)
	}
	return r, err
}

func (s *connectionPages) showRepository(v *visit, w *workspace.Workspace) error {
	repository, err := v.repositoryOf(w)
	if err := cmp.Or(w.Need(workspace.Admin), err); err != nil {
		return err
	}
	var connections store.Paged[*connection.Connection]
	mayLink := v.who.Has(auth.LinkRepositories, v.org)
	if mayLink {
		if connections, err = s.Connections.List(v, v.who, v.org, store.Page{Size: store.LargestPage}); err != nil {
			return err
		}
	}
	return v.show("repository", "Repository of "+w.Name, struct {
		place
		Link            connection.Link
		Source          *connection.Repository
		MayLink         bool
		Connections     []*connection.Connection
		ConnectionsPath string
	}{v.place(w), connection.LinkOf(w), repository, mayLink, connections.Items, connectionsPath(v.org)})
}

// saveLink leaves the repository as it is if the form has no field for it.
func (s *connectionPages) saveLink(v *visit, w *workspace.Workspace) error {
	link := connection.LinkOf(w)
	if v.r.PostForm.Has("repository") {
		link.TokenID, link.Repository = v.field("connection"), v.trimmed("repository")
	}
	link.Branch = v.trimmed("branch")
	link.Triggers = workspace.Triggers{ByFiles: v.checked("by-files"), Patterns: v.lines("patterns"), Prefixes: v.lines("prefixes"), Speculative: v.checked("speculative")}
	return s.relink(v, w, link, "The repository's settings are saved.")
}

func (s *connectionPages) relink(v *visit, w *workspace.Workspace, link connection.Link, confirmation string) error {
	if err := w.Need(workspace.Admin); err != nil {
		return err
	}
	change, err := s.Connections.VerifyLink(v, v.who, v.org, connection.LinkOf(w), link)
	return v.then(err, func(v *visit) error {
		return v.back(failure(s.Connections.Relink(v, v.who, w.ID, change)), confirmation)
	})
}

// lines reads a field that has one item on each line.
func (v *visit) lines(name string) (items []string) {
	for line := range strings.Lines(v.field(name)) {
		if line = strings.TrimSpace(line); line != "" {
			items = append(items, line)
		}
	}
	return items
}
