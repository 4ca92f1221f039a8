package auth

import (
	"context"
	"regexp"

	"loam/internal/server/audit"
	"loam/internal/server/fault"
	"loam/internal/server/store"
)

// Organization holds teams and workspaces. Nothing is shared between two of them.
type Organization struct {
	Name      string     `db:"name" json:"name"`
	Email     string     `db:"email" json:"email"`
	CreatedAt store.Time `db:"created_at" json:"created-at"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,254}$`)

// CheckName accepts the names that can stand in a URL as they are.
func CheckName(what, name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalid.Errorf("the name of %s has 1 to 255 letters, digits, hyphens, underscores and dots, and does not begin with a dot", what)
	}
	return nil
}

// CreateOrganization makes an organization with an empty team of owners.
func (s *Service) CreateOrganization(ctx context.Context, who *Subject, name, email string) (*Organization, error) {
	if !who.Admin {
		return nil, fault.Forbidden.Errorf("only an administrator of the server may create an organization")
	}
	if err := CheckName("an organization", name); err != nil {
		return nil, err
	}
	org := &Organization{name, email, store.Now()}
	return org, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Insert(ctx, "organizations", org); err != nil {
			return err
		}
		if err := s.DB.Insert(ctx, "teams", Team{ID: store.NewID("team"), Organization: name, Name: Owners}); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, name, "organization.create", name, "")
	})
}

// Organization returns one in which the subject has a power.
func (s *Service) Organization(ctx context.Context, who *Subject, name string, power Power) (*Organization, error) {
	if err := who.Need(power, name); err != nil {
		return nil, err
	}
	var org Organization
	return &org, s.DB.Get(ctx, &org, `SELECT * FROM organizations WHERE name = $1`, name)
}
