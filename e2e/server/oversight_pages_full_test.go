//go:build full

package server

import (
	"fmt"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
)

func TestAnOwnerSetsUpOversightInABrowser(t *testing.T) {
	s := startRunner(t)
	shop := s.workspace("shop", "remote")
	s.linkWorkspaces()
	b := s.browser()
	b.open("/")
	b.signInFirst()
	b.sortWorkspaces()
	b.wireTheShop()

	b.open(shopPage + "/-/settings")
	b.retype("required-approvals", "2")
	b.press("Save review settings")
	b.inspect("review-settings")
	bob := must(tfe.NewClient(&tfe.Config{Address: s.url, Token: s.approver(shop, "bob"), HTTPClient: s.http}))(t)
	id := s.as(bob).startRun(shop, map[string]string{"main.tf": `resource "terraform_data" "a" {}`}, tfe.RunCreateOptions{Message: new(markup)})
	s.awaitRun(id, tfe.RunPlanned)
	b.press("Waiting")
	b.inspect("waiting")
	b.press("data-stray")
	b.fill("[name=comment]", markup)
	b.press("Approve")
	b.says("Approved by admin", "It needs 1 more approval")
	b.inspect("approved-once")

	b.setUpChecks()
}

// as is the server for another client of the API.
func (s *server) as(client *tfe.Client) *server {
	other := *s
	other.api = client
	return &other
}

func (s *server) linkWorkspaces() {
	network, cluster, dns := s.workspace("network", "remote"), s.workspace("cluster", "remote"), s.workspace("dns", "remote")
	link := func(w *tfe.Workspace, sources ...*tfe.Workspace) {
		for _, source := range sources {
			must(s.api.RunTriggers.Create(s.t.Context(), w.ID, tfe.RunTriggerCreateOptions{Sourceable: source}))(s.t)
		}
	}
	link(cluster, network)
	for i := range 30 {
		link(s.workspace(fmt.Sprintf("app-%02d", i), "remote"), [][]*tfe.Workspace{{cluster}, {cluster, dns}, {network}}[i%3]...)
	}
}

func (b *browser) sortWorkspaces() {
	b.open("/app/default/workspaces")
	b.press("Projects")
	b.fill("main > section > form [name=name]", "Web shop")
	b.fill("main > section > form [name=description]", markup)
	b.press("Create project")
	b.unfold("Edit")
	b.inspect("projects")
	b.open(shopPage + "/-/settings")
	b.retype("project", "Web shop")
	b.press("Move")
	b.retype("key", "env")
	b.retype("value", markup)
	b.press("Set tag")
	b.open("/app/default/workspaces?tag=env")
	b.says("Workspaces tagged env 1", markup)
	b.inspect("tagged")
}

func (b *browser) wireTheShop() {
	b.open(shopPage + "/-/triggers")
	b.retype("workspace", "cluster")
	b.press("Add workspace")
	b.inspect("triggers")
	b.open("/app/default/dependencies")
	b.inspect("dependencies")
	b.open("/app/default/dependencies?around=shop")
	b.says("shop cluster Runs after it")
	b.inspect("dependencies-around")

	b.open(shopPage + "/-/notifications")
	b.unfold("New notification")
	b.retype("name", markup)
	b.retype("url", "https://localhost/"+planted)
	b.retype("signing-key", planted)
	b.tick("enabled")
	b.press("Create notification")
	b.unfold("data-stray")
	b.inspect("notifications")
}

func (b *browser) setUpChecks() {
	b.press("Policies")
	b.unfold("New policy")
	b.retype("name", "keep-things")
	b.retype("description", markup)
	b.retype("source", "package main\n\n# "+markup+"\ndeny contains \"no\" if false")
	b.press("Create policy")
	b.inspect("policy")
	b.press("Policies")
	b.inspect("policies")
	b.press("Policy sets")
	b.retype("name", "safety")
	b.press("Create set")
	b.fill("[list=policies]", "keep-things")
	b.press("Add")
	b.says("Policies keep-things")
	b.inspect("policy-set")
	b.open("/app/default/policies/sets")
	b.inspect("policy-sets")

	b.press("Run tasks")
	b.unfold("New run task")
	b.retype("name", "scan")
	b.retype("description", markup)
	b.retype("url", "https://localhost/"+planted)
	b.press("Create task")
	b.unfold("scan")
	b.inspect("tasks")
	b.open(shopPage + "/-/tasks")
	b.press("Use task")
	b.unfold("scan")
	b.inspect("workspace-tasks")
}
