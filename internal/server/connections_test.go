package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
	"loam/internal/testing/forgetest"
	"loam/internal/testing/servertest"
)

// connectionBench is a server that is connected to a stand-in with one repository. It does no jobs until StartWork.
type connectionBench struct {
	*stateBench
	forge         *forgetest.Forge
	client        *tfe.OAuthClient
	repo, tokenID string
}

func newConnectionBench(t *testing.T, kind forge.Kind) connectionBench {
	t.Parallel()
	b := connectionBench{stateBench: newStateBench(t, servertest.AllowLoopback), forge: forgetest.Start(t, kind)}
	b.forge.HoldDeliveries(true)
	b.client, b.repo = b.Connect(t, b.forge), b.forge.AddRepository("infra", forgetest.Files{"README.md": "Nothing yet."})
	b.tokenID = b.client.OAuthTokens[0].ID
	return b
}

func (b connectionBench) jobs() overseen { return overseen{&runBench{Server: b.Server, t: b.t}} }

func (b connectionBench) wantWebhooks(count int) {
	b.t.Helper()
	if hooks := b.forge.Webhooks(b.repo); len(hooks) != count {
		b.t.Fatalf("the repository has the webhooks %q, and not %d", hooks, count)
	}
}

func (b connectionBench) update(client *tfe.Client, options tfe.WorkspaceUpdateOptions) (*tfe.Workspace, error) {
	return client.Workspaces.UpdateByID(b.t.Context(), b.id, options)
}

func TestConnectionsThroughGoTFE(t *testing.T) {
	b := newConnectionBench(t, forge.GitLab)
	ctx, api := t.Context(), b.Admin
	got := must(api.OAuthClients.ReadWithOptions(ctx, b.client.ID, &tfe.OAuthClientReadOptions{Include: []tfe.OAuthClientIncludeOpt{tfe.OauthClientOauthTokens, tfe.OauthClientProjects}}))(t)
	if got.APIURL != b.forge.APIURL || got.HTTPURL != b.forge.URL || got.ServiceProvider != tfe.ServiceProviderGitlabCE || got.OAuthTokens[0].ServiceProviderUser != forgetest.Bot {
		t.Errorf("the client is %+v", got)
	}
	clients, tokens := must(api.OAuthClients.List(ctx, org, nil))(t), must(api.OAuthTokens.List(ctx, org, nil))(t)
	if clients.TotalCount != 1 || tokens.Items[0].ID != b.tokenID || must(api.OAuthTokens.Read(ctx, b.tokenID))(t).OAuthClient.ID != b.client.ID {
		t.Errorf("the lists are %+v and %+v", clients.Items, tokens.Items)
	}
	wantRefusal(t, errorOf(api.OAuthClients.Update(ctx, got.ID, tfe.OAuthClientUpdateOptions{OAuthToken: new("wrong")})), "denied")
	wantRefusal(t, errorOf(api.OAuthTokens.Update(ctx, b.tokenID, tfe.OAuthTokenUpdateOptions{PrivateSSHKey: new("key")})), "ssh-key")
	b.send(b.Token, "PATCH /api/v2/oauth-clients/"+got.ID, `{"data":{"attributes":{"api-url":"http://127.0.0.1/elsewhere"}}}`, http.StatusUnprocessableEntity, "only the name")
	must(api.OAuthClients.Update(ctx, got.ID, tfe.OAuthClientUpdateOptions{Name: new("ours"), OAuthToken: &b.forge.Token}))(t)
	b.Link(t, b.id, b.client, b.repo)

	check(t, api.OAuthTokens.Delete(ctx, b.tokenID))
	if _, err := api.OAuthClients.Read(ctx, got.ID); !errors.Is(err, tfe.ErrResourceNotFound) || b.row().Linked() {
		t.Errorf("a deleted connection gives %v, and its workspace has %+v", err, b.row().VCS)
	}
	events := strings.Join(b.events(""), "\n")
	for _, want := range []string{"connection.create|loam-bot at", "connection.update|ours, with a new credential", "workspace.link|app: acme/infra", "workspace.unlink|app: acme/infra", "connection.delete|ours"} {
		if !strings.Contains(events, want) || strings.Contains(events, b.forge.Token) {
			t.Errorf("the audit log lacks %q, or has the token:\n%s", want, events)
		}
	}
}

