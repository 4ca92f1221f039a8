package web_test

import (
	"net/http"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/rootsearch"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/sshkey"
	"loam/internal/testing/forgetest"
	"loam/internal/testing/servertest"
)

// populateSources returns wildcards and their values in turn.
func (w *world) populateSources() []string {
	private, _ := servertest.SSHKey(w.t, "")
	key := must(w.SSHKeys.Create(w.t.Context(), auth.System, org, sshkey.Settings{Name: markup, KnownHosts: "# " + markup}, private))(w.t)
	search := rootsearch.Search{ID: "search-1", Organization: org, Repository: markup, Commit: markup}
	search.Roots.V = []workerv1.Root{{Name: markup, Dir: "a"}, {Name: "b", Dir: markup, Backend: markup}}
	check(w.t, w.DB.Insert(w.t.Context(), "root_searches", search))
	return []string{"{sshkey}", key.ID, "{search}", search.ID}
}

func TestAPrivateKeyNeverComesBackOnAPage(t *testing.T) {
	w := newWorld(t)
	const page, action = "/app/default/connections/module-access", "/app/default/ssh-keys"
	private, public := servertest.SSHKey(t, "")
	secret := strings.Split(private, "\n")[3][:8]
	w.admin.form(page, action).send("name", "deploy", "private-key", planted, "known-hosts", "").is(http.StatusUnprocessableEntity, "not a private key").lacks(planted)
	id := w.admin.form(page, action).submit("name", "deploy", "private-key", private).says(public, "knows no host").lacks(secret).find(`/ssh-keys/(sshkey-\w+)`)
	w.admin.form(page, "/ssh-keys/"+id).submit("known-hosts", "git.test "+public).says("Trusts git.test SHA256:")
	w.admin.form(front+"/-/settings", "/workspaces/"+w.id+"/ssh-key").submit("ssh-key", id)
	if got := w.workspace().SSHKeyID; got != id {
		t.Errorf("the workspace has the key %q", got)
	}
	w.admin.form(page, "/ssh-keys/"+id+"/delete").submit().says("no SSH key yet")
}

// connected returns a repository that a connection reaches.
func (w *world) connected() (repo string) {
	f := forgetest.Start(w.t, forge.GitHub)
	w.Connect(w.t, f)
	return f.AddRepository("infra", forgetest.Files{"main.tf": "#"})
}

func TestOnlyRootsWhoseStateIsNotElsewhereGetWorkspaces(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	repo := w.connected()
	page := w.admin.form("/app/default/roots", "/app/default/roots").send("repository", repo).next()
	w.admin.get(page).says("is looking for the roots")
	id := page[strings.LastIndex(page, "/")+1:]
	at := func(host, name string) workerv1.RemoteWorkspace {
		return workerv1.RemoteWorkspace{Hostname: host, Organization: org, Name: name}
	}
	check(t, w.DB.Exec(ctx, `UPDATE root_searches SET hash = 'abc', roots = $1`, store.JSON[[]workerv1.Root]{V: []workerv1.Root{
		{Name: "live/net", Dir: "live/net", Backend: "cloud", Remote: at(w.URL.Host, "network")},
		{Name: "live/shop", Dir: "live/shop", Backend: "cloud", Remote: at(w.URL.Host, "shop")},
		{Name: "live/bare", Dir: "live/bare"},
		{Name: "bucket", Dir: "bucket", Backend: "s3"},
		{Name: "hosted", Dir: "hosted", Backend: "cloud", Remote: at("other.test", "hosted")},
		{Name: "file", Dir: "file", HasStateFile: true},
		{Name: "tagged", Dir: "tagged", Backend: "cloud"},
		{Name: "broken", Dir: "broken", Incomplete: true},
	}}))
	w.admin.get(page).says("Create network", "Link shop", "only if it has never been applied", "s3 backend", "-migrate-state", "at other.test",
		"a file in the repository", "no single workspace", "has errors").lacks("root-3", "root-4", "root-5", "root-6", "root-7", `"root-2" checked`)
	choose := func(fields ...string) *answer { return w.admin.form(page, "/root-searches/"+id).send(fields...) }
	choose("root-3", "on", "name-3", "bucket").is(http.StatusUnprocessableEntity, "bucket cannot be chosen")
	choose("root-2", "on", "name-2", "NETWORK").is(http.StatusUnprocessableEntity, "because of the root live/bare")
	if n := w.count("workspaces"); n != 1 || w.workspace().Linked() {
		t.Fatalf("a refused form has left %d workspaces, or a link", n)
	}
	w.admin.get(choose("root-2", "on", "name-0", "renamed").next()).says("linked 3 workspaces")
	for name, dir := range map[string]string{"network": "live/net", "shop": "live/shop", "live-bare": "live/bare"} {
		if got := must(w.Workspaces.Named(ctx, auth.System, org, name, workspace.Read))(t); got.WorkingDirectory != dir || got.Repository.V.Name != repo {
			t.Errorf("%s has %q of %q", name, got.WorkingDirectory, got.Repository.V.Name)
		}
	}
	w.admin.get(page).says("network is already linked", "shop is already linked", "live-bare is already linked").lacks(`type="checkbox"`)
}

func TestAPolicySetIsLinkedOnItsPage(t *testing.T) {
	w := newWorld(t)
	repo := w.connected()
	set := must(w.Admin.PolicySets.Create(t.Context(), org, tfe.PolicySetCreateOptions{Name: new("s"), Kind: tfe.OPA}))(t)
	page, action := "/app/default/policies/sets/"+set.ID, "/policy-sets/"+set.ID+"/repository"
	stale := w.admin.form(page, action)
	w.admin.form(page, action).submit("repository", repo, "path", "rules").says("has not been read yet", "fails every run").lacks("/policies/add")
	stale.send("repository", repo).is(http.StatusConflict, "has been changed")
	w.admin.get("/app/default/policies/sets").says(repo, "In trouble")
	w.admin.form(page, action).submit("unlink", "yes").lacks("has not been read yet")
}
