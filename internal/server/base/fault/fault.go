// Package fault holds the errors that are the caller's own doing. Their text may be
// shown to the caller; that of any other error goes only to the server's log.
package fault

import (
	"errors"
	"fmt"
	"net/http"
)

// Kind is a reason to refuse a request. Its value is the HTTP status that says so.
type Kind int

// The kinds of fault.
const (
	Malformed Kind = http.StatusBadRequest
	Anonymous Kind = http.StatusUnauthorized
	Forbidden Kind = http.StatusForbidden
	// NotFound also covers what the caller may not know to exist.
	NotFound Kind = http.StatusNotFound
	Conflict Kind = http.StatusConflict
	Gone     Kind = http.StatusGone
	TooLarge Kind = http.StatusRequestEntityTooLarge
	Invalid  Kind = http.StatusUnprocessableEntity
	// NoRoom is not the caller's doing, but the caller should know of it.
	NoRoom Kind = http.StatusInsufficientStorage
	// Unavailable asks the caller to try again later.
	Unavailable Kind = http.StatusServiceUnavailable
)

// Error is a refusal.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{k, fmt.Sprintf(format, args...)}
}

// Is reports whether err is a refusal of this kind.
func (k Kind) Is(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == k
}

// Ignore drops a refusal of this kind, and returns any other error as it is.
func (k Kind) Ignore(err error) error {
	if k.Is(err) {
		return nil
	}
	return err
}

// IsOutOfReach reports whether err says that something is missing, or that the caller may not have it.
func IsOutOfReach(err error) bool { return NotFound.Is(err) || Forbidden.Is(err) }

// Describe gives the status and the text with which to answer an error.
func Describe(err error) (status int, message string) {
	if e, ok := errors.AsType[*Error](err); ok {
		return int(e.Kind), e.Message
	}
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return int(TooLarge), fmt.Sprintf("the request is larger than the limit of %d bytes", e.Limit)
	}
	return http.StatusInternalServerError, "the server failed; its log has the cause"
}