func TestBadConnectionsAreRefused(t *testing.T) {
	b := newConnectionBench(t, forge.GitHub)
	at := fmt.Sprintf(`"service-provider":"github_enterprise","http-url":%q`, b.forge.URL)
	token := fmt.Sprintf(`,"oauth-token-string":%q`, b.forge.Token)
	for attributes, says := range map[string]string{
		`"service-provider":"bitbucket_hosted"` + token: "is not supported",
		`"service-provider":"gitea"` + token:            "must begin with",
		at:                                              "needs an access token",
		at + `,"oauth-token-string":"a\nb"`:             "one word",
		at + token + `,"secret":"s"`:                    "does not support",
		at + token + `,"organization-scoped":false`:     "organization-scoped",
		at + token + `,"private-key":"k"`:               "either",
		at + `,"github-app-id":1,"private-key":"k"`:     "ID of its installation",
		at + `,"github-app-id":1,"github-app-installation-id":2,"private-key":"k"`:                    "not an RSA key",
		at + token + fmt.Sprintf(`,"api-url":%q`, b.forge.URL):                                        "check that URL",
		at + token + fmt.Sprintf(`,"api-url":%q`, strings.Replace(b.forge.APIURL, "//", "//u:p@", 1)): "no user name",
	} {
		said := b.send(b.Token, "POST /api/v2/organizations/default/oauth-clients", `{"data":{"attributes":{`+attributes+`}}}`, http.StatusUnprocessableEntity, says)
		if strings.Contains(said, b.forge.Token) {
			t.Errorf("an answer has the token: %s", said)
		}
	}
	app := fmt.Sprintf(`,"github-app-id":%d,"github-app-installation-id":%d,"private-key":%q`, forgetest.AppID, forgetest.InstallationID, forgetest.AppKey())
	b.send(b.Token, "POST /api/v2/organizations/default/oauth-clients", `{"data":{"attributes":{`+at+app+`}}}`, http.StatusCreated, `"github-app-id":1701`)
}

func TestAForgeMustBeWhereTheServerMayCall(t *testing.T) {
	t.Parallel()
	s, f := start(t), forgetest.Start(t, forge.GitHub)
	for _, address := range []string{f.APIURL, strings.Replace(f.APIURL, "127.0.0.1", "localhost", 1)} {
		wantRefusal(t, errorOf(s.Admin.OAuthClients.Create(t.Context(), org, tfe.OAuthClientCreateOptions{
			ServiceProvider: new(tfe.ServiceProviderGithubEE), HTTPURL: &f.URL, APIURL: &address, OAuthToken: &f.Token,
		})), "--allow-outbound")
	}
	if calls := f.Calls(); len(calls) > 0 {
		t.Errorf("the forge was sent %q", calls)
	}
}

func TestAWorkspacesLinkThroughGoTFE(t *testing.T) {
	b := newConnectionBench(t, forge.GitHub)
	ctx := t.Context()
	if w := must(b.Admin.Workspaces.ReadByID(ctx, b.id))(t); w.VCSRepo != nil || !w.FileTriggersEnabled || !w.SpeculativeEnabled {
		t.Errorf("a new workspace is %+v", w)
	}
	b.forge.Push(b.repo, forgetest.Bot, "release/1", forgetest.Files{"a": "a"})
	w := must(b.Admin.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{
		Name: new("net"), WorkingDirectory: new("net"), TriggerPrefixes: []string{"/modules"}, SpeculativeEnabled: new(false),
		VCSRepo: &tfe.VCSRepoOptions{Identifier: new("ACME/Infra"), OAuthTokenID: &b.tokenID, Branch: new("release/1"), IngressSubmodules: new(false), TagsRegex: new("")},
	}))(t)
	b.id = w.ID
	want := tfe.VCSRepo{Identifier: b.repo, DisplayIdentifier: b.repo, Branch: "release/1", OAuthTokenID: b.tokenID, RepositoryHTTPURL: b.forge.URL + "/" + b.repo, ServiceProvider: "github_enterprise"}
	if *w.VCSRepo != want || w.SpeculativeEnabled || !slices.Equal(w.TriggerPrefixes, []string{"/modules"}) || !b.row().StateOnlyByRuns() {
		t.Errorf("the workspace is %+v with %+v", w, w.VCSRepo)
	}

	// What does not concern the forge works while that is down.
	b.forge.SetDown(true)
	w = must(b.update(b.Admin, tfe.WorkspaceUpdateOptions{TriggerPatterns: []string{"/net/**/*"}, VCSRepo: &tfe.VCSRepoOptions{Identifier: &b.repo}}))(t)
	if *w.VCSRepo != want || len(w.TriggerPrefixes) > 0 || len(w.TriggerPatterns) != 1 {
		t.Errorf("with patterns, the workspace is %+v", w)
	}
	wantRefusal(t, errorOf(b.update(b.Admin, tfe.WorkspaceUpdateOptions{VCSRepo: &tfe.VCSRepoOptions{Branch: new(forgetest.Main)}})), "not answering")
	if w = must(b.Admin.Workspaces.RemoveVCSConnectionByID(ctx, b.id))(t); w.VCSRepo != nil || len(w.TriggerPatterns) != 1 {
		t.Errorf("unlinked, the workspace is %+v", w)
	}
}

