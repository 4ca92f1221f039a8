package forgetest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"loam/internal/server/vcs/forge"
)

// The GitHub App that is installed on every repository of GitHub's stand-in.
const (
	AppID          = 1701
	InstallationID = 42
	AppUser        = appSlug + "[bot]"

	appSlug = "loam-app"
)

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// AppKey is the App's private key, in the form in which GitHub issues it.
func AppKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
}

func (g *github) serveApp(mux *http.ServeMux, on route) {
	bot := g.AddUser(AppUser)
	asApp := g.routes(mux, "/api/v3", func(token string) forge.User {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return appKey().Public(), nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(fmt.Sprint(AppID)), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
		if err != nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
			return forge.User{}
		}
		return bot
	})
	asApp("GET /app", func(c *apiCall) { c.ok(object{"id": AppID, "slug": appSlug}) })
	asApp(fmt.Sprintf("POST /app/installations/%d/access_tokens", InstallationID), func(c *apiCall) {
		token := "ghs_" + rand.Text()
		g.tokens[token] = bot
		c.created(object{"token": token, "expires_at": time.Now().Add(time.Hour)})
	})
	on("GET /installation/repositories", func(c *apiCall) {
		c.ok(object{"total_count": len(g.visible()), "repositories": pageOf(c, g.visible(), g.repository)})
	})
}

// asUser refuses the token of an installation.
func asUser(handle func(*apiCall)) func(*apiCall) {
	return func(c *apiCall) {
		if c.as.Name == AppUser {
			c.refuse(http.StatusForbidden, "Resource not accessible by integration")
			return
		}
		handle(c)
	}
}
