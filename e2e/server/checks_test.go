package server

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
)

// allowWebhooks lets a server reach the services that tests start.
const allowWebhooks = "--allow-outbound=127.0.0.1/32"

const noPublicObjects = `package objects

deny contains sprintf("%s is public in %s", [change.address, input.run.workspace.name]) if {
	some change in input.plan.resource_changes
	change.change.after.value == "public"
}`

func (s *server) enforce(w *tfe.Workspace, source string) *tfe.PolicySet {
	t := s.t
	t.Helper()
	p := must(s.api.Policies.Create(t.Context(), org, tfe.PolicyCreateOptions{
		Name: new("private-" + w.Name), Kind: tfe.OPA, Query: new("data.objects.deny"), EnforcementLevel: new(tfe.EnforcementMandatory),
	}))(t)
	check(t, s.api.Policies.Upload(t.Context(), p.ID, []byte(source)))
	return must(s.api.PolicySets.Create(t.Context(), org, tfe.PolicySetCreateOptions{
		Name: &w.Name, Kind: tfe.OPA, Policies: []*tfe.Policy{p}, Workspaces: []*tfe.Workspace{w},
	}))(t)
}

// scan gives a workspace a run task that fails a plan whose JSON has a word, at one stage, and passes at the others.
func (s *server) scan(w *tfe.Workspace, word string, failsAt tfe.Stage) {
	t := s.t
	t.Helper()
	scanner := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var q tfe.RunTaskRequest
		err := json.NewDecoder(r.Body).Decode(&q)
		result := tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskPassed, Message: "nothing at " + q.Stage}
		if q.Stage == string(failsAt) && strings.Contains(s.planFor(q), word) {
			result = tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskFailed, Message: "found " + word, URL: "https://scanner.example/7"}
		}
		if err == nil {
			err = s.api.RunTasksIntegration.Callback(t.Context(), q.TaskResultCallbackURL, q.AccessToken, result)
		}
		if err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(scanner.Close)
	task := must(s.api.RunTasks.Create(t.Context(), org, tfe.RunTaskCreateOptions{Name: "scan-" + w.Name, URL: scanner.URL, Category: "task"}))(t)
	must(s.api.WorkspaceRunTasks.Create(t.Context(), w.ID, tfe.WorkspaceRunTaskCreateOptions{
		RunTask: task, EnforcementLevel: tfe.Mandatory, Stages: &[]tfe.Stage{tfe.PrePlan, failsAt},
	}))(t)
}

// planFor is empty if the task cannot read the plan.
func (s *server) planFor(q tfe.RunTaskRequest) string {
	request, err := http.NewRequest(http.MethodGet, q.PlanJSONAPIURL, nil)
	if err != nil {
		return ""
	}
	request.Header.Set("Authorization", "Bearer "+q.AccessToken)
	response, err := s.http.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	plan, _ := io.ReadAll(response.Body)
	return string(plan)
}

func TestLoamIsStoppedByPoliciesAndTasks(t *testing.T) {
	s := startRunner(t, allowWebhooks)
	stoppedByPolicy(t, s, "loam")
	stoppedByTask(t, s, "loam", tfe.PostPlan)
}

func stoppedByPolicy(t *testing.T, s *server, engine string) {
	name := engine + "-policy"
	set := s.enforce(s.workspace(name, "remote"), noPublicObjects)
	f := s.initialized(t, engine, cloudBlock, name, object(name, `value = "public"`))
	reason := "sim_object." + name + " is public in " + name
	f.run("apply", "-auto-approve").exits(1, "private-"+name, reason)

	must(s.api.PolicySets.Update(t.Context(), set.ID, tfe.PolicySetUpdateOptions{Overridable: new(true)}))(t)
	f.run("plan").exits(1, reason)
	apply := f.start("apply")
	apply.await(`(?s)override.*Enter a value`)
	if s.has("objects/" + name + "-1.json") {
		t.Error("the object was made without an override")
	}
	apply.answer("override")
	apply.await(`(?s)Enter a value.*Enter a value`)
	apply.answer("yes")
	apply.exits(0, reason, "Apply complete! Resources: 1 added")
}

func stoppedByTask(t *testing.T, s *server, engine string, at tfe.Stage) {
	name := engine + "-" + string(at)
	s.scan(s.workspace(name, "remote"), "forbidden", at)
	f := s.initialized(t, engine, cloudBlock, name, object(name, `value = "forbidden"`))
	f.run("apply", "-auto-approve").exits(1, "scan-"+name, "nothing at pre_plan", "found forbidden", "https://scanner.example/7")
	if s.has("objects/" + name + "-1.json") {
		t.Error("the object was made")
	}
	f.write("main.tf", object(name))
	f.run("apply", "-auto-approve").exits(0, "nothing at "+string(at), "Apply complete! Resources: 1 added")
}
