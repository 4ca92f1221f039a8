package server_test

import (
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// The plan of a runBench is {"secret": 1}.
const (
	regoPasses = `deny := []`
	regoFails  = `deny contains sprintf("secret is %d", [input.plan.secret]) if input.plan.secret > 0`
)

func (b overseen) policy(name string, level tfe.EnforcementLevel, rules string) *tfe.Policy {
	b.t.Helper()
	p := must(b.Admin.Policies.Create(b.t.Context(), org,
		tfe.PolicyCreateOptions{Name: &name, Kind: tfe.OPA, Query: new("data.main.deny"), EnforcementLevel: &level}))(b.t)
	if rules != "" {
		check(b.t, b.Admin.Policies.Upload(b.t.Context(), p.ID, []byte("package main\n"+rules)))
	}
	return p
}

func (b overseen) enforce(name string, overridable bool, policies ...*tfe.Policy) *tfe.PolicySet {
	b.t.Helper()
	return must(b.Admin.PolicySets.Create(b.t.Context(), org,
		tfe.PolicySetCreateOptions{Name: &name, Kind: tfe.OPA, Global: new(true), Overridable: &overridable, Policies: policies}))(b.t)
}

func (b overseen) outcomes(runID string) []*tfe.PolicySetOutcome {
	b.t.Helper()
	return must(b.Admin.PolicySetOutcomes.List(b.t.Context(), b.stage(runID, tfe.PostPlan).PolicyEvaluations[0].ID, nil))(b.t).Items
}

func TestPoliciesAreKeptAndCheckedWhenUploaded(t *testing.T) {
	b := newOverseen(t)
	ctx, policies := t.Context(), b.Admin.Policies
	p := b.policy("tags", tfe.EnforcementAdvisory, "")
	check(t, policies.Upload(ctx, p.ID, []byte("\ufeffpackage main\r\ndeny := []")))
	wantRefusal(t, policies.Upload(ctx, p.ID, []byte("package main\n\ndeny := nothing(1)")), "tags.rego:3")
	wantRefusal(t, policies.Upload(ctx, p.ID, []byte("package main\xff")), "UTF-8")
	wantRefusal(t, errorOf(policies.Update(ctx, p.ID, tfe.PolicyUpdateOptions{Query: new("data.other.deny")})), "names no rule")
	wantRefusal(t, errorOf(policies.Update(ctx, p.ID, tfe.PolicyUpdateOptions{EnforcementLevel: new(tfe.EnforcementSoft)})), "soft-mandatory")
	wantRefusal(t, errorOf(policies.Create(ctx, org, tfe.PolicyCreateOptions{Name: new("s"), Kind: tfe.Sentinel, EnforcementLevel: new(tfe.EnforcementHard)})), "Sentinel")
	wantRefusal(t, errorOf(b.Admin.PolicySets.Create(ctx, org, tfe.PolicySetCreateOptions{Name: new("s"), Kind: tfe.Sentinel})), "Sentinel")
	wantRefusal(t, errorOf(b.Admin.PolicySets.Create(ctx, org, tfe.PolicySetCreateOptions{Name: new("s"), Policies: []*tfe.Policy{{ID: "pol-none"}}})), "pol-none")
	if got := string(must(policies.Download(ctx, p.ID))(t)); got != "package main\r\ndeny := []" {
		t.Errorf("got %q", got)
	}
	must(policies.Update(ctx, p.ID, tfe.PolicyUpdateOptions{EnforcementLevel: new(tfe.EnforcementMandatory)}))(t)
	if got := must(policies.List(ctx, org, &tfe.PolicyListOptions{Search: "AG"}))(t).Items; len(got) != 1 || got[0].EnforcementLevel != tfe.EnforcementMandatory {
		t.Errorf("got %+v", got)
	}
	set := b.enforce("all", false, p)
	wantRefusal(t, b.teamWith(auth.Access{ManageWorkspaces: true}).PolicySets.Delete(ctx, set.ID), "manage policies")
	check(t, b.teamWith(auth.Access{ManagePolicies: true}).Policies.Delete(ctx, p.ID))
	if got := must(b.Admin.PolicySets.List(ctx, org, nil))(t).Items; set.PolicyCount != 1 || len(got) != 1 || got[0].PolicyCount != 0 {
		t.Errorf("got %+v, then %+v", set, got)
	}
}

func TestASetIsInForceWhereItSays(t *testing.T) {
	b := newOverseen(t)
	ctx, sets, here := t.Context(), b.Admin.PolicySets, []*tfe.Workspace{b.w}
	id := b.enforce("all", false, b.policy("p", tfe.EnforcementMandatory, regoFails)).ID
	after := func(err error, want bool) {
		t.Helper()
		check(t, err)
		if got := b.stage(b.create(tfe.RunCreateOptions{PlanOnly: new(true)}), tfe.PostPlan) != nil; got != want {
			t.Errorf("in force: %t", got)
		}
	}
	after(nil, true)
	after(sets.AddWorkspaceExclusions(ctx, id, tfe.PolicySetAddWorkspaceExclusionsOptions{WorkspaceExclusions: here}), false)
	after(sets.RemoveWorkspaceExclusions(ctx, id, tfe.PolicySetRemoveWorkspaceExclusionsOptions{WorkspaceExclusions: here}), true)
	after(errorOf(sets.Update(ctx, id, tfe.PolicySetUpdateOptions{Global: new(false)})), false)
	after(sets.AddWorkspaces(ctx, id, tfe.PolicySetAddWorkspacesOptions{Workspaces: here}), true)
	after(sets.RemoveWorkspaces(ctx, id, tfe.PolicySetRemoveWorkspacesOptions{Workspaces: here}), false)
	after(sets.AddProjects(ctx, id, tfe.PolicySetAddProjectsOptions{Projects: []*tfe.Project{b.w.Project}}), true)
	after(sets.Delete(ctx, id), false)
}

func TestOnlyMandatoryPoliciesStopARun(t *testing.T) {
	b := newOverseen(t)
	b.enforce("advice", false, b.policy("fails", tfe.EnforcementAdvisory, regoFails), b.policy("passes", tfe.EnforcementMandatory, regoPasses))
	id := b.planned(tfe.RunCreateOptions{})
	b.past(id, tfe.RunPlanned)
	if e := b.stage(id, tfe.PostPlan).PolicyEvaluations[0]; e.Status != tfe.PolicyEvaluationPassed || *e.ResultCount != (tfe.PolicyResultCount{Passed: 1, AdvisoryFailed: 1}) {
		t.Errorf("got %+v with %+v", e, e.ResultCount)
	}
	check(t, b.Admin.Runs.Discard(t.Context(), id, tfe.RunDiscardOptions{}))

	b.enforce("rules", false, b.policy("sees", tfe.EnforcementMandatory,
		`deny := [concat(" ", [input.run.workspace.name, input.run.project.name, input.run.created_by, input.run.message])] if not input.run.speculative`))
	id = b.planned(tfe.RunCreateOptions{AutoApply: new(true), Message: new("<b>")})
	b.past(id, tfe.RunErrored)
	b.wantHolder("")
	if got := b.outcomes(id); got[0].Outcomes[0].Description != "secret is 1" || got[1].Outcomes[0].Description != "app Default Project admin <b>" {
		t.Errorf("got %+v and %+v", got[0], got[1])
	}
	wantRefusal(t, errorOf(b.Admin.TaskStages.Override(t.Context(), b.stage(id, tfe.PostPlan).ID, tfe.TaskStageOverrideOptions{})), "does not wait for an override")
}

func TestPoliciesSeeTheTagsThatAWorkspaceInherits(t *testing.T) {
	b, ctx := newOverseen(t), t.Context()
	must(b.Admin.Projects.Update(ctx, b.w.Project.ID, tfe.ProjectUpdateOptions{TagBindings: []*tfe.TagBinding{{Key: "env", Value: "prod"}, {Key: "team", Value: "all"}}}))(t)
	must(b.Admin.Workspaces.AddTagBindings(ctx, b.w.ID, tfe.WorkspaceAddTagBindingsOptions{TagBindings: []*tfe.TagBinding{{Key: "team", Value: "web"}}}))(t)
	b.enforce("rules", false, b.policy("sees", tfe.EnforcementMandatory,
		`deny := [concat(" ", array.concat(input.run.workspace.tags, [tag.value | some tag in input.run.workspace.tag_bindings]))]`))
	id := b.planned(tfe.RunCreateOptions{})
	b.past(id, tfe.RunErrored)
	if got := b.outcomes(id)[0].Outcomes[0].Description; got != "env team prod web" {
		t.Errorf("the policy sees %q", got)
	}
}

func TestPoliciesFailClosed(t *testing.T) {
	b := newOverseen(t)
	id := b.create(tfe.RunCreateOptions{AutoApply: new(true)})
	b.enforce("later-than-the-run", false, b.policy("empty", tfe.EnforcementMandatory, ""))
	b.DoPhase(t, id, run.PlanPhase, planWithChanges)
	b.past(id, tfe.RunErrored)
	if got := b.outcomes(id)[0].Outcomes[0]; got.Status != "errored" || !strings.Contains(got.Description, "not been uploaded") {
		t.Errorf("got %+v", got)
	}

	id = b.create(tfe.RunCreateOptions{AutoApply: new(true)})
	b.DoPhase(t, id, run.PlanPhase, run.Outcome{Summary: planWithChanges.Summary})
	b.past(id, tfe.RunErrored)
	if got := b.outcomes(id)[0].Error; !strings.Contains(got, "no plan in JSON") {
		t.Errorf("got %q", got)
	}
}

func TestOverrideIsARightAndIsAudited(t *testing.T) {
	b := newOverseen(t)
	b.enforce("rules", true, b.policy("fails", tfe.EnforcementMandatory, regoFails))
	b.past(b.planned(tfe.RunCreateOptions{PlanOnly: new(true)}), tfe.RunPolicySoftFailed)

	id := b.planned(tfe.RunCreateOptions{})
	b.past(id, tfe.RunPostPlanAwaitingDecision)
	stage, because := b.stage(id, tfe.PostPlan), tfe.TaskStageOverrideOptions{Comment: new("agreed")}
	owner := b.Client(t, b.TokenWith(t, b.w.ID, workspace.Admin))
	if seen := must(owner.TaskStages.Read(t.Context(), stage.ID, nil))(t); !*seen.Actions.IsOverridable || *seen.Permissions.CanOverride || !*stage.Permissions.CanOverride {
		t.Errorf("got %+v", seen)
	}
	wantRefusal(t, owner.Runs.Apply(t.Context(), id, tfe.RunApplyOptions{}), "cannot confirm")
	wantRefusal(t, errorOf(owner.TaskStages.Override(t.Context(), stage.ID, because)), "may not override")

	stage = must(b.teamWith(auth.Access{ReadWorkspaces: true, OverridePolicies: true}).TaskStages.Override(t.Context(), stage.ID, because))(t)
	b.want(id, tfe.RunPlanned)
	if stage.Status != tfe.TaskStagePassed || b.stage(id, tfe.PostPlan).PolicyEvaluations[0].Status != tfe.PolicyEvaluationOverridden {
		t.Errorf("got %+v", stage)
	}
	if b.count(`audit_events WHERE action = 'policy.override' AND target_id = $1 AND detail = 'app: agreed'`, id) != 1 {
		t.Error("the override is not in the audit log")
	}
}
