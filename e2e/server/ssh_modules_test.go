//go:build linux

package server

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/testing/servertest"
	"loam/internal/testing/testenv"
)

// gitOverSSH is OpenSSH's server on loopback, with a repository whose module has the output "word".
type gitOverSSH struct {
	t                          *testing.T
	dir, address, source, word string
	// userKey is the private key that it lets in.
	userKey string
}

func startGitOverSSH(t *testing.T) *gitOverSSH {
	sshd, git := testenv.SSHD(t), testenv.Program(t, "git")
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	g := &gitOverSSH{t: t, dir: t.TempDir(), address: listener.Addr().String(), word: rand.Text()}
	repository := filepath.Join(g.dir, "module")
	g.source = fmt.Sprintf("git::ssh://%s@%s%s", must(user.Current())(t).Username, g.address, repository)
	writeFile(t, filepath.Join(repository, "main.tf"), fmt.Sprintf("output \"word\" { value = %q }\n", g.word))
	for _, command := range []string{"init", "add .", "-c user.name=a -c user.email=a@example.com commit -m first"} {
		must(exec.Command(git, append([]string{"-C", repository}, strings.Fields(command)...)...).Output())(t)
	}
	var public string
	g.userKey, public = servertest.SSHKey(t, "")
	writeFile(t, filepath.Join(g.dir, "authorized"), public)
	writeFile(t, filepath.Join(g.dir, "config"), fmt.Sprintf("HostKey %[1]s/host\nAuthorizedKeysFile %[1]s/authorized\nStrictModes no\nSetEnv PATH=%s:/usr/bin:/bin\n", g.dir, filepath.Dir(git)))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if socket, err := conn.(*net.TCPConn).File(); err == nil {
				serve := exec.Command(sshd, "-i", "-f", filepath.Join(g.dir, "config"), "-E", os.DevNull)
				serve.Stdin, serve.Stdout = socket, socket
				_ = serve.Run() // the run tells how it went
				_ = socket.Close()
			}
			_ = conn.Close()
		}
	}()
	return g
}

// changeHostKey returns the host's line for a known_hosts file.
func (g *gitOverSSH) changeHostKey(kind string) string {
	file := filepath.Join(g.dir, "host")
	check(g.t, os.RemoveAll(file))
	must(exec.Command(testenv.Program(g.t, "ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", file).Output())(g.t)
	host, port, _ := net.SplitHostPort(g.address)
	return fmt.Sprintf("[%s]:%s %s", host, port, must(os.ReadFile(file+".pub"))(g.t))
}

func TestARunFetchesModulesWithAnSSHKeyThatItNeverHas(t *testing.T) {
	g := startGitOverSSH(t)
	g.changeHostKey("ed25519")
	s, ctx := startRunner(t, "--run-allow", g.address), t.Context()
	w := s.workspace("app", "remote")
	source := fmt.Sprintf("module \"m\" { source = %q }\noutput \"word\" { value = module.m.word }\n", g.source)
	runs := func(status tfe.RunStatus, more string, texts ...string) string {
		t.Helper()
		id := s.startApply(w, source+more)
		s.awaitRun(id, status)
		wantText(t, s.planLog(id), texts...)
		return id
	}
	key := must(s.api.SSHKeys.Create(ctx, org, tfe.SSHKeyCreateOptions{Name: new("deploy"), Value: &g.userKey}))(t)
	runs(tfe.RunErrored, "", "The workspace has no SSH key")
	must(s.api.Workspaces.AssignSSHKey(ctx, w.ID, tfe.WorkspaceAssignSSHKeyOptions{SSHKeyID: &key.ID}))(t)
	id := runs(tfe.RunApplied, provisioning(`echo "agent=<$SSH_AUTH_SOCK> keys=<$(grep -rl 'PRIVATE[ ]KEY' /loam/run)>"`), "has met a new host", g.word)
	wantText(t, s.applyLog(id), "agent=<> keys=<>")

	// A key of another type is a change too.
	known := g.changeHostKey("ecdsa")
	runs(tfe.RunErrored, "", "not among the known hosts")
	edit := func(attributes map[string]any) {
		check(t, must(s.api.NewRequest("PATCH", "ssh-keys/"+key.ID, &struct {
			Data map[string]any `json:"data"`
		}{map[string]any{"attributes": attributes}}))(t).Do(ctx, nil))
	}
	edit(map[string]any{"known-hosts": "", "learn-hosts": false})
	runs(tfe.RunErrored, "", "not among the known hosts")
	edit(map[string]any{"known-hosts": known})
	runs(tfe.RunApplied, "")

	// The server signs for an agent too.
	p := s.pool()
	p.use(w)
	p.agent("--run-allow", g.address)
	runs(tfe.RunPlannedAndFinished, "", "on the agent")
}
