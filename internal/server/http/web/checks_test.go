package web_test

import (
	"net/http"
	"path"
	"slices"
	"testing"

	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/checks/task"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/run/notify"
)

const (
	denyAll = "package main\n\ndeny contains \"no\" if true\n"
	// secretHook is refused when it is called, since it is on this machine. The page may show its host.
	secretHook = "https://localhost/" + planted
)

func TestAPolicyIsWrittenAndPutInForce(t *testing.T) {
	w := newWorld(t)
	const policies, sets = "/app/default/policies", "/app/default/policies/sets"
	w.admin.form(policies, policies).send("name", "strict", "source", "package main\ndeny {{").is(http.StatusUnprocessableEntity, "deny {{")
	page := w.admin.form(policies, policies).send("name", "strict", "source", denyAll).next()
	action := "/policies/" + path.Base(page)
	old := w.admin.form(page, action)
	w.admin.form(page, action).submit("query", "data.other.deny", "source", "package other\ndeny contains 1 if true").says("is saved", "package other")
	old.send("level", "advisory").is(http.StatusConflict, "The policy has been changed")

	set := w.admin.form(sets, sets).send("name", "rules").next()
	lists := "/policy-sets/" + path.Base(set)
	w.admin.form(set, lists+"/policies/add").send("name", "none").is(http.StatusUnprocessableEntity, "none of the policies")
	w.admin.form(set, lists+"/policies/add").submit("name", "strict")
	w.admin.form(set, lists+"/workspaces/add").submit("name", "shop").says("Policies strict", "these workspaces shop")
	w.admin.form(set, lists).submit("overridable", "on")
	w.admin.get(sets).says("rules Overridable 1 workspace 1")
	id, _ := w.start()
	if stages := must(w.Gates.Stages(t.Context(), auth.System, id))(t); len(stages) != 1 {
		t.Errorf("a new run has %d stages", len(stages))
	}

	// One who manages policies need not be allowed to see the workspaces.
	manager, user := asNewUser(t, w.Server, "manager")
	team := must(w.Accounts.CreateTeam(t.Context(), auth.System, org, "police", auth.Access{ManagePolicies: true}))(t)
	check(t, w.Accounts.AddMembers(t.Context(), auth.System, team.ID, user.Username))
	manager.get(set).says(w.id).lacks("shop")
	manager.form(set, lists+"/workspaces/remove").submit("member", w.id).lacks(w.id, "shop")

	w.admin.form(set, lists+"/delete").submit().says("rules is deleted", "There is none yet")
	w.admin.form(page, action+"/delete").submit().says("strict is deleted", "There is none yet")
}

func TestARunTaskKeepsItsSecretsThroughItsForms(t *testing.T) {
	w := newWorld(t)
	const tasks = "/app/default/tasks"
	w.admin.form(tasks, tasks).send("name", "not a name", "url", secretHook, "signing-key", planted).is(http.StatusUnprocessableEntity).lacks(planted)
	w.admin.form(tasks, tasks).submit("name", "scan", "url", secretHook, "signing-key", planted).says("is created", "scan").lacks(planted)
	stored := func() *task.Task { return must(w.Tasks.List(t.Context(), auth.System, org, store.Page{}))(t).Items[0] }
	action := "/tasks/" + stored().ID
	old := w.admin.form(tasks, action)
	w.admin.form(tasks, action).submit("description", "looks").says("looks")
	if got := stored().Webhook; got.URL != secretHook || got.Key != planted {
		t.Errorf("the webhook became %+v", got)
	}
	old.send("url", secretHook+"2").is(http.StatusConflict, "has been changed").lacks(planted)
	if w.admin.form(tasks, action).submit("no-key", "on"); stored().Webhook.Key != "" {
		t.Error("the key is still there")
	}

	page, attach := front+"/-/tasks", "/workspaces/"+w.id+"/tasks"
	use := w.admin.form(page, attach).submit("pre_plan", "on").says("scan mandatory, before the plan, after the plan").find(`action="(` + attach + `/wstask-\w+)"`)
	w.admin.form(page, use).submit("post_plan", "off", "level", "advisory")
	if due := must(w.Tasks.InForce(t.Context(), w.workspace()))(t); len(due) != 1 || due[run.PrePlan][0].Level != policy.Advisory {
		t.Errorf("in force: %+v", due)
	}
	w.admin.form(page, use+"/delete").submit().says("No task is asked")
	w.admin.form(tasks, action+"/delete").submit().says("There is none yet")
}

func TestANotificationIsSetUpAndTested(t *testing.T) {
	w := newWorld(t)
	page := front + "/-/notifications"
	w.admin.form(page, "/workspaces/"+w.id+"/notifications").submit("name", "chat", "url", secretHook, "format", "slack").says("chat localhost · 3 events").lacks(planted)
	stored := func() *notify.Configuration { return must(w.Notifications.List(t.Context(), auth.System, w.id))(t)[0] }
	action := "/notifications/" + stored().ID
	opened, old := w.admin.form(page, action), w.admin.form(page, action)
	w.admin.form(page, action+"/test").send().is(http.StatusBadRequest, "The test notification failed", "The last delivery failed").lacks(planted)
	opened.submit("run:errored", "off", "assessment:drifted", "off")
	if got := stored(); got.Webhook.URL != secretHook || got.Format != notify.Slack || !slices.Equal(got.Triggers.V, []notify.Trigger{notify.RunNeedsAttention}) {
		t.Errorf("got %+v", got.Settings)
	}
	old.send("name", "other").is(http.StatusConflict, "has been changed")
	w.admin.form(page, action+"/delete").submit().says("There is none yet")
}
