package auth

import (
	"context"
	"sync"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
)

const (
	shortestPassword = 10
	longestPassword  = 72 // bcrypt's limit, in bytes
)

// ErrWrongPassword does not tell whether the user exists.
var ErrWrongPassword = fault.Anonymous.Errorf("the name or the password is wrong")

// ErrNoPasswords is the answer to any password while they are switched off.
var ErrNoPasswords = fault.Forbidden.Errorf("passwords are switched off on this server; use single sign-on")

// decoy is checked when there is no hash, so that the answer takes as long.
var decoy = sync.OnceValue(func() string {
	hash, _ := hashPassword(NewSecret()) // its length is valid
	return hash
})

func hashPassword(password string) (string, error) {
	if utf8.RuneCountInString(password) < shortestPassword || len(password) > longestPassword {
		return "", fault.Invalid.Errorf("a password has at least %d characters, and at most %d bytes", shortestPassword, longestPassword)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// SetPassword is an administrator's reset of another user's password.
func (s *Service) SetPassword(ctx context.Context, who *Subject, userID, password string) error {
	user, err := s.OtherUser(ctx, who, userID)
	if err != nil {
		return err
	}
	return s.StorePassword(ctx, who.Actor, user, password)
}

// StorePassword gives a user a password, for a caller that has checked who asks.
func (s *Service) StorePassword(ctx context.Context, by audit.Actor, user *User, password string) error {
	if s.NoPasswords {
		return ErrNoPasswords
	}
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, by, "", "user.set-password", user.ID, user.Username, func(ctx context.Context) error {
		return s.DB.Exec(ctx, `UPDATE users SET password_hash = $1 WHERE id = $2`, hash, user.ID)
	})
}

// CheckPassword returns the user who has that name and password.
func (s *Service) CheckPassword(ctx context.Context, username, password string) (*User, error) {
	user, err := s.UserNamed(ctx, username)
	if fault.NotFound.Ignore(err) != nil {
		return nil, err
	}
	hash := decoy()
	if user != nil && user.PasswordHash != "" {
		hash = user.PasswordHash
	}
	if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil || len(password) > longestPassword {
		return nil, ErrWrongPassword
	}
	return user, nil
}
