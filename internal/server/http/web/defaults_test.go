package web_test

import (
	"net/http"
	"testing"

	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

func TestWorkspacesFollowTheDefaultsOnThePageOfProjects(t *testing.T) {
	w := newWorld(t)
	const projects, defaults = "/app/default/projects", "/app/default/defaults"
	heir := must(w.Workspaces.Create(t.Context(), auth.System, org, workspace.Defaults("heir")))(t)
	project, settings, save := "/projects/"+heir.ProjectID, heir.Path()+"/-/settings", "/workspaces/"+heir.ID+"/settings"
	want := func(mode string, inherited bool) {
		t.Helper()
		if got := must(w.Workspaces.Get(t.Context(), auth.System, heir.ID, workspace.Read))(t); got.ExecutionMode != mode || got.InheritsExecution != inherited {
			t.Fatalf("the mode is %s, inherited: %t", got.ExecutionMode, got.InheritsExecution)
		}
	}

	stale := w.admin.form(projects, defaults)
	w.admin.form(projects, defaults).submit("execution-mode", "local")
	stale.send().is(http.StatusConflict)
	want("local", true)
	w.admin.form(settings, save).submit("description", "It still inherits.")
	w.admin.form(projects, project+"/execution").submit("execution-mode", "remote")
	want("remote", true)

	w.admin.form(settings, save).submit("execution-mode", "remote")
	w.admin.form(projects, project+"/execution").submit("execution-mode", "inherit")
	want("remote", false)
	w.admin.form(settings, save).submit("execution-mode", "inherit")
	want("local", true)

	w.admin.form(projects, project+"/tags").submit("key", "tier", "value", "gold").says("tier gold")
	w.admin.get("/app/default/workspaces?tag=tier").says("heir")
	w.admin.form(projects, project+"/tags/delete").submit("tag", "tier").lacks("gold")
}
