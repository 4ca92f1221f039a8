package gitproxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"loam/internal/server/base/outbound"
	"loam/internal/server/vcs/forge"
)

const (
	service = "git-upload-pack"
	// maxRequest has room for a clone that wants 200,000 commits.
	maxRequest = 10 << 20
)

// fetch is one of the two requests of a fetch.
type fetch struct {
	repository string
	// endpoint follows the repository in the URL, and contentType is that of the answer.
	endpoint, contentType string
}

func readFetch(r *http.Request, path string) (_ fetch, ok bool) {
	if repository, found := strings.CutSuffix(path, "/info/refs"); found && r.Method == http.MethodGet && r.URL.RawQuery == "service="+service {
		return fetch{strings.TrimSuffix(repository, ".git"), "/info/refs?service=" + service, "application/x-" + service + "-advertisement"}, true
	}
	repository, found := strings.CutSuffix(path, "/"+service)
	return fetch{strings.TrimSuffix(repository, ".git"), "/" + service, "application/x-" + service + "-result"}, found && r.Method == http.MethodPost
}

// forward passes on nothing of an answer but Git's own data, since a forge's error may repeat the request.
// It follows no redirect, which could lead to a repository that is not shared.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, s share, f fetch) {
	response, err := p.send(w, r, s, f)
	if err != nil {
		http.Error(w, fmt.Sprintf("The connection %s cannot fetch %s: %s.", s.Title(), f.repository, forge.Describe(err)), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), f.contentType) {
		http.Error(w, fmt.Sprintf("The forge does not give %s to the account %s, and answers with the status %d. "+
			"Check that the repository has this name, and that the account may read it.", f.repository, s.Account, response.StatusCode), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", f.contentType)
	if _, err := io.Copy(flushing{w}, response.Body); err != nil {
		panic(http.ErrAbortHandler) // Git must not take a part for the whole.
	}
}

func (p *Proxy) send(w http.ResponseWriter, r *http.Request, s share, f fetch) (*http.Response, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		return nil, err
	}
	password, err := p.Connections.GitPassword(r.Context(), s.Connection)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(r.Context(), r.Method, s.forgeURL()+f.repository+".git"+f.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"Accept", "Content-Encoding", "Content-Type", "Git-Protocol", "User-Agent"} {
		request.Header[name] = r.Header[name]
	}
	request.SetBasicAuth("x-access-token", password)
	response, err := p.Connections.Outbound.Transport().RoundTrip(request)
	if errors.Is(err, outbound.ErrRefused) {
		return nil, &forge.Error{Reason: forge.ErrDenied, Detail: outbound.ErrRefused.Error()}
	} else if err != nil {
		return nil, &forge.Error{Reason: forge.ErrDown}
	}
	return response, nil
}

// flushing passes on the few bytes by which a forge shows that it is still packing.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	_ = http.NewResponseController(f.w).Flush() // without it the data only comes later
	return n, err
}
