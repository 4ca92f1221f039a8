package server_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"net/http"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"golang.org/x/crypto/ssh"

	"loam/internal/server/base/audit"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/sshkey"
	"loam/internal/testing/servertest"
)

func TestAnSSHKeyIsAssignedButNeverShown(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	b, keys, w := &stateBench{Server: s, t: t}, s.Admin.SSHKeys, s.Workspace(t, "app")
	private, public := servertest.SSHKey(t, "")
	locked := must(ssh.MarshalPrivateKeyWithPassphrase(ed25519.NewKeyFromSeed(make([]byte, 32)), "", []byte("word")))(t)
	for value, want := range map[string]string{public: "not a private key", string(pem.EncodeToMemory(locked)): "passphrase"} {
		wantRefusal(t, errorOf(keys.Create(ctx, org, tfe.SSHKeyCreateOptions{Name: new("bad"), Value: &value})), want)
	}
	key := must(keys.Create(ctx, org, tfe.SSHKeyCreateOptions{Name: new("deploy"), Value: &private}))(t)
	must(keys.Update(ctx, key.ID, tfe.SSHKeyUpdateOptions{Name: new("modules")}))(t)
	if got := must(keys.List(ctx, org, nil))(t).Items; len(got) != 1 || got[0].Name != "modules" {
		t.Errorf("got %+v", got)
	}

	assign, admin := tfe.WorkspaceAssignSSHKeyOptions{SSHKeyID: &key.ID}, s.Client(t, s.TokenWith(t, w.ID, workspace.Admin))
	wantRefusal(t, errorOf(admin.Workspaces.AssignSSHKey(ctx, w.ID, assign)), "may not use connections")
	must(s.Accounts.CreateOrganization(ctx, auth.System, "other", ""))(t)
	foreign := must(s.Workspaces.Create(ctx, auth.System, "other", workspace.Defaults("app")))(t)
	wantRefusal(t, errorOf(s.Admin.Workspaces.AssignSSHKey(ctx, foreign.ID, assign)), "has no SSH key")
	if got := must(s.Admin.Workspaces.AssignSSHKey(ctx, w.ID, assign))(t).SSHKey; got == nil || got.ID != key.ID {
		t.Errorf("the workspace has %+v", got)
	}
	if got := must(admin.Workspaces.UnassignSSHKey(ctx, w.ID))(t).SSHKey; got != nil {
		t.Errorf("the workspace still has %+v", got)
	}
	must(s.Admin.Workspaces.AssignSSHKey(ctx, w.ID, assign))(t)
	shown := b.send(s.Token, "GET /api/v2/ssh-keys/"+key.ID, "", http.StatusOK)
	check(t, keys.Delete(ctx, key.ID))
	if got := must(s.Admin.Workspaces.ReadByID(ctx, w.ID))(t).SSHKey; got != nil {
		t.Errorf("the workspace has the deleted %+v", got)
	}
	events := strings.Join(b.events(""), "\n")
	if !strings.Contains(shown, public) || strings.Contains(shown+events, strings.Split(private, "\n")[3]) {
		t.Errorf("the API shows %s\n%s", shown, events)
	}
	for _, want := range []string{"ssh-key.create|deploy", "ssh-key.update|modules", "workspace.ssh-key|app: modules", "workspace.ssh-key|app: none", "ssh-key.delete|modules"} {
		if !strings.Contains(events, want) {
			t.Errorf("the audit log lacks %s:\n%s", want, events)
		}
	}
}

func TestARunTeachesAKeyOnlyHostsThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	private, first := servertest.SSHKey(t, "")
	_, second := servertest.SSHKey(t, "")
	key := must(s.SSHKeys.Create(ctx, auth.System, org, sshkey.Settings{Name: "k", LearnHosts: true}, private))(t)
	learn := func(line string) ([]string, error) {
		return s.SSHKeys.Learn(ctx, audit.Actor{ID: "run-1"}, key.ID, line)
	}
	for _, want := range []int{1, 0} {
		if got := must(learn("git.test " + first))(t); len(got) != want {
			t.Errorf("learned %q", got)
		}
	}
	wantRefusal(t, errorOf(learn("GIT.test "+second)), "knows git.test")
	for _, names := range []string{"*.test", "new.test,git.test", "@cert-authority git.test", "|1|c2FsdA==|aGFzaA=="} {
		wantRefusal(t, errorOf(learn(names+" "+second)), "does not learn")
	}
	if got := must(s.SSHKeys.Get(ctx, auth.System, key.ID))(t).KnownHosts; got != "git.test "+first+"\n" {
		t.Errorf("the known hosts are %q", got)
	}
}
