package auth

import (
	"context"
	"errors"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// Organization holds teams and workspaces. Nothing is shared between two of them.
type Organization struct {
	Name      string     `db:"name" json:"name"`
	Email     string     `db:"email" json:"email"`
	CreatedAt store.Time `db:"created_at" json:"created-at"`
}

// CreateOrganization makes an organization with an empty team of owners.
func (s *Service) CreateOrganization(ctx context.Context, who *Subject, name, email string) (*Organization, error) {
	if err := who.NeedAdmin("create an organization"); err != nil {
		return nil, err
	}
	if err := CheckName("an organization", name); err != nil {
		return nil, err
	}
	org := &Organization{name, email, store.Now()}
	return org, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.claimServerName(ctx, "organizations", "name", name); err != nil {
			return err
		}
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

// Organizations lists those to which the subject belongs, and whose name or email address holds search.
func (s *Service) Organizations(ctx context.Context, who *Subject, search string, page store.Page) (store.Paged[Organization], error) {
	var args store.Args
	query := `SELECT * FROM organizations WHERE (` + args.Like("name", "*"+search+"*") + ` OR ` + args.Like("email", "*"+search+"*") + `)`
	if !who.Admin {
		query += ` AND name IN (SELECT organization FROM teams WHERE id IN ` + args.List(who.TeamIDs()) + `)`
	}
	return store.List[Organization](ctx, s.DB, page, query, "name", args...)
}

// UpdateOrganization changes an organization's email address.
func (s *Service) UpdateOrganization(ctx context.Context, who *Subject, name, email string) error {
	if org, err := s.Organization(ctx, who, name, Own); err != nil || org.Email == email {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, name, "organization.update", name, "", func(ctx context.Context) error {
		return s.DB.Exec(ctx, `UPDATE organizations SET email = $1 WHERE name = $2`, email, name)
	})
}

// DeleteOrganization removes one that has no workspaces, with all else that it holds.
func (s *Service) DeleteOrganization(ctx context.Context, who *Subject, name string) error {
	if _, err := s.Organization(ctx, who, name, Govern); err != nil {
		return err
	}
	err := audit.Do(ctx, s.DB, who.Actor, name, "organization.delete", name, "", func(ctx context.Context) error {
		if err := deleteTokensOf(ctx, s.DB, name); err != nil {
			return err
		}
		return s.DB.Exec(ctx, `DELETE FROM organizations WHERE name = $1`, name)
	})
	if errors.Is(err, store.ErrReference) {
		return fault.Conflict.Errorf("the organization %s still has workspaces: delete them first", name)
	}
	return err
}

// HoldOrganization is for the changes within an organization that must take turns. It lasts until the transaction ends.
func HoldOrganization(ctx context.Context, db *store.DB, name string) error {
	return db.Hold(ctx, new(string), `SELECT name FROM organizations WHERE name = $1`, name)
}
