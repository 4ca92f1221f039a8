package server_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/base/store"
	"loam/internal/server/checks/gate"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// populateParents comes after populateRuns.
func populateParents(b overseen) {
	t, ctx, api := b.t, b.t.Context(), b.Admin
	must(api.Organizations.Update(ctx, org, tfe.OrganizationUpdateOptions{AllowForceDeleteWorkspaces: new(false)}))(t)
	must(api.Organizations.Update(ctx, org, tfe.OrganizationUpdateOptions{AllowForceDeleteWorkspaces: new(true)}))(t)
	must(api.Projects.Update(ctx, b.w.Project.ID, tfe.ProjectUpdateOptions{DefaultExecutionMode: new("remote"), TagBindings: []*tfe.TagBinding{{Key: "team", Value: "web"}}}))(t)
	must(api.PolicySets.Create(ctx, org, tfe.PolicySetCreateOptions{Name: new("elsewhere"), Kind: tfe.OPA, ProjectExclusions: []*tfe.Project{b.w.Project}}))(t)

	// No job evaluates the policies of a populated server.
	var stageID string
	check(t, b.DB.Get(ctx, &stageID, `SELECT id FROM task_stages`))
	sealed := must(store.SealJSON(b.DB.Vault, "the evaluation of "+stageID, gate.Evaluation{Error: sealedWord}))(t)
	check(t, b.DB.Exec(ctx, `UPDATE task_stages SET evaluation = $1`, sealed))
}

var inheritAll = &tfe.WorkspaceSettingOverwritesOptions{ExecutionMode: new(false), AgentPool: new(false)}

func TestWorkspacesFollowTheDefaultExecutionModeUntilTheyChoose(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	api := s.Admin
	project := must(api.Projects.Create(ctx, org, tfe.ProjectCreateOptions{Name: "shop"}))(t)
	s.Workspace(t, "a")
	must(api.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("b"), Project: project, SettingOverwrites: inheritAll}))(t)
	must(api.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("c"), Project: project, ExecutionMode: new("remote")}))(t)
	want := func(modes string) {
		t.Helper()
		var got []string
		for _, w := range must(api.Workspaces.List(ctx, org, nil))(t).Items {
			got = append(got, map[bool]string{true: "own-"}[*w.SettingOverwrites.ExecutionMode]+w.ExecutionMode)
		}
		if strings.Join(got, " ") != modes {
			t.Errorf("the modes are %q, not %q", got, modes)
		}
	}
	setDefault := func(mode string) error {
		return errorOf(api.Organizations.Update(ctx, org, tfe.OrganizationUpdateOptions{DefaultExecutionMode: &mode}))
	}
	check(t, setDefault("local"))
	want("local local own-remote")
	must(api.Projects.Update(ctx, project.ID, tfe.ProjectUpdateOptions{DefaultExecutionMode: new("remote")}))(t)
	want("local remote own-remote")
	must(api.Workspaces.Update(ctx, org, "a", tfe.WorkspaceUpdateOptions{Project: project}))(t)
	must(api.Workspaces.Update(ctx, org, "b", tfe.WorkspaceUpdateOptions{ExecutionMode: new("remote")}))(t)
	must(api.Workspaces.Update(ctx, org, "c", tfe.WorkspaceUpdateOptions{SettingOverwrites: inheritAll, AssessmentsEnabled: new(true)}))(t)
	want("remote own-remote remote")

	followOrganization := tfe.ProjectUpdateOptions{SettingOverwrites: &tfe.ProjectSettingOverwrites{ExecutionMode: new(false), AgentPool: new(false)}}
	wantRefusal(t, errorOf(api.Projects.Update(ctx, project.ID, followOrganization)), "the workspace c inherits")
	want("remote own-remote remote")
	must(api.Workspaces.Update(ctx, org, "c", tfe.WorkspaceUpdateOptions{AssessmentsEnabled: new(false)}))(t)
	must(api.Projects.Update(ctx, project.ID, followOrganization))(t)
	want("local own-remote local")
	wantRefusal(t, setDefault("nowhere"), "nowhere")
}

