package web

import (
	"cmp"
	"net/url"

	"loam/internal/server/checks/driftcheck"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/statestore"
	"loam/internal/server/workspace"
	"loam/internal/ui/term"
)

// workspacePattern is a workspace's page. Those below it follow "/-/", which keeps them apart from /app/ORG/NAME/runs/ID.
const workspacePattern = "/app/{org}/workspaces/{name}"

type workspacePages struct {
	URL        *url.URL
	Accounts   *auth.Service
	Workspaces *workspace.Service
	Drift      *driftcheck.Service
	States     *statestore.Service
	Runs       *run.Service
}

func (s *workspacePages) workspaceRoutes() []Route {
	const form = "POST /workspaces/{workspace}/"
	return []Route{
		page("GET /app/{org}/workspaces", inOrganization(s.showWorkspaces)),
		page("POST /app/{org}/workspaces", inOrganization(s.createWorkspace)),
		page("GET /app/{org}/dependencies", inOrganization(showDependencies)),
		page("GET "+workspacePattern, inWorkspace(s.showWorkspace)),
		page(form+"lock", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.done(failure(s.States.Locks.Lock(v, v.who, w.ID, v.field("reason"))), w.Path(), "You have locked the workspace.")
		})),
		page(form+"unlock", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.done(failure(s.States.Locks.Unlock(v, v.who, w.ID)), w.Path(), "You have unlocked the workspace.")
		})),
		page(form+"force-unlock", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.done(failure(s.States.Locks.ForceUnlock(v, v.who, w.ID, v.field("reason"))), w.Path(), "You have broken the lock.")
		})),
		page(form+"settle", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.back(s.States.Journals.Settle(v, v.who, w.ID), "The workspace is no longer in doubt.")
		})),
		page(form+"dismiss", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.done(s.States.Journals.Dismiss(v, v.who, w.ID, v.field("lease")), w.Path(), "The results are dismissed.")
		})),
		page(form+"runs", inWorkspace(s.startRun)),
	}
}

// inWorkspace finds the workspace that the path names, by {workspace} or by {org} and {name}.
func inWorkspace(handle func(*visit, *workspace.Workspace) error) func(*visit) error {
	return func(v *visit) (err error) {
		var w *workspace.Workspace
		if id := v.param("workspace"); id != "" {
			w, err = v.site.Workspaces.Get(v, v.who, id, workspace.Read)
		} else {
			w, err = v.site.Workspaces.Named(v, v.who, v.param("org"), v.param("name"), workspace.Read)
		}
		if err != nil {
			return err
		}
		v.org, v.workspace = w.Organization, w.Path()
		return handle(v, w)
	}
}

// place is a workspace, as the top of its pages shows it.
type place struct {
	*workspace.Workspace
	Path string
	Tabs []tab
}

func (v *visit) place(w *workspace.Workspace) place {
	path := w.Path()
	tabs := []tab{{Name: "Runs", Path: path}, {Name: "States", Path: path + "/-/states"}, {Name: "Variables", Path: path + "/-/variables"}}
	tabs = append(tabs, tab{Name: "Run triggers", Path: path + "/-/triggers"}, tab{Name: "Run tasks", Path: path + "/-/tasks"})
	if w.Level >= workspace.Admin {
		tabs = append(tabs, tab{Name: "Notifications", Path: path + "/-/notifications"}, tab{Name: "Repository", Path: path + "/-/repository"}, tab{Name: "Settings", Path: path + "/-/settings"})
	}
	return place{w, path, v.tabs(tabs...)}
}

// These say which forms to offer. The domains check again.
func (p place) MayPlan() bool       { return p.Level >= workspace.Plan }
func (p place) MayWrite() bool      { return p.Level >= workspace.Write }
func (p place) MayAdminister() bool { return p.Level >= workspace.Admin }

// RunPath is the page of one of its runs.
func (p place) RunPath(id string) string { return (&run.Run{ID: id}).Path(p.Workspace) }

func healthBadge(h driftcheck.Health) badge {
	return map[driftcheck.Status]badge{
		driftcheck.Unchecked: {"idle", "Not checked"},
		driftcheck.Healthy:   {"good", "No drift"},
		driftcheck.Drifted:   {"bad", "Drift in " + term.Count(h.Drifted, "resource")},
		driftcheck.Failed:    {"warn", "Check failed"},
	}[h.Status]
}

type workspaceRow struct {
	place
	Health badge
	// CheckID is the run of the last drift check, if any.
	CheckID   string
	Encrypted bool
	// Run is nil if there has been none.
	Run        *runRow
	SavedPlans []*run.Run
}

func (s *workspacePages) showWorkspaces(v *visit) error {
	filter, narrowed, err := s.workspaceFilter(v)
	if err != nil {
		return err
	}
	found, err := s.Workspaces.List(v, v.who, v.org, filter, v.page())
	if err != nil {
		return err
	}
	health, healthErr := s.Drift.Of(v, found.Items...)
	saved, savedErr := s.Runs.SavedPlans(v, found.Items...)
	encrypted, encryptedErr := s.Workspaces.Encrypted(v, found.Items...)
	creatable, creatableErr := workspace.ProjectGrants{Workspaces: s.Workspaces}.Projects(v, v.who, v.org, workspace.CreateWorkspaces)
	if err := cmp.Or(healthErr, savedErr, encryptedErr, creatableErr); err != nil {
		return err
	}
	rows := make([]workspaceRow, len(found.Items))
	for i, w := range found.Items {
		rows[i] = workspaceRow{
			place: v.place(w), Health: healthBadge(health[w.ID]), CheckID: health[w.ID].RunID, Encrypted: encrypted[w.ID], SavedPlans: saved[w.ID],
		}
		if w.CurrentRunID == "" {
			continue
		}
		r, err := s.Runs.Load(v, w.CurrentRunID)
		if err != nil {
			return err
		}
		rows[i].Run = &runRow{r, r.Path(w)}
	}
	return v.show("workspaces", "Workspaces", struct {
		listing[*workspace.Workspace]
		Rows    []workspaceRow
		Manager bool
		// Creatable lists the projects in which the user may create a workspace, and Chosen is the ID of that which narrows the list.
		Creatable []workspace.Project
		Chosen    string
		Tabs      []tab
		Narrowed  string
	}{list(v, found), rows, v.who.Has(auth.ManageWorkspaces, v.org), creatable, filter.ProjectID, overviewTabs(v), narrowed})
}

// workspaceFilter reads the URL. It also says in words what narrows the list, beside a search.
func (s *workspacePages) workspaceFilter(v *visit) (filter workspace.Filter, narrowed string, _ error) {
	filter = workspace.Filter{Search: v.query("q"), ProjectID: v.query("project")}
	if filter.ProjectID != "" {
		project, err := s.Workspaces.Project(v, v.who, filter.ProjectID, auth.Belong)
		if err != nil {
			return filter, "", err
		}
		narrowed = " in " + project.Name
	}
	if tag := v.query("tag"); tag != "" {
		filter.Tags, narrowed = workspace.Tags{tag: ""}, narrowed+" tagged "+tag
	}
	return filter, narrowed, nil
}

func (s *workspacePages) createWorkspace(v *visit) error {
	settings := workspace.Defaults(v.trimmed("name"))
	settings.ProjectID = v.field("project")
	w, err := s.Workspaces.Create(v, v.who, v.org, settings)
	if err != nil {
		return err
	}
	return v.done(nil, w.Path(), "The workspace is created.")
}
