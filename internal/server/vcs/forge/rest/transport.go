// Package rest has what the clients of all forges share: credentials, limits, errors and paging.
package rest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"loam/internal/server/vcs/forge"
)

const (
	callTimeLimit     = 30 * time.Second
	downloadTimeLimit = 10 * time.Minute
	maxAnswer         = 64 << 20
	maxRedirects      = 5
)

// API is where a forge's API is, and how to get there.
type API struct {
	// URL has no slash at its end.
	URL       *url.URL
	Transport http.RoundTripper
}

// TokenSource gives the bearer token for a call.
type TokenSource func(context.Context) (string, error)

// Token is the source of one that never changes.
func Token(token string) TokenSource {
	return func(context.Context) (string, error) { return token, nil }
}

// Client makes the HTTP client for a forge's library. That never sees the token, which goes only to the API's own
// scheme, host and port. Any answer but a success or a redirect is a *forge.Error, which Cause finds.
func (a API) Client(token TokenSource) *http.Client {
	return &http.Client{Transport: &transport{api: a, token: token}, CheckRedirect: checkRedirect}
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case len(via) > maxRedirects:
		return &forge.Error{Reason: forge.ErrDown, Detail: "it redirects without end"}
	case first.URL.Scheme == "https" && next.URL.Scheme != "https":
		return &forge.Error{Reason: forge.ErrRejected, Detail: "it redirects from HTTPS to HTTP"}
	// A write that became a GET would seem to have worked, and its body may hold a webhook's secret.
	case first.Method != http.MethodGet && (next.Method != first.Method || !sameOrigin(first.URL, next.URL)):
		return &forge.Error{Reason: forge.ErrRejected, Detail: "it redirects the call elsewhere; if the repository has moved, link it by its new name"}
	}
	return nil
}

type transport struct {
	api   API
	token TokenSource
	// limited is the last rate limit. Forges ban those who go on calling during one.
	limited atomic.Pointer[forge.Error]
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if limit := t.limited.Load(); limit != nil && time.Now().Before(limit.Until) {
		return nil, limit
	}
	timeLimit, download := callTimeLimit, request.Context().Value(downloadKey{}) != nil
	if download {
		timeLimit = downloadTimeLimit
	}
	ctx, cancel := context.WithTimeout(request.Context(), timeLimit)
	response, err := t.send(request.Clone(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	if !download {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	response.Body = &body{response.Body, cancel}
	return response, nil
}

func (t *transport) send(request *http.Request) (_ *http.Response, err error) {
	var token, call string
	request.Header.Set("User-Agent", "loam-server")
	request.Header.Del("Referer")
	if sameOrigin(request.URL, t.api.URL) {
		if token, err = t.token(request.Context()); err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		call = request.Method + " " + request.URL.Path
	}
	response, err := t.api.Transport.RoundTrip(request)
	if err != nil {
		return nil, connectionError(err, token)
	} else if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	// Where a redirect leads, the URL may itself be a secret.
	failure := answerError(response, cmp.Or(call, "a redirected call"), token)
	if !failure.Until.IsZero() {
		t.limited.Store(failure)
	}
	return nil, failure
}

// body ends its call when it is closed.
type body struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A reader returns io.EOF itself.
		err = connectionError(err, "")
	}
	return n, err
}

func (b *body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

type downloadKey struct{}

// Download streams a file of any size through a client that API.Client has made.
func Download(ctx context.Context, client *http.Client, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(context.WithValue(ctx, downloadKey{}, true), http.MethodGet, address, nil)
	if err != nil {
		return nil, Cause(err)
	}
	response, err := client.Do(request) //nolint:bodyclose // The caller closes it.
	if err != nil {
		return nil, Cause(err)
	}
	return response.Body, nil
}
