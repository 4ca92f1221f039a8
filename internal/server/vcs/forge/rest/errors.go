package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"loam/internal/server/base/outbound"
	"loam/internal/server/vcs/forge"
)

const (
	maxDetail    = 400
	maxErrorBody = 16 << 10
	// A rate limit that names no end lasts defaultWait. No forge counts calls over more than an hour.
	defaultWait = time.Minute
	longestWait = time.Hour
)

// ErrNonsense is the failure of a call whose answer is not what the forge's API describes.
var ErrNonsense = &forge.Error{Reason: forge.ErrDown, Detail: "its answer is not one of its API; check the connection's API URL"}

// Cause turns an error of a forge's library into a *forge.Error. It drops the library's own text, which may hold a URL with a secret.
func Cause(err error) error {
	if err == nil {
		return nil
	} else if e, ok := errors.AsType[*forge.Error](err); ok {
		return e
	} else if e, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err); ok && e.Timeout() {
		return &forge.Error{Reason: forge.ErrDown, Detail: "it took too long"}
	}
	return ErrNonsense
}

func detail(text, token string) string {
	if token != "" {
		text = strings.ReplaceAll(text, token, "[token]")
	}
	return outbound.Line(text, maxDetail)
}

func connectionError(err error, token string) *forge.Error {
	if errors.Is(err, outbound.ErrRefused) {
		return &forge.Error{Reason: forge.ErrDenied, Detail: outbound.ErrRefused.Error()}
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &forge.Error{Reason: forge.ErrTooLarge, Detail: fmt.Sprintf("an answer is larger than %d bytes", maxAnswer)}
	}
	return &forge.Error{Reason: forge.ErrDown, Detail: detail(err.Error(), token)}
}

func answerError(response *http.Response, call, token string) *forge.Error {
	status, message := response.StatusCode, messageOf(response.Body)
	e := &forge.Error{Reason: forge.ErrRejected, Detail: detail(fmt.Sprintf("%s gave %d %s", call, status, message), token)}
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusForbidden && isGitHubRateLimit(response.Header, message):
		e.Reason, e.Until = forge.ErrRateLimited, time.Now().Add(min(max(waitOf(response.Header), time.Second), longestWait))
		e.Detail = "it ends at " + e.Until.UTC().Format("15:04:05 UTC")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		e.Reason = forge.ErrDenied
	case status == http.StatusNotFound, status == http.StatusGone:
		e.Reason = forge.ErrNotFound
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		e.Reason = forge.ErrDown
	}
	return e
}

// messageOf reads the explanation that each forge gives in JSON. Any other body is left out.
func messageOf(body io.Reader) string {
	var said struct{ Message, Error any }
	_ = json.NewDecoder(io.LimitReader(body, maxErrorBody)).Decode(&said) // the status alone decides
	for _, part := range []any{said.Message, said.Error} {
		if part != nil {
			return fmt.Sprint(part)
		}
	}
	return ""
}

func isGitHubRateLimit(header http.Header, message string) bool {
	return header.Get("X-RateLimit-Remaining") == "0" || header.Get("Retry-After") != "" || strings.Contains(message, "rate limit")
}

func waitOf(header http.Header) time.Duration {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64); err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Until(time.Unix(reset, 0))
		}
	}
	return defaultWait
}
