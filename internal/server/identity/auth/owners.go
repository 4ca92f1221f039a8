package auth

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// keepingOwners runs a change that takes a user out of teams, and fails if it leaves one of the user's organizations
// without an owner. Call it in a transaction. It holds those teams, so that two owners cannot remove each other at once.
func (s *Service) keepingOwners(ctx context.Context, userID string, change func() error) error {
	var owned []Team
	err := s.DB.Select(ctx, &owned, `SELECT * FROM teams WHERE name = $1 AND id IN (SELECT team_id FROM team_members WHERE user_id = $2) ORDER BY id`, Owners, userID)
	if err != nil {
		return err
	}
	for _, team := range owned {
		if err := s.DB.Hold(ctx, new(string), `SELECT id FROM teams WHERE id = $1`, team.ID); err != nil {
			return err
		}
	}
	if err := change(); err != nil {
		return err
	}
	for _, team := range owned {
		var remains bool
		if err := s.DB.Get(ctx, &remains, `SELECT EXISTS (SELECT 1 FROM team_members WHERE team_id = $1)`, team.ID); err != nil {
			return err
		}
		if !remains {
			return fault.Invalid.Errorf("that is the last owner of the organization %s: add another to the team %s first", team.Organization, Owners)
		}
	}
	return nil
}

// OwnersOf returns an organization's team of owners.
func OwnersOf(ctx context.Context, db *store.DB, organization string) (owners Team, err error) {
	err = db.Get(ctx, &owners, `SELECT * FROM teams WHERE organization = $1 AND name = $2`, organization, Owners)
	return owners, err
}
