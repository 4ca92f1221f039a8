package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"loam/internal/base/sleep"
	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// Rechecks keeps asking the identity provider about its users. One whom it refuses loses their sessions and tokens.
// One of whom it says nothing keeps them, but they work only until the user's ConfirmedUntil.
type Rechecks struct{ Sessions *Service }

// refreshToken is what lets the server ask about a user who is not there.
type refreshToken struct {
	UserID  string `db:"user_id"`
	Issuer  string `db:"issuer"`
	Subject string `db:"subject"`
	// ClientID keeps a token from being sent for another client, whose refusal would say nothing of the user.
	ClientID string `db:"client_id"`
	Sealed   []byte `db:"sealed"`
	// CheckedAt changes with each sign-in and each check, so a check can tell that it has been overtaken.
	CheckedAt store.Time `db:"checked_at"`
}

func refreshLabel(userID string) string { return "the refresh token of " + userID }

// signedIn notes a sign-in. Some providers give a refresh token only the first time, so without one the earlier one stays.
func (r Rechecks) signedIn(ctx context.Context, userID, subject string, token *oauth2.Token) error {
	s := r.Sessions
	return s.DB.Tx(ctx, func(ctx context.Context) (err error) {
		if token.RefreshToken != "" {
			err = s.DB.Exec(ctx, `INSERT INTO refresh_tokens (user_id, issuer, subject, client_id, sealed, checked_at) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (user_id) DO UPDATE SET client_id = excluded.client_id, sealed = excluded.sealed, checked_at = excluded.checked_at`,
				userID, s.OIDC.Issuer, subject, s.OIDC.ClientID, s.DB.Seal(refreshLabel(userID), []byte(token.RefreshToken)), store.Now())
		}
		if err != nil {
			return err
		}
		return r.confirm(ctx, userID)
	})
}

// confirm leaves alone a user who has been detached meanwhile.
func (r Rechecks) confirm(ctx context.Context, userID string) error {
	return r.Sessions.DB.Exec(ctx, `UPDATE users SET confirmed_until = $1 WHERE id = $2 AND id IN (SELECT user_id FROM identities)`,
		store.Now().Add(r.Sessions.OIDC.trustFor()), userID)
}

