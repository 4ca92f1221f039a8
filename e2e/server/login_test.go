package server

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
)

// The engines take turns, since they would all listen on the same few ports.
func TestLoginGivesEachEngineAToken(t *testing.T) {
	s := startServer(t)
	for _, engine := range []string{"loam", "tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) {
			user := &http.Client{Transport: s.http.Transport, Jar: must(cookiejar.New(nil))(t)}
			check(t, must(user.PostForm(s.url+"/sign-in/token", url.Values{"token": {adminToken}}))(t).Body.Close())

			// Without a PATH the engine finds no browser, and only prints the page.
			home := t.TempDir()
			check(t, os.Mkdir(filepath.Join(home, ".terraform.d"), 0o700)) // Terraform does not make it.
			p := launch(t, home, []string{"HOME=" + home, "PATH=", "SSL_CERT_FILE=" + s.certificate(), "CHECKPOINT_DISABLE=1"}, engine, "login", s.host)
			p.answer("yes")
			page := p.await(`(` + regexp.QuoteMeta(s.url) + `/oauth/authorize\S+)\s`)
			if response, err := user.PostForm(page, url.Values{"answer": {"allow"}}); err == nil { // OpenTofu may hang up once it has the code.
				check(t, response.Body.Close())
			}
			p.exits(0, "Success!")

			saved := must(os.ReadFile(filepath.Join(home, ".terraform.d", "credentials.tfrc.json")))(t)
			token := regexp.MustCompile(`loam_\w+`).FindString(string(saved))
			client := must(tfe.NewClient(&tfe.Config{Address: s.url, Token: token, HTTPClient: s.http}))(t)
			must(client.Organizations.ReadEntitlements(t.Context(), org))(t)
			if strings.Contains(p.output(), token) || strings.Contains(s.output(), token) {
				t.Error("the token was printed")
			}
		})
	}
}
