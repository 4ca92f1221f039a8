package auth

import (
	"context"
	"slices"

	"loam/internal/server/base/store"
)

// Sees reports whether a subject of the team's organization may know of the team.
func (s *Subject) Sees(team Team) bool {
	return !team.Secret || s.Has(Own, team.Organization) || slices.Contains(s.TeamIDs(), team.ID)
}

// visibleTeams returns the condition that the subject Sees a row of teams.
func visibleTeams(who *Subject, organization string, args *store.Args) string {
	if who.Has(Own, organization) {
		return "TRUE"
	}
	return `(NOT secret OR id IN ` + args.List(who.TeamIDs()) + `)`
}

// VisibleSeats lists the teams of some memberships in one organization, without those that the subject may not know of.
func (s *Service) VisibleSeats(ctx context.Context, who *Subject, membershipIDs ...string) ([]Seat, error) {
	seats, err := s.SeatsOfMembers(ctx, membershipIDs...)
	if len(seats) == 0 {
		return nil, err
	}
	var hidden []string
	args := store.Args{seats[0].Organization}
	query := `SELECT id FROM teams WHERE organization = $1 AND NOT ` + visibleTeams(who, seats[0].Organization, &args)
	err = s.DB.Select(ctx, &hidden, query, args...)
	return slices.DeleteFunc(seats, func(seat Seat) bool { return slices.Contains(hidden, seat.TeamID) }), err
}

// ManagesTokensOf reports whether the subject may make and revoke a team's tokens. A token of the team may not, or it would never end.
func (s *Subject) ManagesTokensOf(team Team) bool {
	return s.Has(Own, team.Organization) || team.MemberTokens && !isTeam(s.ID) && slices.Contains(s.TeamIDs(), team.ID)
}
