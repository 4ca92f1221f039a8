package auth

import (
	"context"
	"regexp"
	"strings"
	"unicode"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,254}$`)

// CheckName accepts the names that can stand in a URL as they are.
func CheckName(what, name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalid.Errorf("the name of %s has 1 to 255 letters, digits, hyphens, underscores and dots, and does not begin with a dot", what)
	}
	return nil
}

// CheckLine accepts a short text that can stand in a list or a log.
func CheckLine(what, text string) error {
	if text == "" || len(text) > 255 || strings.ContainsFunc(text, unicode.IsControl) {
		return fault.Invalid.Errorf("%s is one line of 1 to 255 bytes", what)
	}
	return nil
}

// ClaimName refuses a new name if another row of the table has it in the organization, in any case. An object that is
// renamed gives its ID. Call it in the transaction that stores the name: no unique index can do this, since a database
// may hold such names from earlier releases, so those who claim a name take turns on the organization's row.
func ClaimName(ctx context.Context, db *store.DB, table, organization, id, name string) error {
	if err := HoldOrganization(ctx, db, organization); err != nil {
		return err
	}
	return needUnused(ctx, db, `SELECT name FROM `+table+` WHERE LOWER(name) = LOWER($1) AND organization = $2 AND id <> $3`, name, organization, id)
}

// claimServerName is ClaimName for a name that is unique on the whole server.
func (s *Service) claimServerName(ctx context.Context, table, column, name string) error {
	if err := s.DB.HoldServer(ctx); err != nil {
		return err
	}
	return needUnused(ctx, s.DB, `SELECT `+column+` FROM `+table+` WHERE LOWER(`+column+`) = LOWER($1)`, name)
}

func needUnused(ctx context.Context, db *store.DB, query string, args ...any) error {
	var taken []string
	if err := db.Select(ctx, &taken, query, args...); err != nil || len(taken) == 0 {
		return err
	}
	return fault.Invalid.Errorf("the name %s has already been taken, and a name must differ in more than upper and lower case", taken[0])
}
