package auth

import (
	"context"
	"net/mail"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

const (
	// LinkLife is how long the link of an invitation works.
	LinkLife = 7 * 24 * time.Hour
	// InvitationPath is followed by the secret of a link.
	InvitationPath = "/invitations/"

	longestEmail = 254
)

var errNoInvitation = fault.NotFound.Errorf("this invitation has been used or revoked, or has expired; ask an owner for a new link")

// Invitations keeps the memberships that nobody has taken up yet. The server sends no mail: an owner passes the link on.
type Invitations struct{ Accounts *Service }

// Invitation is a Membership that is Invited.
type Invitation struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	Email        string `db:"email"`
	// Hash is that of the link's secret. The link works until it expires, or its maker is no longer an owner.
	Hash          string     `db:"hash"`
	LinkMakerID   string     `db:"link_maker_id"`
	LinkExpiresAt store.Time `db:"link_expires_at"`
}

func (i *Invitation) newLink(who *Subject) (secret string) {
	secret = NewSecret()
	i.Hash, i.LinkMakerID, i.LinkExpiresAt = HashSecret(secret), who.ID, store.Now().Add(LinkLife)
	return secret
}

func checkEmail(email string) error {
	if address, err := mail.ParseAddress(email); err != nil || address.Address != email || len(email) > longestEmail {
		return fault.Invalid.Errorf("%q is not an email address", email)
	}
	return nil
}

// Invite adds the user who has an email address to an organization and some of its teams.
// If no user has it, the membership is Invited, and comes with the secret of its link.
func (s Invitations) Invite(ctx context.Context, who *Subject, organization, email string, teamIDs []string) (m *Membership, secret string, err error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, Own); err != nil {
		return nil, "", err
	}
	if err := checkEmail(email); err != nil {
		return nil, "", err
	}
	err = s.Accounts.DB.Tx(ctx, func(ctx context.Context) error {
		var users []User
		var id string
		switch err = s.Accounts.DB.Select(ctx, &users, `SELECT * FROM users WHERE LOWER(email) = LOWER($1)`, email); {
		case err != nil:
		case len(users) == 0:
			id, secret, err = s.create(ctx, who, organization, email)
		case len(users) == 1:
			id, err = s.addUser(ctx, who, organization, &users[0])
		default:
			err = fault.Invalid.Errorf("%d users have the address %q: add the right one to a team by name", len(users), email)
		}
		if err != nil {
			return err
		}
		for _, teamID := range teamIDs {
			if err := s.AddToTeam(ctx, who, teamID, id); err != nil {
				return err
			}
		}
		m, err = s.Accounts.Membership(ctx, who, id, Own)
		return err
	})
	return m, secret, err
}

func (s Invitations) create(ctx context.Context, who *Subject, organization, email string) (id, secret string, _ error) {
	db := s.Accounts.DB
	var taken bool
	if err := db.Get(ctx, &taken, `SELECT EXISTS (`+selectMemberships+` WHERE organization = $1 AND LOWER(email) = LOWER($2))`, organization, email); err != nil {
		return "", "", err
	} else if taken {
		return "", "", fault.Invalid.Errorf("%s has already been invited", email)
	}
	invitation := &Invitation{ID: store.NewID("ou"), Organization: organization, Email: email}
	secret = invitation.newLink(who)
	return invitation.ID, secret, audit.Do(ctx, db, who.Actor, organization, "invitation.create", invitation.ID, email, func(ctx context.Context) error {
		return db.Insert(ctx, "invitations", invitation)
	})
}

func (s Invitations) addUser(ctx context.Context, who *Subject, organization string, user *User) (id string, _ error) {
	added, err := s.Accounts.ensureMembership(ctx, organization, user.ID)
	if added {
		err = audit.Record(ctx, s.Accounts.DB, who.Actor, organization, "membership.create", user.ID, user.Username)
	}
	if err == nil {
		err = s.Accounts.DB.Get(ctx, &id, `SELECT id FROM memberships WHERE organization = $1 AND user_id = $2`, organization, user.ID)
	}
	return id, err
}

// AddToTeam is AddMembers by the IDs of memberships, which may be Invited.
func (s Invitations) AddToTeam(ctx context.Context, who *Subject, teamID string, membershipIDs ...string) error {
	return s.changeTeam(ctx, who, teamID, membershipIDs, s.Accounts.AddMembers, "team.add-members",
		`INSERT INTO invitation_teams (invitation_id, team_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`)
}

// RemoveFromTeam is RemoveMembers by the IDs of memberships, which may be Invited.
func (s Invitations) RemoveFromTeam(ctx context.Context, who *Subject, teamID string, membershipIDs ...string) error {
	return s.changeTeam(ctx, who, teamID, membershipIDs, s.Accounts.RemoveMembers, "team.remove-members",
		`DELETE FROM invitation_teams WHERE invitation_id = $1 AND team_id = $2`)
}

