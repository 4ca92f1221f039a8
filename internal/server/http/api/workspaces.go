package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/server/base/store"
	"loam/internal/server/statestore"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/variable"
)

var workspaceRelationships = []string{"project", "tags", "tag-bindings"}

type workspaceHandlers struct {
	DB          *store.DB
	Workspaces  *workspace.Service
	States      *statestore.Service
	Connections *connection.Service
}

func (a *workspaceHandlers) workspaceRoutes() []Route {
	routes := []Route{tfe("POST organizations/{org}/workspaces", a.createWorkspace)}
	for _, path := range []string{"workspaces/{workspace}", "organizations/{org}/workspaces/{name}"} {
		routes = append(routes,
			tfe("GET "+path, inWorkspace(workspace.Outputs, a.showWorkspace)).including(workspaceIncludes...),
			tfe("PATCH "+path, inWorkspace(workspace.Admin, a.updateWorkspace)),
			tfe("DELETE "+path, inWorkspace(workspace.Admin, a.deleteWorkspace(true))),
			tfe("POST "+path+"/actions/safe-delete", inWorkspace(workspace.Admin, a.deleteWorkspace(false))),
		)
	}
	return routes
}

// inWorkspace finds the workspace that the path names, by {workspace} or by {org} and {name}, before the body is read.
func inWorkspace(need workspace.Level, handle func(*call, *workspace.Workspace) error) func(*call) error {
	return func(c *call) (err error) {
		var w *workspace.Workspace
		if id := c.param("workspace"); id != "" {
			w, err = c.api.Workspaces.Get(c, c.who, id, need)
		} else {
			w, err = c.api.Workspaces.Named(c, c.who, c.param("org"), c.param("name"), need)
		}
		if err != nil {
			return err
		}
		return handle(c, w)
	}
}

// workspaceOverwrites says which settings are the workspace's own, and not its project's.
type workspaceOverwrites struct {
	Mode *bool `json:"execution-mode"`
	Pool *bool `json:"agent-pool"`
}

func workspaceResource(c *call, w *workspace.Workspace) (resource, error) {
	mayForce, err := c.parents().MayForceDeletion(c, c.who, w)
	var tagNames []string
	if w.Tags != nil {
		tagNames = w.Tags.Keys()
	}
	own := !w.InheritsExecution
	return resource{
		Type: "workspaces", ID: w.ID,
		Links: map[string]string{"self": tfeBase + "organizations/" + w.Organization + "/workspaces/" + w.Name, "self-html": w.Path()},
		Attributes: struct {
			workspace.Settings
			linkAttributes[*vcsRepo]
			Overwrites    workspaceOverwrites `json:"setting-overwrites"`
			QueueAllRuns  bool                `json:"queue-all-runs"`
			Source        string              `json:"source,omitzero"`
			TagNames      []string            `json:"tag-names,omitzero"`
			Operations    bool                `json:"operations"`
			OnlyRuns      bool                `json:"state-only-by-runs"`
			Locked        bool                `json:"locked"`
			LockedReason  string              `json:"locked-reason,omitzero"`
			ResourceCount int                 `json:"resource-count"`
			CreatedAt     store.Time          `json:"created-at"`
			UpdatedAt     store.Time          `json:"updated-at"`
			Actions       map[string]bool     `json:"actions"`
			Permissions   map[string]bool     `json:"permissions"`
		}{
			w.Settings, linkAttributesOf(w), workspaceOverwrites{&own, &own}, w.FirstRun == workspace.FirstRunOnLinking, w.Source,
			tagNames, w.HasRuns(), w.StateOnlyByRuns(), w.Locked(), w.LockInfo, w.ResourceCount, w.CreatedAt, w.UpdatedAt,
			map[string]bool{"is-destroyable": w.AllowDestroyPlan}, workspacePermissions(w, mayForce),
		},
		Relationships: relations{
			"organization":          one("organizations", w.Organization),
			"project":               one("projects", w.ProjectID),
			"current-run":           one("runs", w.CurrentRunID),
			"current-state-version": one("state-versions", w.CurrentStateID),
			"ssh-key":               one("ssh-keys", w.SSHKeyID),
			"agent-pool":            one("agent-pools", w.AgentPoolID),
			"locked-by":             holderRelation(w.Lock),
		},
	}, err
}

func holderRelation(lock workspace.Lock) relation {
	if lock.HolderKind() == "user" {
		return actorRelation(lock.Holder())
	}
	return one(lock.HolderKind()+"s", lock.HolderID)
}

func workspacePermissions(w *workspace.Workspace, mayForceDeletion bool) map[string]bool {
	read, plan, write, admin := w.Allows(workspace.Read), w.Allows(workspace.Plan), w.Allows(workspace.Write), w.Allows(workspace.Admin)
	return map[string]bool{
		"can-read-settings": read, "can-read-state-versions": read, "can-read-variable": read,
		"can-queue-run": plan, "can-queue-apply": w.Allows(workspace.Approve), "can-queue-destroy": plan,
		"can-lock": write, "can-unlock": write, "can-update-variable": write || admin,
		"can-update": admin, "can-destroy": admin, "can-force-delete": mayForceDeletion, "can-force-unlock": write && admin, "can-manage-run-tasks": admin,
	}
}

