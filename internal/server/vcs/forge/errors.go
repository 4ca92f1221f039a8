package forge

import (
	"context"
	"errors"
	"time"

	"loam/internal/server/base/fault"
)

// The reasons for an Error. Test for them with errors.Is.
var (
	// ErrNotFound also covers what the account may not see.
	ErrNotFound = errors.New("the forge does not have it, or hides it from the connection's account")
	// ErrDenied lasts until a person changes the token, its rights or the server's --allow-outbound.
	ErrDenied = errors.New("access to the forge was denied")
	// ErrRejected is the answer to a call that can never succeed as it is.
	ErrRejected = errors.New("the forge rejected the call")
	// ErrTooLarge stands in for a list that the forge has cut short.
	ErrTooLarge = errors.New("the forge will not list that much")
	// ErrRateLimited lasts until RetryAt.
	ErrRateLimited = errors.New("the forge's rate limit has been reached")
	// ErrDown may pass at any time. A call that writes may have had its effect.
	ErrDown = errors.New("the forge is not answering properly")
)

// Error is a failed call to a forge. Its text is one line without any secret, fit for a page.
type Error struct {
	Reason error
	Detail string
	// Until is when a rate limit ends.
	Until time.Time
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Reason.Error()
	}
	return e.Reason.Error() + ": " + e.Detail
}

func (e *Error) Unwrap() error { return e.Reason }

// RetryAt reports whether err is a rate limit, and when that ends.
func RetryAt(err error) (time.Time, bool) {
	if e, ok := errors.AsType[*Error](err); ok && errors.Is(e.Reason, ErrRateLimited) {
		return e.Until, true
	}
	return time.Time{}, false
}

// Describe gives what a user may be told of a failure, which may be a forge's.
func Describe(failure error) string {
	if atForge, ok := errors.AsType[*Error](failure); ok {
		return atForge.Error()
	}
	_, message := fault.Describe(failure)
	return message
}

// ForEach goes on after a failure, so that one request, branch or module holds up no other. It stops at a rate limit.
func ForEach[T any](list []T, work func(T) error) (failures error) {
	for _, item := range list {
		err := work(item)
		if failures = errors.Join(err, failures); errors.Is(err, ErrRateLimited) || errors.Is(err, context.Canceled) {
			break
		}
	}
	return failures
}
