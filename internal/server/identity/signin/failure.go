package signin

import (
	"cmp"
	"context"
	"errors"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/clientip"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// recordFailure puts a failed sign-in in the audit log, and returns the refusal.
func (s *Service) recordFailure(ctx context.Context, userID, detail string, refusal error) error {
	return cmp.Or(audit.Record(ctx, s.DB, audit.Anonymous, "", "user.sign-in-failed", userID, detail), refusal)
}

// recordUnthrottledFailure is recordFailure for the ways of signing in that anyone may try without end.
// It records only the first hundred of an address in each window, so that nobody can fill the disk.
func (s *Service) recordUnthrottledFailure(ctx context.Context, detail string, refusal error) error {
	if err := s.DB.Exec(ctx, `DELETE FROM password_attempts WHERE expires_at < $1`, store.Now()); err != nil {
		return err
	}
	_, err := s.count(ctx, auth.HashSecret("failures "+clientip.Network(ctx)), suspiciousAttempts)
	if errors.Is(err, errThrottled) {
		return refusal
	} else if err != nil {
		return err
	}
	return s.recordFailure(ctx, "", detail, refusal)
}
