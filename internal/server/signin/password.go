package signin

import (
	"context"

	"loam/internal/server/auth"
	"loam/internal/server/fault"
)

// ByPassword begins a session. The address is the one that the request came from, with its port.
func (s *Service) ByPassword(ctx context.Context, username, password, address string) (string, error) {
	user, err := s.checkPassword(ctx, username, password, address)
	if err != nil {
		return "", err
	}
	return s.begin(ctx, user, "", "by password")
}

func (s *Service) checkPassword(ctx context.Context, username, password, address string) (user *auth.User, err error) {
	err = s.throttled(ctx, username, address, func() error {
		user, err = s.Accounts.CheckPassword(ctx, username, password)
		return err
	})
	return user, err
}

// ChangePassword ends all of a user's sessions, and begins a new one. A session alone does not suffice to replace a password.
func (s *Service) ChangePassword(ctx context.Context, who *auth.Subject, current, password, address string) (string, error) {
	user, err := s.user(ctx, who.ID)
	if err != nil {
		return "", err
	}
	if user.PasswordHash != "" {
		if _, err := s.checkPassword(ctx, user.Username, current, address); fault.Anonymous.Is(err) {
			return "", fault.Forbidden.Errorf("that is not your current password")
		} else if err != nil {
			return "", err
		}
	} else if federated, err := s.IsFederated(ctx, who); err != nil {
		return "", err
	} else if federated { // A password would outlast their account at the provider.
		return "", fault.Forbidden.Errorf("you sign in through the identity provider, so only an administrator can give you a password")
	}
	if err := s.Accounts.SetPassword(ctx, who, who.ID, password); err != nil {
		return "", err
	}
	if user, err = s.user(ctx, who.ID); err != nil {
		return "", err
	}
	return s.begin(ctx, user, "", "with a new password")
}

// ResetPassword gives another user a password, which ends their sessions.
func (s *Service) ResetPassword(ctx context.Context, who *auth.Subject, userID, password string) error {
	if userID == who.ID {
		return fault.Forbidden.Errorf("change your own password on your account's page")
	}
	return s.Accounts.SetPassword(ctx, who, userID, password)
}
