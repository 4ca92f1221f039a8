package service

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"loam/internal/limit"
)

// Whole reads a reply's body at once, so that a truncated reply is an error
// of the request, and is retried like one.
func Whole(resp *http.Response, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	body, err := limit.State.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

type wholeReplies struct{ next http.RoundTripper }

func (t wholeReplies) RoundTrip(req *http.Request) (*http.Response, error) {
	return Whole(t.next.RoundTrip(req))
}

// RetryRequests repeats a request that met a 429, a 5xx or a broken connection, for
// about ten seconds. The caller must allow for a first try that got through.
func RetryRequests(next http.RoundTripper) http.RoundTripper {
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: wholeReplies{next}, CheckRedirect: KeepMethod},
		RetryMax:     7,
		RetryWaitMin: 100 * time.Millisecond,
		RetryWaitMax: 4 * time.Second,
		CheckRetry:   retryablehttp.DefaultRetryPolicy,
		Backoff:      retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// KeepMethod does not follow a redirect that turns a write into a GET, whose 200 would pass for success.
func KeepMethod(req *http.Request, via []*http.Request) error {
	if req.Method != via[0].Method || len(via) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}

// Denied reports whether a status refuses the request's credentials.
func Denied(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}
