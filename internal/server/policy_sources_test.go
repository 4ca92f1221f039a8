package server_test

import (
	"fmt"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
	"loam/internal/testing/forgetest"
)

const twoPolicies = `
policy "size" {
  query             = "data.rules.size.deny"
  enforcement_level = "mandatory"
}
policy "hint" { query = "data.rules.size.hint" }
`

// policyFiles have a rule that needs another file. The plan of a runBench fails them.
func policyFiles() forgetest.Files {
	return forgetest.Files{
		"rules/policies.hcl":   twoPolicies,
		"rules/size.rego":      "package rules.size\nimport data.lib\nhint := []\ndeny contains \"too large\" if input.plan.secret > lib.limit",
		"rules/lib/limit.rego": "package lib\nlimit := 0",
		"rules/size_test.rego": "not read",
		"rules-old/other.rego": "not read",
	}
}

// followed is a global set that takes its policies from a repository.
type followed struct {
	overseen
	forge       *forgetest.Forge
	repo, token string
	set         *tfe.PolicySet
}

func newFollowed(t *testing.T) followed {
	b := followed{overseen: newOverseen(t), forge: forgetest.Start(t, forge.GitHub)}
	b.repo, b.token = b.forge.AddRepository("policies", policyFiles()), b.Connect(t, b.forge).OAuthTokens[0].ID
	b.set = must(b.Admin.PolicySets.Create(t.Context(), org, b.options("git")))(t)
	return b
}

func (b followed) options(name string) tfe.PolicySetCreateOptions {
	return tfe.PolicySetCreateOptions{
		Name: &name, Kind: tfe.OPA, Global: new(true), PoliciesPath: new("/rules/"), VCSRepo: &tfe.VCSRepoOptions{Identifier: &b.repo, OAuthTokenID: &b.token},
	}
}

// sync does what a worker would after a push.
func (b followed) sync() error {
	ctx := b.t.Context()
	repository := must(b.Connections.Repositories(ctx))(b.t)[0]
	return b.PolicySources.Sync(ctx, must(b.Connections.Client(ctx, repository))(b.t), repository)
}

// wantVerdict plans a run, and wants its policies to say each of the texts.
func (b followed) wantVerdict(status tfe.RunStatus, texts ...string) {
	b.t.Helper()
	id := b.planned(tfe.RunCreateOptions{})
	b.past(id, status)
	var said string
	for _, o := range must(b.Gates.Stages(b.t.Context(), auth.System, id))(b.t)[0].Policies.Sets[0].Outcomes {
		said += fmt.Sprintln(o.Name, o.Level, o.Status, o.Reasons)
	}
	for _, text := range texts {
		if !strings.Contains(said, text) {
			b.t.Errorf("the policies do not say %q:\n%s", text, said)
		}
	}
	if status != tfe.RunErrored {
		check(b.t, b.Admin.Runs.Discard(b.t.Context(), id, tfe.RunDiscardOptions{}))
	}
}

