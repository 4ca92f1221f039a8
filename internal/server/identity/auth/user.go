package auth

import (
	"context"
	"fmt"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// User is a person's account.
type User struct {
	ID       string `db:"id"`
	Username string `db:"username"`
	Email    string `db:"email"`
	// PasswordHash is empty for a user who cannot sign in by password.
	PasswordHash string     `db:"password_hash"`
	Admin        bool       `db:"admin"`
	CreatedAt    store.Time `db:"created_at"`
	// ConfirmedUntil is when the identity provider's word for the user runs out. It is zero for a user who needs none.
	ConfirmedUntil store.Time `db:"confirmed_until"`
}

// ErrUnconfirmed is the answer to a user who is Unconfirmed.
var ErrUnconfirmed = fault.Anonymous.Errorf("the identity provider has not confirmed this account lately; use single sign-on on the server's pages, and try again")

// Unconfirmed reports whether the user has no access until the identity provider speaks for them again.
func (u *User) Unconfirmed() bool { return u.ConfirmedUntil != 0 && u.ConfirmedUntil <= store.Now() }

// Actor is the user in the audit log.
func (u *User) Actor() audit.Actor { return audit.Actor{ID: u.ID, Name: u.Username} }

// CreateUser makes an account. Without a password it can be used only through tokens.
func (s *Service) CreateUser(ctx context.Context, who *Subject, username, email, password string, admin bool) (_ *User, err error) {
	if err := who.NeedAdmin("create a user"); err != nil {
		return nil, err
	}
	if err := CheckName("a user", username); err != nil {
		return nil, err
	}
	if err := checkEmail(email); email != "" && err != nil {
		return nil, err
	}
	user := &User{ID: store.NewID("user"), Username: username, Email: email, Admin: admin, CreatedAt: store.Now()}
	if password != "" {
		if s.NoPasswords {
			return nil, ErrNoPasswords
		}
		if user.PasswordHash, err = hashPassword(password); err != nil {
			return nil, err
		}
	}
	return user, audit.Do(ctx, s.DB, who.Actor, "", "user.create", user.ID, user.auditText(), func(ctx context.Context) error {
		if err := s.claimServerName(ctx, "users", "username", username); err != nil {
			return err
		}
		return s.DB.Insert(ctx, "users", user)
	})
}

func (u *User) auditText() string { return fmt.Sprintf("%s, administrator: %t", u.Username, u.Admin) }

// User returns the subject's own account, or any for an administrator.
func (s *Service) User(ctx context.Context, who *Subject, id string) (*User, error) {
	if id != who.ID && !who.Admin {
		return nil, store.ErrNotFound
	}
	var user User
	return &user, s.DB.Get(ctx, &user, `SELECT * FROM users WHERE id = $1`, id)
}

// UserNamed finds an account by its name.
func (s *Service) UserNamed(ctx context.Context, username string) (*User, error) {
	var user User
	err := s.DB.Get(ctx, &user, `SELECT * FROM users WHERE username = $1`, username)
	if fault.NotFound.Is(err) {
		return nil, fault.NotFound.Errorf("there is no user %q", username)
	}
	return &user, err
}

// Users lists those whose name or email address holds search.
func (s *Service) Users(ctx context.Context, who *Subject, search string, page store.Page) (none store.Paged[User], _ error) {
	if err := who.NeedAdmin("list its users"); err != nil {
		return none, err
	}
	var args store.Args
	query := `SELECT * FROM users WHERE ` + userMatches(&args, search)
	return store.List[User](ctx, s.DB, page, query, "username", args...)
}

func userMatches(args *store.Args, search string) string {
	return args.Like("username || ' ' || email", "*"+search+"*")
}

// OtherUser is the account that an administrator changes. It is never their own, so that one always remains.
func (s *Service) OtherUser(ctx context.Context, who *Subject, id string) (*User, error) {
	if err := who.NeedAdmin("change its users"); err != nil {
		return nil, err
	}
	if id == who.ID {
		return nil, fault.Conflict.Errorf("only another administrator can do this to your account")
	}
	return s.User(ctx, who, id)
}

// SetAdmin makes a user an administrator of the server, or ends that.
func (s *Service) SetAdmin(ctx context.Context, who *Subject, id string, admin bool) (*User, error) {
	user, err := s.OtherUser(ctx, who, id)
	if err != nil || user.Admin == admin {
		return user, err
	}
	user.Admin = admin
	return user, audit.Do(ctx, s.DB, who.Actor, "", "user.update", id, user.auditText(), func(ctx context.Context) error {
		return s.DB.Exec(ctx, `UPDATE users SET admin = $1 WHERE id = $2`, admin, id)
	})
}

// SetEmail stores the address that an identity provider has verified for a user.
func (s *Service) SetEmail(ctx context.Context, id, email string) error {
	user, err := s.User(ctx, System, id)
	if err != nil || user.Email == email {
		return err
	}
	return audit.Do(ctx, s.DB, System.Actor, "", "user.update", id, user.Username+", email address: "+email, func(ctx context.Context) error {
		return s.DB.Exec(ctx, `UPDATE users SET email = $1 WHERE id = $2`, email, id)
	})
}

// DeleteUser removes an account with its tokens and memberships.
func (s *Service) DeleteUser(ctx context.Context, who *Subject, id string) error {
	user, err := s.OtherUser(ctx, who, id)
	if err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, "", "user.delete", id, user.Username, func(ctx context.Context) error {
		if err := s.RevokeAll(ctx, id); err != nil {
			return err
		}
		return s.keepingOwners(ctx, id, func() error { return s.DB.Exec(ctx, `DELETE FROM users WHERE id = $1`, id) })
	})
}
