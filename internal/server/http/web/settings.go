package web

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/sshkey"
)

func (s *workspacePages) settingsRoutes() []Route {
	return []Route{
		page("GET "+workspacePattern+"/-/settings", inWorkspace(s.showSettings)),
		page("POST /workspaces/{workspace}/settings", inWorkspace(s.saveSettings)),
		page("POST /workspaces/{workspace}/review", inWorkspace(s.saveReview)),
		page("POST /workspaces/{workspace}/access/{team}", inWorkspace(s.saveAccess)),
		page("POST /workspaces/{workspace}/delete", inWorkspace(s.deleteWorkspace)),
	}
}

func (s *workspacePages) showSettings(v *visit, w *workspace.Workspace) error {
	grants, grantsErr := s.Workspaces.Grants(v, v.who, w.ID)
	teams, teamsErr := s.Accounts.Teams(v, v.who, v.org, store.NameFilter{}, v.page())
	hidden, hiddenErr := s.Workspaces.MayHideResources(v, w)
	project, projectErr := s.Workspaces.Project(v, v.who, w.ProjectID, auth.Belong)
	projects, projectsErr := workspace.ProjectGrants{Workspaces: s.Workspaces}.Projects(v, v.who, v.org, workspace.MoveWorkspaces)
	keys, keysErr := v.site.SSHKeys.Choices(v, v.who, w)
	pools, poolsErr := v.site.AgentPools.Choices(v, w)
	if err := cmp.Or(grantsErr, teamsErr, keysErr, poolsErr, hiddenErr, projectErr, projectsErr, s.Workspaces.LoadTags(v, w)); err != nil {
		return err
	}
	granted := map[string]workspace.Level{}
	for _, grant := range grants {
		granted[grant.TeamID] = grant.Level
	}
	return v.show("settings", "Settings of "+w.Name, struct {
		place
		Teams        listing[auth.Team]
		Granted      map[string]workspace.Level
		Levels       []workspace.Level
		DriftMinutes float64
		// Uncounted is set if the server cannot tell that the workspace is empty, though it may be.
		Uncounted bool
		Project   *workspace.Project
		// Projects are suggested to one who MayMove the workspace.
		Projects       []workspace.Project
		MayMove        bool
		SSHKeys        []*sshkey.Key
		ExecutionField executionField
	}{
		v.place(w), list(v, teams), granted,
		[]workspace.Level{workspace.None, workspace.Read, workspace.Plan, workspace.Approve, workspace.Write, workspace.Admin}, float64(w.DriftInterval) / 60,
		hidden && w.ResourceCount == 0, project, projects, slices.ContainsFunc(projects, func(p workspace.Project) bool { return p.ID == w.ProjectID }), keys,
		newExecutionField(w.Execution(), w.InheritsExecution, "project", pools),
	})
}

func (s *workspacePages) saveSettings(v *visit, w *workspace.Workspace) error {
	w, err := s.Workspaces.Update(v, v.who, w.ID, func(to *workspace.Settings) error {
		minutes, err := strconv.ParseFloat(v.field("drift-minutes"), 64)
		if err != nil || !(minutes*60 >= workspace.MinDriftInterval-0.5 && minutes*60 <= workspace.MaxDriftInterval) {
			return fault.Invalid.Errorf("the time between drift checks is a number of minutes, from 0.17 (ten seconds) to 525600 (a year)")
		}
		to.Name, to.Description = v.trimmed("name"), v.field("description")
		to.SetExecution(chosenExecution(v))
		to.WorkingDirectory = v.trimmed("working-directory")
		to.AutoApply, to.AllowDestroyPlan, to.GlobalRemoteState = v.checked("auto-apply"), v.checked("allow-destroy"), v.checked("share-outputs")
		to.ProjectRemoteState = v.checked("share-in-project")
		to.ApplyBeforeMerge = v.checked("apply-before-merge")
		to.DriftChecks, to.DriftInterval = v.checked("drift-checks"), int(math.Round(minutes*60))
		return nil
	})
	if err != nil {
		return err
	}
	return v.done(nil, w.Path(), "The settings are saved.")
}

func (s *workspacePages) saveReview(v *visit, w *workspace.Workspace) error {
	return v.back(failure(s.Workspaces.Update(v, v.who, w.ID, func(to *workspace.Settings) (err error) {
		before, onlyRuns := to.StateOnlyByRuns(), v.checked("state-only-by-runs")
		if to.RequiredApprovals, err = strconv.Atoi(v.trimmed("required-approvals")); err != nil {
			return fault.Invalid.Errorf("the number of required approvals is a whole number")
		}
		// A box that is left empty is no choice: approvals, or connecting a repository, may still turn it on.
		if onlyRuns || before {
			to.ChooseStateOnlyByRuns(onlyRuns)
		}
		return nil
	})), "The review settings are saved.")
}

func (s *workspacePages) saveAccess(v *visit, w *workspace.Workspace) (err error) {
	level := workspace.None
	if name := v.field("level"); name != level.String() {
		if level, err = workspace.ParseLevel(name); err != nil {
			return err
		}
	}
	return v.back(failure(s.Workspaces.SetGrant(v, v.who, w.ID, v.param("team"), level)), "The team's access is saved.")
}

// deleteWorkspace takes the user's word for it, given by typing the name, that a workspace whose resources cannot be counted has none.
func (s *workspacePages) deleteWorkspace(v *visit, w *workspace.Workspace) error {
	vouched := v.trimmed("confirm") != ""
	if vouched && v.trimmed("confirm") != w.Name {
		return cmp.Or(w.Need(workspace.Admin), fault.Invalid.Errorf("that is not the name of the workspace, which is %s", w.Name))
	}
	err := s.Workspaces.Delete(v, v.who, w.ID, vouched && w.ResourceCount == 0)
	return v.done(err, organizationPath(v.org)+"/workspaces", "The workspace "+w.Name+" is deleted.")
}
