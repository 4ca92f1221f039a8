package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

const dependencies = "/app/default/dependencies"

func TestProjectsAndTagsSortWorkspaces(t *testing.T) {
	w := newWorld(t)
	w.Workspace(t, "vault")
	const projects, settings = "/app/default/projects", front + "/-/settings"
	form := "/workspaces/" + w.id
	id := w.admin.form(projects, projects).submit("name", "Web shop").says("Web shop 0 workspaces").find(`project=(prj-\w+)">Web shop`)
	w.admin.form(settings, form+"/project").send("project", "None").is(http.StatusUnprocessableEntity, `no project "None"`)
	w.admin.form(settings, form+"/project").submit("project", "Web shop")
	w.admin.get("/app/default/workspaces?project=" + id).says("Workspaces in Web shop 1").lacks("vault")
	w.admin.form(projects, "/projects/"+id+"/delete").send().is(http.StatusConflict, "still has workspaces")
	old := w.admin.form(projects, "/projects/"+id)
	w.admin.form(projects, "/projects/"+id).submit("name", "Shop").says("Shop 1 workspace")
	old.send("description", "new").is(http.StatusConflict, "has been changed")
	w.admin.form(settings, form+"/project").submit("project", workspace.DefaultProject)
	w.admin.form(projects, "/projects/"+id+"/delete").submit().lacks(id)

	w.admin.form(settings, form+"/tags").submit("key", "env", "value", "prod").says("env prod")
	w.admin.get("/app/default/workspaces?tag=env").says("tagged env 1", "env: prod").lacks("vault")
	w.admin.form(settings, form+"/tags/delete").submit("tag", "env")
	w.admin.get("/app/default/workspaces?tag=env").says("No workspace matches")
}

func TestDependenciesShowOnlyWhatTheViewerMaySee(t *testing.T) {
	w := newWorld(t)
	ctx, reader, page, action := t.Context(), w.member(workspace.Read), front+"/-/triggers", "/workspaces/"+w.id+"/triggers"
	network, vault := w.Workspace(t, "network"), w.Workspace(t, "vault")
	w.admin.form(page, action).send("workspace", "shop").is(http.StatusUnprocessableEntity, "cycle")
	remove := w.admin.form(page, action).submit("workspace", "network").says("now runs after network").find(`action="(/triggers/[^"]+)"`)
	if w.admin.form(page, action+"/settings").submit("auto-apply", "on"); !w.workspace().AutoApplyTriggered {
		t.Error("the setting is not saved")
	}
	w.admin.get("/app/default/workspaces/network/-/triggers").says("These run after it applies shop")

	must(w.Admin.Workspaces.UpdateByID(ctx, vault.ID, tfe.WorkspaceUpdateOptions{GlobalRemoteState: new(true)}))(t)
	w.admin.get(dependencies).lacks("vault")
	id, _ := w.start()
	must(w.Client(t, w.Claim(t, id, run.PlanPhase).Token).StateVersionOutputs.ReadCurrent(ctx, vault.ID))(t)
	w.admin.get(dependencies).says("shop network Runs after it vault Reads its outputs")
	w.admin.get(dependencies + "?around=network").says("shop").lacks("vault")

	reader.get(page).says("A workspace that you may not see").lacks("network")
	reader.get(dependencies).lacks("network", "vault")
	must(w.Workspaces.SetGrant(ctx, auth.System, network.ID, must(w.Accounts.SubjectOf(ctx, must(w.Accounts.UserNamed(ctx, "read"))(t).ID))(t).Teams[0].ID, workspace.Read))(t)
	reader.get(dependencies).says("shop network Runs after it").lacks("vault")

	// What an earlier configuration has read no longer counts.
	w.Upload(t, w.id, "# new")
	w.admin.form(page, remove).submit()
	w.admin.get(dependencies).says("None that you may see")
}

func TestManyWorkspacesThatAreAlikeShareABox(t *testing.T) {
	w := newWorld(t)
	for i := range 30 {
		app := must(w.Workspaces.Create(t.Context(), auth.System, org, workspace.Defaults(fmt.Sprintf("app-%02d", i))))(t)
		must(w.Triggers.Create(t.Context(), auth.System, app.ID, w.id))(t)
	}
	if a := w.admin.get(dependencies).says("30 dependents", "app-00 and 29 more like it", "Page 1 of 2"); strings.Count(a.body, "<rect") != 2 {
		t.Errorf("the picture has %d boxes", strings.Count(a.body, "<rect"))
	}
	w.admin.get(dependencies + "?page=9").leadsTo(dependencies + "?page=2")
	w.admin.get(dependencies+"?page=2").says("app-29 shop Runs after it", "Page 2 of 2")
}