func TestASetFromARepositoryIsNeverSilentlyUnenforced(t *testing.T) {
	b := newFollowed(t)
	push := func(files forgetest.Files) {
		b.forge.Push(b.repo, forgetest.Bot, forgetest.Main, files)
		check(t, b.sync())
	}
	b.wantVerdict(tfe.RunErrored, "policies.hcl mandatory errored", "has not been read yet")
	check(t, b.sync())
	b.wantVerdict(tfe.RunErrored, "size mandatory failed [too large]", "hint advisory passed")

	b.forge.SetDown(true)
	if b.sync() == nil {
		t.Error("a forge that is down is no reason to try again")
	}
	b.wantVerdict(tfe.RunErrored, "size mandatory failed", "repository advisory errored", "there may be newer ones")
	b.forge.SetDown(false)
	push(forgetest.Files{"rules/lib/limit.rego": "package lib\nlimit := 1"})
	b.wantVerdict(tfe.RunPlanned, "size mandatory passed")

	push(forgetest.Files{"rules/lib/limit.rego": "package lib\nlimit := ("})
	b.wantVerdict(tfe.RunErrored, "size mandatory errored", "lib/limit.rego:2")
	if got := must(b.Policies.GetSet(t.Context(), auth.System, b.set.ID))(t).Source.Contents.V.Errors; len(got) != 2 {
		t.Errorf("the set shows the errors %q", got)
	}
	push(forgetest.Files{"rules/lib/limit.rego": ""})
	b.wantVerdict(tfe.RunErrored, "size mandatory errored", "reads data.lib.limit")
	for config, want := range map[string]string{
		strings.Replace(twoPolicies, "enforcement_level", "enforcement", 1): "policies.hcl:4",
		strings.Replace(twoPolicies, "mandatory", "hard-mandatory", 1):      `"hard-mandatory" is not supported`,
		twoPolicies + twoPolicies: "two policies named",
	} {
		push(forgetest.Files{"rules/policies.hcl": config})
		b.wantVerdict(tfe.RunErrored, "policies.hcl mandatory errored", want)
	}
	push(forgetest.Files{"rules/policies.hcl": ""})
	b.wantVerdict(tfe.RunErrored, "policies.hcl mandatory errored", "must have either policies.hcl")
	push(forgetest.Files{"rules/lib/limit.rego": "package lib\nlimit := 0", "rules/policies.json": `{"policy": {"json": {"query": "data.rules.size.deny"}}}`})
	b.wantVerdict(tfe.RunPlanned, "json advisory failed")
	push(forgetest.Files{"rules/sentinel.hcl": "#"})
	b.wantVerdict(tfe.RunErrored, "Sentinel is not supported")
}

func TestASetHasEitherARepositoryOrPoliciesOfItsOwn(t *testing.T) {
	b := newFollowed(t)
	ctx, sets, own := t.Context(), b.Admin.PolicySets, []*tfe.Policy{b.policy("own", tfe.EnforcementAdvisory, "")}
	check(t, b.sync())
	set := must(sets.Update(ctx, b.set.ID, tfe.PolicySetUpdateOptions{Description: new("kept")}))(t)
	if set.VCSRepo.Identifier != b.repo || set.VCSRepo.OAuthTokenID != b.token || set.PoliciesPath != "rules" || set.PolicyCount != 2 {
		t.Errorf("got %+v", set)
	}
	wantRefusal(t, sets.AddPolicies(ctx, set.ID, tfe.PolicySetAddPoliciesOptions{Policies: own}), "not from both")
	for want, change := range map[string]func(*tfe.PolicySetCreateOptions){
		"not from both":         func(o *tfe.PolicySetCreateOptions) { o.Policies = own },
		"Sentinel":              func(o *tfe.PolicySetCreateOptions) { o.Kind = tfe.Sentinel },
		"within the repository": func(o *tfe.PolicySetCreateOptions) { o.PoliciesPath = new("../x") },
		"needs a repository":    func(o *tfe.PolicySetCreateOptions) { o.VCSRepo = nil },
		"has no branch":         func(o *tfe.PolicySetCreateOptions) { o.VCSRepo.Branch = new("none") },
	} {
		options := b.options("refused")
		change(&options)
		wantRefusal(t, errorOf(sets.Create(ctx, org, options)), want)
	}
	wantRefusal(t, errorOf(b.teamWith(auth.Access{ManagePolicies: true}).PolicySets.Create(ctx, org, b.options("refused"))), "may not use connections")

	// Until the new folder has been read, the former policies hold.
	must(sets.Update(ctx, set.ID, tfe.PolicySetUpdateOptions{PoliciesPath: new("rules-old")}))(t)
	b.wantVerdict(tfe.RunErrored, "size mandatory failed", "has been changed")
	check(t, b.sync())
	b.wantVerdict(tfe.RunErrored, "must have either policies.hcl")

	wantRefusal(t, b.Admin.OAuthTokens.Delete(ctx, b.token), "still in use")
	b.until("the webhook", func() bool { return len(b.forge.Webhooks(b.repo)) == 1 })
	check(t, sets.Delete(ctx, set.ID))
	b.until("the webhook's removal", func() bool { return len(b.forge.Webhooks(b.repo)) == 0 })
}
