//go:build full && linux

package flow_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
	"loam/internal/testing/backendservers"
	"loam/internal/testing/forgetest"
	"loam/internal/testing/servertest"
	"loam/internal/testing/testenv"
)

func TestTheFlowAtGiteaAndGitLab(t *testing.T) {
	testenv.Program(t, "bwrap")
	gitea := startForge(t, forge.Gitea)
	t.Run("Gitea on SQLite", func(t *testing.T) { runSuite(t, gitea) })
	t.Setenv("LOAM_TEST_POSTGRES", backendservers.ConnString(backendservers.Postgres(t)))
	t.Run("GitLab on PostgreSQL", func(t *testing.T) { runSuite(t, startForge(t, forge.GitLab)) })
	t.Run("Gitea on PostgreSQL with two servers and kills", func(t *testing.T) { surviveKills(t, gitea) })
}

// serve starts a process of loam-server on the world's database, and returns what kills it.
func (w *world) serve() (kill func()) {
	cmd := exec.Command(program(w.t, "loam-server"), "serve", "--database", w.Source, "--url", w.URL.String(), "--listen", "127.0.0.1:0", "--plain-http",
		"--allow-outbound", "127.0.0.1/32", "--run-engine", program(w.t, "loam"), "--run-open-database", "--run-silence", "20s")
	cmd.Env = append(os.Environ(), "LOAM_SERVER_KEY="+base64.StdEncoding.EncodeToString(servertest.Key[:]), "TMPDIR="+w.t.TempDir())
	cmd.Stderr = w.t.Output()
	check(w.t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // Wait tells of nothing else.
		_ = cmd.Wait()
	})
	w.t.Cleanup(kill)
	return kill
}

// surviveKills has the server of the test only take requests. The work is done by processes that can be killed.
func surviveKills(t *testing.T, f *forgetest.Forge) {
	// The first server never learns that the forge has taken its comment.
	commented, killed := make(chan struct{}), make(chan struct{})
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(f.URL))(t))
	pause := sync.OnceFunc(func() {
		close(commented)
		<-killed
	})
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && strings.HasSuffix(r.Request.URL.Path, "/comments") {
			pause()
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	f.APIURL = strings.Replace(f.APIURL, f.URL, front.URL, 1)

	w := newIdleWorld(t, f)
	w.addEstate()
	w.update("network", func(s *workspace.Settings) { s.AutoApply = false })
	killFirst := w.serve()
	w.settle()
	number, head := w.propose("wider", files{"modules/subnet/main.tf": subnetModule("10.0.0.0/16")})
	<-commented
	killFirst()
	close(killed)

	killSecond := w.serve()
	w.serve()
	w.awaitComment(number, "### Plan: 2 to add, 0 to change, 0 to destroy, in 2 workspaces")
	w.wantStatuses(head, states{"loam": forge.Success, "loam/network": forge.Success, "loam/app": forge.Success})

	merge := w.forge.Merge(w.repo, number, false)
	w.awaitComment(number, "Waits for approval", "Waits for `network`")
	killSecond()
	w.serve()
	runs := w.runs("network")
	check(t, w.Runs.Decisions.Confirm(t.Context(), auth.System, runs[len(runs)-1].ID, ""))
	w.awaitIdle()
	w.wantStatuses(merge, states{"loam-apply": forge.Success, "loam-apply/network": forge.Success, "loam-apply/app": forge.Success})
	for _, name := range []string{"network", "app"} {
		if w.runs(name)[0].PlanWasLost() { // The first kill may have come during either plan.
			w.wantRuns(name, run.Errored, planned, applied)
		} else {
			w.wantRuns(name, planned, applied)
		}
	}
}