// Watch checks users as they come due, until stop is called. Any number of servers may do so at once.
func (r Rechecks) Watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		every := r.Sessions.OIDC.checkEvery()
		for r.Sessions.OIDC.Issuer != "" {
			if err := r.Check(ctx, store.Now().Add(-every)); err != nil && ctx.Err() == nil {
				r.Sessions.Log.Error("cannot check users with the identity provider", "issuer", r.Sessions.OIDC.Issuer, "error", err)
			}
			if !sleep.For(ctx, min(every, time.Minute)) {
				return
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// Check asks about each user who was last checked before a time.
func (r Rechecks) Check(ctx context.Context, before store.Time) error {
	s := r.Sessions
	// Users from before the server kept this time get their first term now.
	if err := s.DB.Exec(ctx, `UPDATE users SET confirmed_until = $1 WHERE confirmed_until = 0 AND id IN (SELECT user_id FROM identities)`,
		store.Now().Add(s.OIDC.trustFor())); err != nil {
		return err
	}
	var due []refreshToken
	err := s.DB.Select(ctx, &due, `SELECT * FROM refresh_tokens WHERE issuer = $1 AND client_id = $2 AND checked_at < $3 ORDER BY checked_at`,
		s.OIDC.Issuer, s.OIDC.ClientID, before)
	if err != nil || len(due) == 0 {
		return err
	}
	p, err := s.OIDC.discover(ctx, "")
	if err != nil {
		return err
	}
	for _, kept := range due {
		// A check that is cut off could lose the next refresh token, after the provider has retired this one.
		if err := r.check(context.WithoutCancel(ctx), p, &kept); err != nil {
			s.Log.Warn("the identity provider has not confirmed a user", "user", kept.UserID, "error", err)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (r Rechecks) check(ctx context.Context, p *provider, kept *refreshToken) error {
	err := r.renew(ctx, p, kept)
	if errors.Is(err, errWithheld) {
		err = r.crossCheck(ctx, p, kept)
	}
	switch {
	case errors.Is(err, errUnknownUser):
		return r.endAccess(ctx, kept)
	case errors.Is(err, errOvertaken):
		return nil
	}
	return err
}

// crossCheck tells a disabled user from a broken provider. Gitea, for one, goes on refreshing a disabled user's
// tokens, and only withholds their profile. That counts as a refusal if it happens again after another user was served.
func (r Rechecks) crossCheck(ctx context.Context, p *provider, kept *refreshToken) error {
	var other refreshToken
	err := r.Sessions.DB.Get(ctx, &other, `SELECT t.* FROM refresh_tokens t JOIN users u ON u.id = t.user_id
		WHERE t.issuer = $1 AND t.client_id = $2 AND u.id <> $3 ORDER BY u.confirmed_until DESC LIMIT 1`, kept.Issuer, kept.ClientID, kept.UserID)
	if err == nil {
		if err := r.renew(ctx, p, &other); err != nil {
			return fmt.Errorf("it withholds their profile, and did not confirm another user either: %v", err) //nolint:errorlint // That error is not about this user.
		}
	} else if !fault.NotFound.Is(err) {
		return err
	}
	if err = r.renew(ctx, p, kept); errors.Is(err, errWithheld) {
		return errUnknownUser
	}
	return err
}

var errOvertaken = errors.New("another server has checked the user, or they have signed in")

// renew asks about a user, and brings their teams and their term up to date.
func (r Rechecks) renew(ctx context.Context, p *provider, kept *refreshToken) error {
	s, now := r.Sessions, max(store.Now(), kept.CheckedAt+1)
	claimed, err := s.DB.Change(ctx, `UPDATE refresh_tokens SET checked_at = $1 WHERE user_id = $2 AND checked_at = $3`, now, kept.UserID, kept.CheckedAt)
	if !claimed {
		return cmp.Or(err, errOvertaken)
	}
	kept.CheckedAt = now
	claims, err := r.ask(ctx, p, kept)
	if err != nil {
		return err
	}
	user, err := s.user(ctx, kept.UserID)
	if err != nil {
		return err
	}
	if err := s.syncGroups(ctx, user, claims); err != nil {
		return err
	}
	return r.confirm(ctx, user.ID)
}

func (r Rechecks) ask(ctx context.Context, p *provider, kept *refreshToken) (profile, error) {
	db := r.Sessions.DB
	secret, err := db.Unseal(refreshLabel(kept.UserID), kept.Sealed)
	if err != nil {
		return profile{}, err
	}
	token, err := p.refresh(ctx, string(secret))
	if err != nil {
		return profile{}, err
	}
	kept.Sealed = db.Seal(refreshLabel(kept.UserID), []byte(token.RefreshToken))
	if err := db.Exec(ctx, `UPDATE refresh_tokens SET sealed = $1 WHERE user_id = $2 AND checked_at = $3`, kept.Sealed, kept.UserID, kept.CheckedAt); err != nil {
		return profile{}, err
	}
	return p.refreshedProfile(ctx, kept.Subject, token)
}

// endAccess does nothing if the user has signed in since the check began.
func (r Rechecks) endAccess(ctx context.Context, kept *refreshToken) error {
	db := r.Sessions.DB
	user, err := r.Sessions.user(ctx, kept.UserID)
	if err != nil {
		return err
	}
	return db.Tx(ctx, func(ctx context.Context) error {
		if current, err := db.Change(ctx, `DELETE FROM refresh_tokens WHERE user_id = $1 AND checked_at = $2`, user.ID, kept.CheckedAt); !current {
			return err
		}
		if err := db.Exec(ctx, `UPDATE users SET confirmed_until = $1 WHERE id = $2`, kept.CheckedAt, user.ID); err != nil {
			return err
		}
		for _, table := range []string{"sessions", "login_codes"} {
			if err := db.Exec(ctx, `DELETE FROM `+table+` WHERE user_id = $1`, user.ID); err != nil {
				return err
			}
		}
		if err := r.Sessions.Accounts.RevokeAll(ctx, user.ID); err != nil {
			return err
		}
		return audit.Record(ctx, db, auth.IdentityProvider.Actor, "", "user.end-access", user.ID, user.Username+", whom the identity provider refuses")
	})
}

// Detach makes a user of the identity provider an ordinary one, for whom the provider need not speak.
func (r Rechecks) Detach(ctx context.Context, who *auth.Subject, userID string) error {
	s := r.Sessions
	user, err := s.Accounts.OtherUser(ctx, who, userID)
	if err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, "", "user.detach", userID, user.Username, func(ctx context.Context) error {
		if federated, err := s.DB.Change(ctx, `DELETE FROM identities WHERE user_id = $1`, userID); err != nil {
			return err
		} else if !federated {
			return fault.Conflict.Errorf("%s does not sign in through an identity provider", user.Username)
		}
		if err := s.DB.Exec(ctx, `DELETE FROM refresh_tokens WHERE user_id = $1`, userID); err != nil {
			return err
		}
		return s.DB.Exec(ctx, `UPDATE users SET confirmed_until = 0 WHERE id = $1`, userID)
	})
}

// ForgetRestored drops the refresh tokens of a backup. The provider may have retired them since, and would then seem to refuse everyone.
func (r Rechecks) ForgetRestored(ctx context.Context) error {
	return r.Sessions.DB.Exec(ctx, `DELETE FROM refresh_tokens`)
}
