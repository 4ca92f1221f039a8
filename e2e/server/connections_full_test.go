//go:build full

package server

import (
	"strings"
	"testing"

	"loam/internal/server/vcs/forge"
	"loam/internal/testing/forgetest"
)

func TestConnectingGiteaInABrowser(t *testing.T) {
	t.Parallel()
	f, s := forgetest.Start(t, forge.Gitea), startServer(t, "--allow-outbound", "127.0.0.1/32")
	repo := f.AddRepository("infra", forgetest.Files{"README.md": "Nothing yet."})
	s.workspace("network", "remote")
	b := s.browser()
	b.open("/")
	b.signInFirst()

	b.open("/app/default/connections")
	b.fill("[name=provider]", "Gitea")
	b.fill("[name=url]", f.URL)
	b.fill("[name=credential]", f.Token)
	b.inspect("connections")
	b.press("Connect the forge")
	b.sees("The forge is connected, as " + forgetest.Bot)
	b.press("All that it can reach")
	b.sees(repo)

	b.open("/app/default/workspaces/network/-/repository")
	b.fill("[name=repository]", repo)
	b.press("Link repository")
	eventually(t, "the webhook", func() bool {
		b.open("/app/default/workspaces/network/-/repository")
		return strings.Contains(b.text(), "In place")
	})
	b.inspect("repository")
	if hooks := f.Webhooks(repo); len(hooks) != 1 || !strings.HasPrefix(hooks[0], s.url+"/webhooks/vcs/") {
		t.Errorf("the repository delivers to %q", hooks)
	}

	b.press("Connections")
	b.press(forgetest.Bot)
	b.inspect("connection")
	b.press("Delete connection")
	eventually(t, "the webhook's removal", func() bool { return len(f.Webhooks(repo)) == 0 })
	if strings.Contains(s.output(), f.Token) {
		t.Error("the server's log has the token")
	}
}