func TestWorkspacesInheritTheTagsOfTheirProject(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	prod := []*tfe.TagBinding{{Key: "env", Value: "prod"}}
	project := must(s.Admin.Projects.Create(ctx, org, tfe.ProjectCreateOptions{Name: "shop", TagBindings: prod}))(t)
	s.Workspace(t, "outside")
	heir := must(s.Admin.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("heir"), Project: project}))(t)
	must(s.Admin.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("own"), Project: project, TagBindings: []*tfe.TagBinding{{Key: "env", Value: "dev"}}}))(t)
	for want, options := range map[string]tfe.WorkspaceListOptions{"heir": {TagBindings: prod}, "outside": {ExcludeTags: "env"}} {
		if found := must(s.Admin.Workspaces.List(ctx, org, &options))(t).Items; len(found) != 1 || found[0].Name != want {
			t.Errorf("a search for %s finds %d workspaces", want, len(found))
		}
	}
	if tags := must(s.Admin.Workspaces.ListEffectiveTagBindings(ctx, heir.ID))(t); len(tags) != 1 || tags[0].Value != "prod" || tags[0].Links["inherited-from"] == nil {
		t.Errorf("the effective tags are %+v", tags)
	}
	if found := must(s.Admin.Projects.List(ctx, org, &tfe.ProjectListOptions{TagBindings: prod}))(t).Items; len(found) != 1 || found[0].ID != project.ID {
		t.Errorf("a search finds %d projects", len(found))
	}
}

func TestOutputsCanBeSharedWithinAProject(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	project := must(s.Admin.Projects.Create(ctx, org, tfe.ProjectCreateOptions{Name: "shop"}))(t)
	source := must(s.Admin.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("source"), Project: project, ProjectRemoteState: new(true)}))(t)
	inside := must(s.Admin.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("inside"), Project: project}))(t)
	readFrom := func(w *tfe.Workspace) error {
		return errorOf(s.Workspaces.Get(ctx, &auth.Subject{Token: auth.Token{WorkspaceID: w.ID}}, source.ID, workspace.Outputs))
	}
	check(t, readFrom(inside))
	if err := readFrom(s.Workspace(t, "outside")); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a run in another project gets %v", err)
	}
}

func TestAPolicySetCanLeaveOutAProject(t *testing.T) {
	b, ctx := newOverseen(t), t.Context()
	set := must(b.Admin.PolicySets.Create(ctx, org, tfe.PolicySetCreateOptions{
		Name: new("rules"), Kind: tfe.OPA, Global: new(true), Policies: []*tfe.Policy{b.policy("passes", tfe.EnforcementMandatory, regoPasses)},
	}))(t)
	w := must(b.Workspaces.Get(ctx, auth.System, b.w.ID, workspace.Read))(t)
	before := must(b.Policies.InForce(ctx, w))(t)
	check(t, b.Admin.PolicySets.AddProjectExclusions(ctx, set.ID, tfe.PolicySetAddProjectExclusionsOptions{ProjectExclusions: []*tfe.Project{b.w.Project}}))
	if after := must(b.Policies.InForce(ctx, w))(t); len(before) != 1 || len(after) != 0 {
		t.Errorf("%d sets were in force, and now %d are", len(before), len(after))
	}
}

func TestDeletingByForceStopsAtAnApplyAndAtAnothersLock(t *testing.T) {
	b, ctx := newRunBench(t), t.Context()
	all := b.Admin.Workspaces
	writer := b.Client(t, b.TokenWith(t, b.w.ID, workspace.Write)).Workspaces
	must(writer.Lock(ctx, b.w.ID, tfe.WorkspaceLockOptions{}))(t)
	wantRefusal(t, all.DeleteByID(ctx, b.w.ID), "locked by Team")
	must(writer.Unlock(ctx, b.w.ID))(t)

	id := b.planned(tfe.RunCreateOptions{})
	b.confirm(id)
	wantRefusal(t, all.DeleteByID(ctx, b.w.ID), "locked by Run")
	b.DoPhase(t, id, run.ApplyPhase, run.Outcome{})

	b.planned(tfe.RunCreateOptions{})
	wantRefusal(t, all.SafeDeleteByID(ctx, b.w.ID), "locked")
	check(t, all.DeleteByID(ctx, b.w.ID))
}

