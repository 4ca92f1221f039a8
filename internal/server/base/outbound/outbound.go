// Package outbound sends the requests whose URLs users choose, and keeps them out of the server's own networks.
package outbound

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"
	"unicode"

	"loam/internal/server/base/fault"
)

const (
	timeLimit  = 10 * time.Second
	maxURL     = 2048
	maxHeaders = 64 << 10
	maxAnswer  = 1 << 10
	maxIdle    = 8
	idleLife   = 30 * time.Second
)

// Client posts to webhooks, and carries the calls to forges.
type Client struct {
	allowed Allowed
	http    *http.Client
	pooled  *http.Transport
}

// New makes a client. It checks each address as it is dialled, so no answer from DNS gets around
// the rule. For the same reason it uses no proxy and follows no redirect.
func New(allowed Allowed) *Client {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return allowed.Check(dialled.Addr())
	}}
	return &Client{allowed, &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaders},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeLimit,
	}, &http.Transport{DialContext: dialer.DialContext, MaxResponseHeaderBytes: maxHeaders, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleLife}}
}

// Transport holds each request to the same rule, a redirected one too. It reuses connections, and has no time limit.
func (c *Client) Transport() http.RoundTripper { return c.pooled }

// IsWebURL reports whether text is an absolute http or https URL.
func IsWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && len(text) <= maxURL && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// CheckURL refuses, when it is configured, a URL to which no request could ever go. It looks up no name.
func (c *Client) CheckURL(text string) error {
	if !IsWebURL(text) {
		return fault.Invalid.Errorf("the URL must begin with http:// or https://, name a host, and have at most %d bytes", maxURL)
	}
	u, _ := url.Parse(text) // IsWebURL has parsed it
	if address, err := netip.ParseAddr(u.Hostname()); err == nil && c.allowed.Check(address) != nil {
		return fault.Invalid.Errorf("the URL is refused: %s", ErrRefused)
	}
	return nil
}

// Webhook is where to post. Its URL may be a secret, so no error holds it.
type Webhook struct {
	URL string `json:"url"`
	// Key, unless empty, signs each request.
	Key string `json:"key"`
}

// Answer is what came back. It is zero if nothing did.
type Answer struct {
	Status int
	// Body is the beginning of it, as one line.
	Body string
}

// statusError is an answer other than 2xx.
type statusError int

func (e statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the answer was %d %s", int(e), http.StatusText(int(e))))
}

// Signature says where a request carries its HMAC-SHA512, in hex.
type Signature struct {
	Header string
	// Always sends the header, empty, also to a webhook that has no key.
	Always bool
}

// Post sends a signed JSON document. Any answer but 2xx is an error too.
func (c *Client) Post(ctx context.Context, to Webhook, signature Signature, body []byte) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return Answer{}, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "loam-server")
	if to.Key != "" {
		mac := hmac.New(sha512.New, []byte(to.Key))
		mac.Write(body)
		request.Header.Set(signature.Header, hex.EncodeToString(mac.Sum(nil)))
	} else if signature.Always {
		request.Header.Set(signature.Header, "")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Answer{}, withoutURL(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status alone decides
	answer := Answer{response.StatusCode, Line(string(text), maxAnswer)}
	if response.StatusCode/100 != 2 {
		return answer, statusError(response.StatusCode)
	}
	return answer, nil
}

func withoutURL(err error) error {
	if errors.Is(err, ErrRefused) {
		return ErrRefused
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// MayPass reports whether an error from Post is worth another attempt.
func MayPass(err error) bool {
	if status, ok := errors.AsType[statusError](err); ok {
		return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	}
	return err != nil && !errors.Is(err, ErrRefused)
}

// Line makes a stranger's text safe to store and to print on a terminal: valid UTF-8
// without control characters, cut to about limit bytes.
func Line(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}
