package web_test

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"

	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
	"loam/internal/testing/forgetest"
)

const (
	connectionsPage = "/app/default/connections"
	repositoryPage  = front + "/-/repository"
)

func TestConnectingAForge(t *testing.T) {
	w := newWorld(t)
	f := forgetest.Start(t, forge.GitLab)
	f.AddRepository("infra", forgetest.Files{"main.tf": "#"})
	form := w.admin.form(connectionsPage, connectionsPage)
	form.send("provider", f.ServiceProvider, "url", f.URL, "credential", planted).is(http.StatusUnprocessableEntity, "Access to the forge was denied").lacks(planted)
	page := form.send("credential", f.Token).next()
	if again := form.send().next(); again != page || w.count("vcs_connections") != 1 {
		t.Errorf("sent again, the form leads to %s and not %s", again, page)
	}
	w.admin.get(page).says("The forge is connected", forgetest.Bot, f.APIURL).lacks(f.Token)
	w.admin.get(page + "/-/repositories?q=INF").says("acme/infra")
	w.admin.get(page + "/-/repositories?q=other").says("No repository matches")

	action := "/connections/" + path.Base(page)
	stale := w.admin.form(page, action)
	w.admin.form(page, action).submit("name", "ours").says("The connection is saved", "ours")
	stale.send("name", "theirs", "credential", f.Token).is(http.StatusConflict, "has been changed").lacks(f.Token)
	w.admin.form(page, action+"/delete").submit().says("ours is deleted", "There is none yet")
}

func TestConnectingAGitHubApp(t *testing.T) {
	w := newWorld(t)
	f := forgetest.Start(t, forge.GitHub)
	form, key := w.admin.form(connectionsPage, connectionsPage+"/-/github-app"), forgetest.AppKey()
	for installation, says := range map[string]string{"x": "are numbers", "7": "has no installation 7"} {
		form.send("url", f.URL, "app", fmt.Sprint(forgetest.AppID), "installation", installation, "credential", key).is(http.StatusUnprocessableEntity, says).lacks("PRIVATE KEY")
	}
	form.submit("installation", fmt.Sprint(forgetest.InstallationID)).says(forgetest.AppUser, "New private key").lacks("PRIVATE KEY")
}

func TestLinkingARepository(t *testing.T) {
	w := newWorld(t)
	w.admin.get(repositoryPage).says("first needs a connection")
	f, admin, action := forgetest.Start(t, forge.GitHub), w.member(workspace.Write), "/workspaces/"+w.id+"/repository"
	check(t, w.DB.Exec(t.Context(), `UPDATE workspace_grants SET level = $1`, workspace.Admin)) // The name admin is taken.
	token, repo := w.Connect(t, f).OAuthTokens[0].ID, f.AddRepository("infra", forgetest.Files{"main.tf": "#"})
	admin.get(repositoryPage).says("follows no repository")
	admin.post(action, "connection", token, "repository", repo).is(http.StatusForbidden)

	form := w.admin.form(repositoryPage, action)
	form.send("repository", repo, "branch", "none").is(http.StatusUnprocessableEntity, "has no branch none")
	form.submit("branch", "").says("settings are saved", "Being added")

	// The workspace's own administrator chooses everything but the repository.
	stale := w.admin.form(repositoryPage, action)
	admin.form(repositoryPage, action).submit("patterns", " /a/**\r\n\r\nb/*.tf", "speculative", "off").says("settings are saved")
	if got := w.workspace(); got.Repository.V.Name != repo || got.Triggers.V.Speculative || !slices.Equal(got.Triggers.V.Patterns, []string{"/a/**", "b/*.tf"}) {
		t.Errorf("the workspace has %+v", got.VCS)
	}
	stale.send("branch", forgetest.Main).is(http.StatusConflict, "have been changed")
	admin.form(repositoryPage, action+"/unlink").submit().says("no longer follows")
}

func TestARepositorysTroubleShowsOnTheWorkspacesPage(t *testing.T) {
	w := newWorld(t)
	f, ctx, reader := forgetest.Start(t, forge.GitLab), t.Context(), w.member(workspace.Read)
	repo := f.AddRepository("infra", forgetest.Files{"main.tf": "#"})
	id := w.Link(t, w.id, w.Connect(t, f), repo)
	f.Grant(repo, forgetest.Bot, true)
	if err := w.Connections.SettleWebhook(ctx, id); !errors.Is(err, forge.ErrDenied) {
		t.Fatalf("adding a webhook without the right gives %v", err)
	}
	check(t, w.Connections.SetTrouble(ctx, id, errors.New("it is down"+markup)))
	reader.get(front).says(repo, "has trouble", "It is down", "has no webhook", "hooks gave 403").lacks("<b data-stray")
	check(t, w.Connections.SetTrouble(ctx, id, nil))
	reader.get(front).says(repo).lacks("has trouble")
}
