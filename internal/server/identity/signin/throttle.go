package signin

import (
	"context"
	"net/http"
	"time"

	"loam/internal/server/base/clientip"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// AttemptWindow is the time over which wrong passwords are counted.
const AttemptWindow = 10 * time.Minute

// How many wrong passwords are heard in one window.
const (
	// attemptsPerCaller is for one name from one address, or from one browser that the user has signed in with.
	attemptsPerCaller = 10
	// After suspiciousAttempts for a name or from an address, a caller has one attempt, and after mostAttempts none.
	suspiciousAttempts = 100
	mostAttempts       = 1000
)

var errThrottled = fault.Kind(http.StatusTooManyRequests).Errorf("there have been too many wrong passwords; try again in ten minutes")

// attempt is one try of a password.
type attempt struct {
	// account is the name with its password's hash, so a new password starts every count of that name again.
	account string
	// device identifies a browser that has been this user's before, or else their sessions or their tokens. Strangers cannot use up its attempts.
	device string
}

// counters returns the key that counts this caller alone, and those that it shares with others.
func (a attempt) counters(ctx context.Context) (own string, shared []string) {
	if a.device != "" {
		return auth.HashSecret("device " + a.device + " " + a.account), nil
	}
	network := clientip.Network(ctx)
	return auth.HashSecret("caller " + network + " " + a.account), []string{auth.HashSecret("address " + network), auth.HashSecret("name " + a.account)}
}

// throttled runs the check of a password, unless too many have failed. An attempt is counted before
// it is checked, so that many at once gain nothing. Names count whether or not a user has them.
func (s *Service) throttled(ctx context.Context, a attempt, check func() error) error {
	own, shared := a.counters(ctx)
	limit := attemptsPerCaller
	err := s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `DELETE FROM password_attempts WHERE expires_at < $1`, store.Now()); err != nil {
			return err
		}
		for _, key := range shared {
			attempts, err := s.count(ctx, key, mostAttempts)
			if err != nil {
				return err
			}
			if attempts > suspiciousAttempts {
				limit = 1
			}
		}
		_, err := s.count(ctx, own, limit)
		return err
	})
	if err != nil {
		return err
	}
	if err := check(); fault.Anonymous.Is(err) && limit == 1 {
		return errThrottled
	} else if err != nil {
		return err
	}
	for _, key := range shared {
		if err := s.DB.Exec(ctx, `UPDATE password_attempts SET attempts = attempts - 1 WHERE subject = $1`, key); err != nil {
			return err
		}
	}
	return s.DB.Exec(ctx, `DELETE FROM password_attempts WHERE subject = $1`, own)
}

// count adds one to a counter that is below the limit, and returns it.
func (s *Service) count(ctx context.Context, key string, limit int) (attempts int, err error) {
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		return s.DB.Get(ctx, &attempts, `INSERT INTO password_attempts (subject, attempts, expires_at) VALUES ($1, 1, $2)
			ON CONFLICT (subject) DO UPDATE SET attempts = password_attempts.attempts + 1
			WHERE password_attempts.attempts < $3 RETURNING attempts`, key, store.Now().Add(AttemptWindow), limit)
	})
	if fault.NotFound.Is(err) {
		return 0, errThrottled
	}
	return attempts, err
}
