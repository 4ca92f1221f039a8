// Package account ties users to their accounts at forges, so that a comment can speak for a user.
//
// A tie takes both sides. The user names the account here and gets a code, and that account posts the code in a comment.
// So equal names prove nothing, and a code is of no use to anyone who copies it. A tie holds for one connection.
package account

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
)

const (
	codeLife = time.Hour
	maxName  = 255
	// isCurrent is false for a tie a once its connection leads to another forge, whose accounts have the same numbers.
	isCurrent = `a.api_url = (SELECT api_url FROM vcs_connections WHERE id = a.connection_id)`
)

// Service keeps the ties.
type Service struct {
	DB       *store.DB
	Accounts *auth.Service
}

// Tie is how a user stands with one connection.
type Tie struct {
	ConnectionID   string `db:"connection_id"`
	ConnectionName string `db:"connection_name"`
	ForgeURL       string `db:"http_url"`
	// AccountName is empty if the user has named no account. Code is empty once that has posted it.
	AccountName string `db:"account_name"`
	Code        string `db:"code"`
}

func needUser(who *auth.Subject, organization string) error {
	if err := who.Need(auth.Belong, organization); err != nil {
		return err
	} else if who.ActorType() != "user" {
		return fault.Forbidden.Errorf("only a user can have an account at a forge")
	}
	return nil
}

// List has an entry for each connection of an organization.
func (s *Service) List(ctx context.Context, who *auth.Subject, organization string) (ties []Tie, err error) {
	if err := needUser(who, organization); err != nil {
		return nil, err
	}
	err = s.DB.Select(ctx, &ties, `SELECT c.id AS connection_id, c.name AS connection_name, c.http_url,
			COALESCE(a.account_name, '') AS account_name, COALESCE(a.code, '') AS code
		FROM vcs_connections c LEFT JOIN forge_accounts a
			ON a.connection_id = c.id AND a.user_id = $1 AND a.api_url = c.api_url AND (a.account_id <> 0 OR a.expires_at > $2)
		WHERE c.organization = $3 AND NOT c.deleted ORDER BY c.name, c.id`, who.ID, store.Now(), organization)
	return ties, err
}

// Claim ends any tie that the user has through a connection, and returns the code for a new one.
func (s *Service) Claim(ctx context.Context, who *auth.Subject, connectionID, accountName string) (code string, err error) {
	accountName, code = strings.TrimPrefix(accountName, "@"), strings.ToLower(rand.Text())
	return code, s.replace(ctx, who, connectionID, "forge-account.claim", accountName, func(ctx context.Context) error {
		if accountName == "" || len(accountName) > maxName {
			return fault.Invalid.Errorf("give the name of your account at the forge")
		}
		return s.DB.Exec(ctx, `INSERT INTO forge_accounts (connection_id, user_id, api_url, account_name, account_id, code, expires_at)
			VALUES ($1, $2, (SELECT api_url FROM vcs_connections WHERE id = $1), $3, 0, $4, $5)`, connectionID, who.ID, accountName, code, store.Now().Add(codeLife))
	})
}

// Drop ends the user's tie through a connection.
func (s *Service) Drop(ctx context.Context, who *auth.Subject, connectionID string) error {
	return s.replace(ctx, who, connectionID, "forge-account.drop", "", func(context.Context) error { return nil })
}

func (s *Service) replace(ctx context.Context, who *auth.Subject, connectionID, action, detail string, insert func(context.Context) error) error {
	var organization string
	if err := s.DB.Get(ctx, &organization, `SELECT organization FROM vcs_connections WHERE id = $1 AND NOT deleted`, connectionID); err != nil {
		return err
	}
	if err := needUser(who, organization); err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, organization, action, connectionID, detail, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `DELETE FROM forge_accounts WHERE connection_id = $1 AND user_id = $2`, connectionID, who.ID); err != nil {
			return err
		}
		return insert(ctx)
	})
}

// Confirm makes the tie for a code that an account has posted. It fails with a fault.NotFound unless the code was made for that account.
func (s *Service) Confirm(ctx context.Context, organization, connectionID string, account forge.User, code string) error {
	who, err := s.subject(ctx, `connection_id = $1 AND account_id = 0 AND code = $2 AND LOWER(account_name) = LOWER($3) AND expires_at > $4`,
		connectionID, code, account.Name, store.Now())
	if err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, organization, "forge-account.confirm", connectionID, account.Name, func(ctx context.Context) error {
		if err := s.DB.Exec(ctx, `DELETE FROM forge_accounts WHERE connection_id = $1 AND account_id = $2 AND code = ''`, connectionID, account.ID); err != nil {
			return err
		}
		return s.DB.Exec(ctx, `UPDATE forge_accounts SET account_id = $1, code = '' WHERE connection_id = $2 AND user_id = $3 AND code = $4`,
			account.ID, connectionID, who.ID, code)
	})
}

// UserOf returns the user for whom an account speaks, or a fault.NotFound.
func (s *Service) UserOf(ctx context.Context, connectionID string, accountID int64) (*auth.Subject, error) {
	return s.subject(ctx, `connection_id = $1 AND account_id = $2 AND account_id <> 0`, connectionID, accountID)
}

func (s *Service) subject(ctx context.Context, condition string, args ...any) (*auth.Subject, error) {
	var userID string
	if err := s.DB.Get(ctx, &userID, `SELECT user_id FROM forge_accounts a WHERE `+isCurrent+` AND `+condition, args...); err != nil {
		return nil, err
	}
	return s.Accounts.SubjectOf(ctx, userID)
}