func (s Invitations) changeTeam(ctx context.Context, who *Subject, teamID string, membershipIDs []string,
	changeUsers func(context.Context, *Subject, string, ...string) error, action, changeInvitation string,
) error {
	team, err := s.Accounts.Team(ctx, who, teamID, Own)
	if err != nil {
		return err
	}
	return s.Accounts.DB.Tx(ctx, func(ctx context.Context) error {
		var usernames []string
		for _, id := range membershipIDs {
			m, err := s.Accounts.Membership(ctx, who, id, Own)
			switch {
			case err != nil:
				return err
			case m.Organization != team.Organization:
				return fault.Invalid.Errorf("the team %s is in another organization", team.Name)
			case !m.Invited:
				usernames = append(usernames, m.Username)
				continue
			}
			changed, err := s.Accounts.DB.Change(ctx, changeInvitation, id, teamID)
			if changed {
				err = audit.Record(ctx, s.Accounts.DB, who.Actor, team.Organization, action, teamID, team.Name+": "+m.Email+" (invited)")
			}
			if err != nil {
				return err
			}
		}
		return changeUsers(ctx, who, teamID, usernames...)
	})
}

// NewLink gives an invitation another link, in place of the one that it had.
func (s Invitations) NewLink(ctx context.Context, who *Subject, id string) (m *Membership, secret string, err error) {
	if m, err = s.Accounts.Membership(ctx, who, id, Own); err != nil {
		return nil, "", err
	} else if !m.Invited {
		return nil, "", fault.Conflict.Errorf("%s is a member already", m.Username)
	}
	invitation := &Invitation{ID: id, Organization: m.Organization, Email: m.Email}
	secret = invitation.newLink(who)
	return m, secret, audit.Do(ctx, s.Accounts.DB, who.Actor, m.Organization, "invitation.new-link", id, m.Email, func(ctx context.Context) error {
		return s.Accounts.DB.Update(ctx, "invitations", id, invitation)
	})
}

// ByLink returns the invitation whose link has that secret, and still works.
func (s Invitations) ByLink(ctx context.Context, secret string) (*Invitation, error) {
	var invitation Invitation
	maker := System
	err := s.Accounts.DB.Get(ctx, &invitation, `SELECT * FROM invitations WHERE hash = $1 AND link_expires_at > $2`, HashSecret(secret), store.Now())
	if err == nil && invitation.LinkMakerID != System.ID {
		maker, err = s.Accounts.SubjectOf(ctx, invitation.LinkMakerID)
	}
	if fault.NotFound.Is(err) || err == nil && !maker.Has(Own, invitation.Organization) {
		return nil, errNoInvitation
	}
	return &invitation, err
}

// Accept uses up a link, and makes the user a member.
func (s Invitations) Accept(ctx context.Context, user *User, secret string) (*Invitation, error) {
	invitation, err := s.ByLink(ctx, secret)
	if err != nil {
		return nil, err
	}
	return invitation, s.accept(ctx, user, invitation)
}

// AcceptByEmail takes up the invitations to a user's address, which an administrator has entered or the identity provider has verified.
func (s Invitations) AcceptByEmail(ctx context.Context, user *User) error {
	var invitations []*Invitation
	if err := s.Accounts.DB.Select(ctx, &invitations, `SELECT * FROM invitations WHERE LOWER(email) = LOWER($1)`, user.Email); err != nil {
		return err
	}
	for _, invitation := range invitations {
		if err := s.accept(ctx, user, invitation); fault.NotFound.Ignore(err) != nil {
			return err
		}
	}
	return nil
}

func (s Invitations) accept(ctx context.Context, user *User, i *Invitation) error {
	db := s.Accounts.DB
	return audit.Do(ctx, db, user.Actor(), i.Organization, "invitation.accept", i.ID, i.Email, func(ctx context.Context) error {
		if err := db.Hold(ctx, new(string), `SELECT id FROM invitations WHERE hash = $1`, i.Hash); fault.NotFound.Is(err) {
			return errNoInvitation
		} else if err != nil {
			return err
		}
		if err := db.Exec(ctx, `INSERT INTO memberships (id, organization, user_id, invited_as) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			i.ID, i.Organization, user.ID, i.Email); err != nil {
			return err
		}
		if err := db.Exec(ctx, `INSERT INTO team_members (user_id, team_id) SELECT $1, team_id FROM invitation_teams WHERE invitation_id = $2 ON CONFLICT DO NOTHING`,
			user.ID, i.ID); err != nil {
			return err
		}
		return db.Exec(ctx, `DELETE FROM invitations WHERE id = $1`, i.ID)
	})
}