func (a *workspaceHandlers) showWorkspace(c *call, w *workspace.Workspace) error {
	if err := a.Workspaces.LoadTags(c, w); err != nil {
		return err
	}
	r, err := workspaceResource(c, w)
	if err != nil {
		return err
	}
	if w.Level >= workspace.Read && !c.fromCommandLine() { // A command line reads this often, and has no use for them.
		variables, err := c.api.Variables.List(c, c.who, w.ID)
		if err != nil {
			return err
		} else if len(variables) > 0 {
			r.Relationships["vars"] = many("vars", each(variables, func(v variable.Variable) string { return v.ID })...)
		}
		if r.Relationships[currentConfiguration], err = c.findRelation(r, currentConfiguration); err != nil {
			return err
		}
	}
	return c.show(r)
}

// answerWorkspace is for one that has just been changed.
func answerWorkspace(c *call, status int, w *workspace.Workspace) error {
	r, err := workspaceResource(c, w)
	if err != nil {
		return err
	}
	return c.sendDocument(status, document{Data: r}, r)
}

// fromCommandLine tells OpenTofu and Terraform from the API's other clients.
func (c *call) fromCommandLine() bool { return c.r.Header.Get("Terraform-Version") != "" }

func (c *call) decodeSettings(in incoming, settings *workspace.Settings, link *linkAttributes[jsontext.Value]) error {
	before := *settings
	given := struct {
		*workspace.Settings
		*linkAttributes[jsontext.Value]
		Mode       *string             `json:"execution-mode"`
		PoolID     *string             `json:"agent-pool-id"`
		Overwrites workspaceOverwrites `json:"setting-overwrites"`
		// Operations is the older way to give the execution mode.
		Operations   *bool `json:"operations"`
		OnlyRuns     *bool `json:"state-only-by-runs"`
		QueueAllRuns *bool `json:"queue-all-runs"`
	}{Settings: settings, linkAttributes: link}
	if err := decode(in, &given); err != nil {
		return err
	}
	if given.Operations != nil && !*given.Operations {
		given.Mode = new(workspace.Local)
	} else if given.Operations != nil && (settings.ExecutionMode == workspace.Local || settings.ExecutionMode == workspace.Inherit) {
		given.Mode = new(workspace.Remote)
	}
	if given.QueueAllRuns != nil {
		settings.FirstRun = map[bool]workspace.FirstRun{true: workspace.FirstRunOnLinking, false: workspace.FirstRunByHand}[*given.QueueAllRuns]
	}
	if given.OnlyRuns != nil {
		settings.ChooseStateOnlyByRuns(*given.OnlyRuns)
	}
	// A command line pins each workspace that it makes to its own version, unasked, which would shut out the other clients.
	if c.fromCommandLine() {
		settings.TerraformVersion = before.TerraformVersion
	}
	settings.ProjectID = cmp.Or(in.related("project"), settings.ProjectID)
	return executionChoice{given.Mode, given.PoolID, given.Overwrites.Mode, given.Overwrites.Pool}.apply(settings.Execution(), settings.SetExecution)
}

// storeWorkspace reads a resource over a workspace as it was. It has write store the settings, and then stores the link and the tags, all or nothing.
func (a *workspaceHandlers) storeWorkspace(c *call, was *workspace.Workspace, write func(context.Context, func(*workspace.Settings) error) (*workspace.Workspace, error)) (w *workspace.Workspace, _ error) {
	in, err := c.read(maxDocument, workspaceRelationships...)
	if err != nil {
		return nil, err
	}
	link, err := a.verifyLink(c, in, was)
	if err != nil {
		return nil, err
	}
	err = a.DB.Tx(c, func(ctx context.Context) error {
		if w, err = write(ctx, func(to *workspace.Settings) error { return c.decodeSettings(in, to, &linkAttributes[jsontext.Value]{}) }); err != nil {
			return err
		}
		if w, err = a.Connections.Relink(ctx, c.who, w.ID, link); err != nil {
			return err
		}
		return a.tagAsRelated(ctx, c.who, w, in)
	})
	return w, err
}

func (a *workspaceHandlers) createWorkspace(c *call) error {
	blank := &workspace.Workspace{Organization: c.param("org"), Settings: workspace.Defaults("")}
	blank.Triggers.V, blank.Source = workspace.DefaultTriggers(), "tfe-api"
	if c.fromCommandLine() {
		blank.Source = "terraform"
	}
	w, err := a.storeWorkspace(c, blank, func(ctx context.Context, edit func(*workspace.Settings) error) (*workspace.Workspace, error) {
		if err := edit(&blank.Settings); err != nil {
			return nil, err
		}
		return a.Workspaces.Create(ctx, c.who, blank.Organization, blank.Settings)
	})
	if err != nil {
		return err
	}
	return answerWorkspace(c, http.StatusCreated, w)
}

func (a *workspaceHandlers) updateWorkspace(c *call, was *workspace.Workspace) error {
	w, err := a.storeWorkspace(c, was, func(ctx context.Context, edit func(*workspace.Settings) error) (*workspace.Workspace, error) {
		return a.Workspaces.Update(ctx, c.who, was.ID, edit)
	})
	if err != nil {
		return err
	}
	return answerWorkspace(c, http.StatusOK, w)
}

func (a *workspaceHandlers) deleteWorkspace(force bool) func(*call, *workspace.Workspace) error {
	return func(c *call, w *workspace.Workspace) error {
		return c.done(a.Workspaces.Delete(c, c.who, w.ID, force))
	}
}
