package signin

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"loam/internal/server/fault"
	"loam/internal/server/store"
)

// How many wrong passwords are heard in one window.
const (
	attemptWindow      = 10 * time.Minute
	attemptsPerName    = 10
	attemptsPerAddress = 100
)

var errThrottled = fault.Kind(http.StatusTooManyRequests).Errorf("there have been too many wrong passwords; try again in ten minutes")

// throttled runs the check of a password, unless too many have failed for that name or from that address.
// An attempt is counted before it is checked, so that many at once gain nothing. Names count whether or not a user has them.
func (s *Service) throttled(ctx context.Context, username, remoteAddress string, check func() error) error {
	name, address := digest("name "+username), digest("address "+network(remoteAddress))
	err := s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `DELETE FROM password_attempts WHERE expires_at < $1`, store.Now()); err != nil {
			return err
		}
		if err := s.count(ctx, address, attemptsPerAddress); err != nil {
			return err
		}
		return s.count(ctx, name, attemptsPerName)
	})
	if err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	if err := s.DB.Exec(ctx, `DELETE FROM password_attempts WHERE subject = $1`, name); err != nil {
		return err
	}
	return s.DB.Exec(ctx, `UPDATE password_attempts SET attempts = attempts - 1 WHERE subject = $1`, address)
}

func (s *Service) count(ctx context.Context, subject string, limit int) error {
	counted, err := s.DB.Change(ctx, `INSERT INTO password_attempts (subject, attempts, expires_at) VALUES ($1, 1, $2)
		ON CONFLICT (subject) DO UPDATE SET attempts = password_attempts.attempts + 1 WHERE password_attempts.attempts < $3`,
		subject, store.Now().Add(attemptWindow), limit)
	if err == nil && !counted {
		return errThrottled
	}
	return err
}

// network is what one party has: an IPv4 address, or a whole /64.
func network(remoteAddress string) string {
	parsed, _ := netip.ParseAddrPort(remoteAddress) // those that are not addresses count as one
	host := parsed.Addr().Unmap()
	if host.Is6() {
		return netip.PrefixFrom(host, 64).Masked().String()
	}
	return host.String()
}