func TestAnOrganizationCanKeepDeletingByForceToItsOwners(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	must(s.Admin.Organizations.Update(ctx, org, tfe.OrganizationUpdateOptions{AllowForceDeleteWorkspaces: new(false)}))(t)
	empty, used := s.Workspace(t, "empty").ID, s.Workspace(t, "used").ID
	check(t, s.DB.Exec(ctx, `UPDATE workspaces SET resource_count = 1 WHERE id = $1`, used))
	check(t, s.Client(t, s.TokenWith(t, empty, workspace.Admin)).Workspaces.DeleteByID(ctx, empty))
	admin := s.Client(t, s.TokenWith(t, used, workspace.Admin))
	for client, may := range map[*tfe.Client]bool{admin: false, s.Admin: true} {
		if told := *must(client.Workspaces.ReadByID(ctx, used))(t).Permissions.CanForceDelete; told != may {
			t.Errorf("can-force-delete is %t", told)
		}
	}
	wantRefusal(t, admin.Workspaces.DeleteByID(ctx, used), "allow-force-delete-workspaces")
	check(t, s.Admin.Workspaces.DeleteByID(ctx, used))
}

func TestListsOfAnOrganizationHoldOnlyWhatTheCallerMayRead(t *testing.T) {
	b, ctx := newRunBench(t), t.Context()
	b.create(tfe.RunCreateOptions{})
	other := b.Workspace(t, "other").ID
	for id, tag := range map[string]string{b.w.ID: "hidden", other: "seen"} {
		check(t, b.Admin.Workspaces.AddTags(ctx, id, tfe.WorkspaceAddTagsOptions{Tags: []*tfe.Tag{{Name: tag}}}))
	}
	reader := b.Client(t, b.TokenWith(t, other, workspace.Read))
	if tags := must(reader.OrganizationTags.List(ctx, org, nil))(t).Items; !slices.EqualFunc(tags, []string{"seen"}, func(tag *tfe.OrganizationTag, name string) bool { return tag.Name == name }) {
		t.Errorf("the reader sees %d tags", len(tags))
	}
	if seen, all := must(reader.Runs.ListForOrganization(ctx, org, nil))(t), must(b.Admin.Runs.ListForOrganization(ctx, org, nil))(t); len(seen.Items) != 0 || len(all.Items) != 1 {
		t.Errorf("the reader sees %d of %d runs", len(seen.Items), len(all.Items))
	}
}

func TestWorkspacesInheritADefaultAgentPool(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	api, w := s.Admin, s.Workspace(t, "app")
	pool, _ := newPool(t, s, "inside")
	closed := must(api.AgentPools.Create(ctx, org, tfe.AgentPoolCreateOptions{Name: new("closed"), OrganizationScoped: new(false)}))(t)
	setDefault := func(pool *tfe.AgentPool) error {
		return errorOf(api.Organizations.Update(ctx, org, tfe.OrganizationUpdateOptions{DefaultExecutionMode: new("agent"), DefaultAgentPool: pool}))
	}
	wantRefusal(t, setDefault(nil), "needs an agent pool")
	wantRefusal(t, setDefault(&tfe.AgentPool{ID: "apool-none"}), "has no agent pool")
	wantRefusal(t, setDefault(closed), "does not allow the workspace app")
	check(t, setDefault(pool))
	if got := must(api.Workspaces.ReadByID(ctx, w.ID))(t); got.ExecutionMode != "agent" || got.AgentPool == nil || got.AgentPool.ID != pool.ID {
		t.Errorf("the workspace has the mode %s and the pool %v", got.ExecutionMode, got.AgentPool)
	}
	must(api.Workspaces.UpdateByID(ctx, w.ID, tfe.WorkspaceUpdateOptions{ExecutionMode: new("remote")}))(t)
	wantRefusal(t, api.AgentPools.Delete(ctx, pool.ID), "the default of the organization")
	must(api.Organizations.Update(ctx, org, tfe.OrganizationUpdateOptions{DefaultExecutionMode: new("remote")}))(t)
	check(t, api.AgentPools.Delete(ctx, pool.ID))
}
