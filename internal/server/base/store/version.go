package store

import (
	"context"
	"crypto/sha256"
	"fmt"

	"loam/internal/server/base/fault"
)

// Version stands for what something was when it was read. It keeps a change that was
// chosen then from undoing what others have done since.
type Version string

// VersionOf differs for different values. They must hold no pointer, and no secret in clear.
func VersionOf(values ...any) Version {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return Version(fmt.Sprintf("%x", sum[:12]))
}

type versionKey struct{}

// IfVersion makes a change depend on the version that its maker has seen, as If-Match does in HTTP.
func IfVersion(ctx context.Context, seen Version) context.Context {
	return context.WithValue(ctx, versionKey{}, seen)
}

// AnyVersion undoes IfVersion, for what follows from a change whose own version has been checked.
func AnyVersion(ctx context.Context) context.Context {
	return context.WithValue(ctx, versionKey{}, nil)
}

// StaleError is a fault.Conflict that comes of IfVersion.
type StaleError struct{ error }

func (e StaleError) Unwrap() error { return e.error }

// Check fails if the context depends on another version. Call it while the row is held.
// The change is a clause, such as "the settings have been changed".
func (v Version) Check(ctx context.Context, change string) error {
	if seen, ok := ctx.Value(versionKey{}).(Version); ok && seen != v {
		return StaleError{fault.Conflict.Errorf("%s since you opened this page, so nothing was done", change)}
	}
	return nil
}
