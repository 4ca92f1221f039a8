// Package gitproxy lets a run fetch modules through its organization's connections, without seeing their tokens.
//
// It speaks the two requests with which Git fetches over HTTP, and no other. It is served only on a worker's
// loopback API, and its tickets live in that worker's memory, so no other machine can use one.
package gitproxy

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"loam/internal/server/run"
	"loam/internal/server/vcs/connection"
)

const base = "/git/"

// Pattern is the proxy's, for an http.ServeMux.
const Pattern = base + "{ticket}/{share}/{path...}"

// Proxy implements worker.GitProxy.
type Proxy struct {
	Connections *connection.Service
	// admitted holds an admission for each ticket.
	admitted sync.Map
}

// admission is what one run may fetch, until its context ends.
type admission struct {
	context.Context
	shares []share
}

// share is one repository of a connection, or all of one owner as OWNER/*.
type share struct {
	*connection.Connection
	pattern string
}

func (s share) forgeURL() string { return strings.TrimRight(s.HTTPURL, "/") + "/" }

func (s share) covers(repository string) bool {
	prefix, all := strings.CutSuffix(strings.ToLower(s.pattern), "*")
	repository = strings.ToLower(repository)
	return s.IsRepositoryName(repository) && (repository == prefix || all && strings.HasPrefix(repository, prefix))
}

// Admit lets a run fetch what the connections share. If its files came from its workspace's repository,
// it may fetch that too. An upload may not, since its author may have no access to the repository.
func (p *Proxy) Admit(ctx context.Context, a *run.Assignment) (map[string]string, error) {
	connections, err := p.Connections.OfOrganization(ctx, a.Workspace.Organization)
	if err != nil {
		return nil, err
	}
	var shares []share
	for _, c := range connections {
		for _, pattern := range c.ModuleRepositories.V {
			shares = append(shares, share{c, pattern})
		}
		if own := a.Workspace.Repository.V; own.TokenID == c.TokenID && own.Name == a.Run.Origin.V.Repository {
			shares = append(shares, share{c, own.Name})
		}
	}
	ticket, paths := rand.Text(), map[string]string{}
	for i, s := range shares {
		prefix := strings.TrimSuffix(s.pattern, "*")
		paths[s.forgeURL()+prefix] = fmt.Sprintf("%s%s/%d/%s", base, ticket, i, prefix)
	}
	p.admitted.Store(ticket, admission{ctx, shares})
	context.AfterFunc(ctx, func() { p.admitted.Delete(ticket) })
	return paths, nil
}

// ServeHTTP answers in plain text where it refuses, which Git shows.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, _ := p.admitted.Load(r.PathValue("ticket"))
	a, admitted := found.(admission)
	index, err := strconv.Atoi(r.PathValue("share"))
	if !admitted || a.Err() != nil || err != nil || index < 0 || index >= len(a.shares) {
		http.Error(w, "A run can use a connection only while it installs modules.", http.StatusForbidden)
		return
	}
	f, isFetch := readFetch(r)
	if !isFetch {
		http.Error(w, "A run can only fetch through a connection.", http.StatusForbidden)
		return
	}
	forgeURL := a.shares[index].forgeURL()
	for _, s := range a.shares {
		if s.forgeURL() == forgeURL && s.covers(f.repository) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(a, cancel)()
			p.forward(w, r.WithContext(ctx), s, f)
			return
		}
	}
	// Git rewrites by prefix, so it also comes here for a repository whose name merely begins with a shared one. That may be public.
	http.Redirect(w, r, forgeURL+r.PathValue("path")+"?"+r.URL.RawQuery, http.StatusFound) //nolint:gosec // The host is the connection's.
}