func TestBadLinksAreRefusedWithTheWholeRequest(t *testing.T) {
	b := newConnectionBench(t, forge.GitHub)
	repo := func(name, more string) string {
		return fmt.Sprintf(`"vcs-repo":{"oauth-token-id":%q,"identifier":%q%s}`, b.tokenID, name, more)
	}
	for attributes, says := range map[string]string{
		repo("acme/none", ""):                                "does not exist",
		repo("../user", ""):                                  "OWNER/NAME",
		repo("acme/infra/hooks", ""):                         "OWNER/NAME",
		repo(b.repo, `,"branch":"none"`):                     "has no branch",
		repo(b.repo, `,"branch":"../hooks"`):                 "name of a branch",
		repo(b.repo, `,"tags-regex":"v.*"`):                  "tags-regex",
		repo(b.repo, `,"ingress-submodules":true`):           "ingress-submodules",
		repo(b.repo, "") + `,"execution-mode":"local"`:       "needs the execution mode",
		`"vcs-repo":"acme/infra"`:                            "wrong type",
		`"trigger-patterns":["a/["]`:                         "not a path or a pattern",
		`"trigger-prefixes":["../a"]`:                        "within the repository",
		`"trigger-prefixes":["a"],"trigger-patterns":["b*"]`: "not both",
	} {
		b.send(b.Token, "PATCH /api/v2/workspaces/"+b.id, `{"data":{"attributes":{"description":"changed",`+attributes+`}}}`, http.StatusUnprocessableEntity, says)
	}
	if w := b.row(); w.Linked() || w.Description != "" || b.jobs().count(`vcs_repositories`) > 0 {
		t.Errorf("the workspace is %+v", w)
	}
}

func TestWhoMayLinkARepository(t *testing.T) {
	b := newConnectionBench(t, forge.GitHub)
	ctx, own := t.Context(), b.Client(t, b.TokenWith(t, b.id, workspace.Admin))
	link := func(repo string) tfe.WorkspaceUpdateOptions {
		return tfe.WorkspaceUpdateOptions{VCSRepo: &tfe.VCSRepoOptions{Identifier: &repo, OAuthTokenID: &b.tokenID}}
	}
	must(b.Accounts.CreateOrganization(ctx, auth.System, "other", ""))(t)
	secret, calls := b.forge.AddRepository("secret", forgetest.Files{"a": "a"}), len(b.forge.Calls())
	wantRefusal(t, errorOf(b.update(own, link(b.repo))), "may not use connections")
	wantRefusal(t, errorOf(b.Admin.Workspaces.Create(ctx, "other", tfe.WorkspaceCreateOptions{Name: new("w"), VCSRepo: link(b.repo).VCSRepo})), "has no connection")
	if made := b.forge.Calls()[calls:]; len(made) > 0 {
		t.Errorf("refused requests led to %q", made)
	}
	must(b.update(b.jobs().teamWith(auth.Access{ManageWorkspaces: true}), link(b.repo)))(t)
	wantRefusal(t, errorOf(b.update(own, link(secret))), "may not use connections")
	must(b.update(own, tfe.WorkspaceUpdateOptions{VCSRepo: &tfe.VCSRepoOptions{Branch: new(forgetest.Main)}, FileTriggersEnabled: new(false)}))(t)
	must(own.Workspaces.RemoveVCSConnectionByID(ctx, b.id))(t)
}

