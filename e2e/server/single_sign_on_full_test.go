//go:build full

package server

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"loam/internal/server/vcs/forge"
	"loam/internal/testing/forgetest"
)

// gitea is a real OpenID provider, with the user Ada.
type gitea struct {
	*forgetest.Forge
	t *testing.T
}

func freePort(t *testing.T) int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func startGitea(t *testing.T) *gitea {
	g := &gitea{forgetest.Start(t, forge.Gitea), t}
	g.AddUser("Ada")
	return g
}

// register returns the ID and the secret of a new client.
func (g *gitea) register(callback string) (id, secret string) {
	t := g.t
	body := must(json.Marshal(map[string]any{"name": "loam", "confidential_client": true, "redirect_uris": []string{callback}}))(t)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, g.APIURL+"/user/applications/oauth2", bytes.NewReader(body)))(t)
	request.SetBasicAuth("Ada", forgetest.Password)
	request.Header.Set("Content-Type", "application/json")
	response := must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	var client struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	check(t, json.UnmarshalRead(response.Body, &client))
	return client.ID, client.Secret
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

// signIn goes through Gitea's own forms, as a browser would, and returns the page at which that ends.
func (g *gitea) signIn(s *server) string {
	t := g.t
	client := &http.Client{Transport: s.http.Transport, Jar: must(cookiejar.New(nil))(t)}
	send := func(method, address string, form url.Values) string {
		request := must(http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode())))(t)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response := must(client.Do(request))(t)
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body))(t))
	}
	page := send(http.MethodGet, s.url+"/sign-in/oidc?next=/app/settings/account", nil)
	for _, step := range []struct {
		action string
		form   url.Values
	}{
		{"/user/login", url.Values{"user_name": {"Ada"}, "password": {forgetest.Password}}},
		{"/login/oauth/grant", url.Values{"granted": {"true"}}},
	} {
		if !strings.Contains(page, `action="`+step.action) {
			continue
		}
		for _, field := range hiddenField.FindAllStringSubmatch(page, -1) {
			step.form.Set(field[1], html.UnescapeString(field[2]))
		}
		page = send(http.MethodPost, g.URL+step.action, step.form)
	}
	return html.UnescapeString(page)
}

func TestSingleSignOnWithGitea(t *testing.T) {
	t.Parallel()
	g, site := startGitea(t), newSite(t)
	serve := func(secret func(issued string) string) *server {
		address := fmt.Sprint("localhost:", freePort(t))
		id, issued := g.register("https://" + address + "/sign-in/oidc/callback")
		site.env = append(site.env, "LOAM_OIDC_CLIENT_SECRET="+secret(issued))
		return site.serve("--listen", address, "--no-worker", "--oidc-issuer", g.URL, "--oidc-client-id", id)
	}
	wantPage := func(page string, texts ...string) {
		t.Helper()
		for _, text := range texts {
			if !strings.Contains(page, text) {
				t.Fatalf("the page lacks %q:\n%s", text, page)
			}
		}
	}
	s := serve(func(issued string) string { return issued })
	wantPage(g.signIn(s), "<h2>ada</h2>", "ada@example.com", "You sign in through the identity provider")
	if !slices.Contains(g.Calls(), "GET /login/oauth/userinfo") {
		t.Error("the server did not ask for UserInfo")
	}
	wantPage(g.signIn(s), "<h2>ada</h2>")

	misconfigured := serve(func(string) string { return "a wrong secret" })
	wantPage(g.signIn(misconfigured), "The identity provider "+g.URL+" refused to give this server a token")

	g.SetDown(true)
	b := s.browser()
	b.open("/")
	b.press("Use single sign-on")
	b.sees("The identity provider "+g.URL+" cannot be reached", "Password")
}
