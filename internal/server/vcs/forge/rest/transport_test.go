package rest_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"loam/internal/server/base/outbound"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/rest"
)

const token = "the-token"

var loopback = outbound.New(outbound.Allowed{netip.MustParsePrefix("127.0.0.1/32")}).Transport()

func serve(t *testing.T, handler http.HandlerFunc) *url.URL {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

func redirectTo(address string, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, address, status) }
}

func call(t *testing.T, api rest.API, method string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, api.URL.String()+"/call", strings.NewReader("body"))
	if err != nil {
		t.Fatal(err)
	}
	response, err := api.Client(rest.Token(token)).Do(request)
	if err != nil {
		return "", rest.Cause(err)
	}
	defer response.Body.Close()
	said, err := io.ReadAll(response.Body)
	return string(said), err
}

func TestATokenFollowsARedirectOnlyWithinItsForge(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }
	// The other server has the same host name, to which net/http would pass an Authorization header on.
	for target, want := range map[string]string{"/moved": "Bearer " + token, serve(t, echo).String(): ""} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			map[string]http.HandlerFunc{"/moved": echo, "/call": redirectTo(target, http.StatusFound)}[r.URL.Path](w, r)
		})
		if got, err := call(t, rest.API{URL: address, Transport: loopback}, http.MethodGet); got != want || err != nil {
			t.Errorf("%s was sent %q: %v", target, got, err)
		}
	}
}

// byPort stands for two networks, of which the server may reach only one.
type byPort struct{ allowed *url.URL }

func (b byPort) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == b.allowed.Host {
		return loopback.RoundTrip(r)
	}
	return outbound.New(nil).Transport().RoundTrip(r)
}

func TestRedirectsThatAreNotFollowed(t *testing.T) {
	var reached atomic.Bool
	other := serve(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) }).String() + "/?ticket=" + token
	for _, c := range []struct {
		method, target string
		status         int
		want           error
	}{
		{http.MethodGet, other, http.StatusFound, forge.ErrDenied},
		{http.MethodPost, other, http.StatusTemporaryRedirect, forge.ErrRejected},
		{http.MethodPost, "/as-a-get", http.StatusMovedPermanently, forge.ErrRejected},
		{http.MethodGet, "/call", http.StatusFound, forge.ErrDown},
	} {
		address := serve(t, redirectTo(c.target, c.status))
		if _, err := call(t, rest.API{URL: address, Transport: byPort{address}}, c.method); !errors.Is(err, c.want) || strings.Contains(err.Error(), token) || reached.Load() {
			t.Errorf("%+v gives %v; the other server was reached: %t", c, err, reached.Load())
		}
	}
}

func TestAnswersBecomeErrorsWithoutTheToken(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(30 * time.Minute).Unix())
	for _, c := range []struct {
		status  int
		header  http.Header
		message string
		want    error
		wait    time.Duration
	}{
		{status: 401, want: forge.ErrDenied},
		{status: 403, header: http.Header{"X-Ratelimit-Remaining": {"7"}, "X-Ratelimit-Reset": {reset}}, want: forge.ErrDenied},
		{status: 404, want: forge.ErrNotFound},
		{status: 422, want: forge.ErrRejected},
		{status: 502, want: forge.ErrDown},
		{status: 403, message: "You have exceeded a secondary rate limit", want: forge.ErrRateLimited, wait: time.Minute},
		{status: 429, header: http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {reset}}, want: forge.ErrRateLimited, wait: 30 * time.Minute},
		{status: 429, header: http.Header{"Retry-After": {"999999"}}, want: forge.ErrRateLimited, wait: time.Hour},
	} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			maps.Copy(w.Header(), c.header)
			w.WriteHeader(c.status)
			fmt.Fprintf(w, `{"message": "%s\nYou sent %s"}`, c.message, r.Header.Get("Authorization"))
		})
		before := time.Now()
		_, err := call(t, rest.API{URL: address, Transport: loopback}, http.MethodGet)
		if !errors.Is(err, c.want) || strings.Contains(err.Error(), token) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%+v gives %v", c, err)
		}
		if until, limited := forge.RetryAt(err); limited && (until.After(time.Now().Add(c.wait)) || until.Before(before.Add(c.wait/2))) {
			t.Errorf("%+v waits until %s", c, until)
		}
	}
}

func TestADownloadThatIsCutOffFails(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "the beginning")
	})
	stream, err := rest.Download(t.Context(), rest.API{URL: address, Transport: loopback}.Client(rest.Token(token)), address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	if _, err := io.ReadAll(stream); !errors.Is(err, forge.ErrDown) {
		t.Errorf("reading gives %v", err)
	}
}