func TestJobsGiveARepositoryOneWebhookWhileItIsUsed(t *testing.T) {
	b := newConnectionBench(t, forge.GitLab)
	ctx, jobs, other := t.Context(), b.jobs(), b.Workspace(t, "other").ID
	id := b.Link(t, b.id, b.client, b.repo)
	b.Link(t, other, b.client, b.repo)
	b.StartWork(t)
	added := func() bool { return jobs.count(`vcs_repositories WHERE webhook_url <> ''`) == 1 }
	jobs.until("the webhook", added)
	b.wantWebhooks(1)

	b.forge.Push(b.repo, forgetest.Bot, "next", forgetest.Files{"a": "a"})
	d := b.forge.AllDeliveries()[0]
	if hint := must(b.Connections.ReadDelivery(must(b.Connections.Repository(ctx, id))(t), d.Header, d.Body))(t); hint.Branch != "next" || d.URL != b.HTTP.URL+"/webhooks/vcs/"+id {
		t.Errorf("%s was sent %+v", d.URL, hint)
	}

	must(b.Admin.Workspaces.RemoveVCSConnectionByID(ctx, b.id))(t)
	check(t, b.Connections.SettleWebhook(ctx, id))
	b.wantWebhooks(1)
	check(t, b.Admin.Workspaces.DeleteByID(ctx, other))
	jobs.until("the removal", func() bool { return jobs.count(`vcs_repositories`) == 0 })
	b.wantWebhooks(0)

	b.Link(t, b.id, b.client, b.repo)
	jobs.until("the next webhook", added)
	check(t, b.Admin.OAuthClients.Delete(ctx, b.client.ID))
	jobs.until("the credential's end", func() bool { return jobs.count(`vcs_connections`) == 0 })
	b.wantWebhooks(0)
}

func TestAWebhookOutlastsAForgeThatIsDown(t *testing.T) {
	b := newConnectionBench(t, forge.GitHub)
	ctx, id := t.Context(), b.Link(t, b.id, b.client, b.repo)
	settleWhileDown := func() error {
		b.forge.SetDown(true)
		defer b.forge.SetDown(false)
		return b.Connections.SettleWebhook(ctx, id)
	}
	wantRefusal(t, settleWhileDown(), "not answering")
	check(t, b.Connections.SettleWebhook(ctx, id))
	if r := must(b.Connections.Repository(ctx, id))(t); r.WebhookTrouble != "" {
		t.Errorf("the trouble stays: %s", r.WebhookTrouble)
	}

	// It is linked again before a removal that has begun could end.
	must(b.Admin.Workspaces.RemoveVCSConnectionByID(ctx, b.id))(t)
	wantRefusal(t, settleWhileDown(), "not answering")
	b.Link(t, b.id, b.client, b.repo)
	check(t, b.Connections.SettleWebhook(ctx, id))
	b.wantWebhooks(1)

	check(t, b.Admin.OAuthClients.Delete(ctx, b.client.ID))
	wantRefusal(t, settleWhileDown(), "not answering")
	check(t, b.DB.Exec(ctx, `UPDATE vcs_repositories SET unused_since = $1`, store.Now().Add(-25*time.Hour)))
	check(t, settleWhileDown())
	if b.jobs().count(`vcs_connections`) > 0 {
		t.Error("the credential is kept for a forge that has been down for a day")
	}
}

// A backup has no jobs, so the webhook also shows that lost ones are made up for.
func TestAConnectionWorksAfterARestoreAndANewKey(t *testing.T) {
	b := newConnectionBench(t, forge.GitHub)
	b.Link(t, b.id, b.client, b.repo)
	source := servertest.Database(t)
	check(t, restoreInto(t, source, servertest.Key, backUp(t, b.Server)))
	check(t, store.RotateKey(t.Context(), source, servertest.Key, otherKey))
	check(t, store.RotateKey(t.Context(), source, otherKey, servertest.Key))
	servertest.StartOn(t, source, servertest.AllowLoopback).StartWork(t)
	b.jobs().until("the webhook", func() bool { return len(b.forge.Webhooks(b.repo)) == 1 })
}
