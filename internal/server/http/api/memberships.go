package api

import (
	"net/http"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
)

func (a *teamHandlers) membershipRoutes() []Route {
	return []Route{
		tfe("GET organizations/{org}/organization-memberships", a.listMemberships).filtering("filter[email]", "filter[status]").including("user", "teams"),
		tfe("POST organizations/{org}/organization-memberships", a.createMembership),
		tfe("GET organization-memberships/{membership}", a.showMembership).including("user", "teams"),
		tfe("DELETE organization-memberships/{membership}", func(c *call) error {
			return c.done(a.Accounts.DeleteMembership(c, c.who, c.param("membership")))
		}),
		tfe("POST organization-memberships/{membership}/actions/new-link", a.newLink),
	}
}

func (a *teamHandlers) invitations() auth.Invitations { return auth.Invitations{Accounts: a.Accounts} }

// The statuses of a membership.
const (
	activeMember  = "active"
	invitedMember = "invited"
)

// memberResource makes up a nameless user for an invitation, since clients count on every membership having one.
func memberResource(m auth.Membership) resource {
	if m.Invited {
		m.UserID = "user-" + strings.TrimPrefix(m.ID, "ou-")
	}
	return userResource(auth.User{ID: m.UserID, Username: m.Username, Email: m.Email})
}

// membershipResource relates to the member's teams among seats. With none it says nothing of teams.
func membershipResource(m auth.Membership, seats []auth.Seat) resource {
	return membershipWithLink(m, seats, "")
}

func membershipWithLink(m auth.Membership, seats []auth.Seat, link string) resource {
	status := activeMember
	if m.Invited {
		status = invitedMember
	}
	user := one("users", memberResource(m).ID)
	user.loaded = []resource{memberResource(m)}
	r := resource{
		Type: "organization-memberships", ID: m.ID,
		Attributes: struct {
			Status string `json:"status"`
			Email  string `json:"email"`
			Link   string `json:"invitation-url,omitzero"`
		}{status, m.Email, link},
		Relationships: relations{"organization": one("organizations", m.Organization), "user": user},
	}
	var teams []string
	for _, seat := range seats {
		if seat.ID == m.ID {
			teams = append(teams, seat.TeamID)
		}
	}
	if teams != nil {
		r.Relationships["teams"] = many("teams", teams...)
	}
	return r
}

func (a *teamHandlers) listMemberships(c *call) error {
	filter := auth.MemberFilter{NameFilter: c.nameFilter("filter[email]")}
	switch status := c.query("filter[status]"); status {
	case "":
	case activeMember, invitedMember:
		filter.Invited = new(status == invitedMember)
	default:
		return fault.Invalid.Errorf("the status of a membership is %s or %s; %q is not supported", activeMember, invitedMember, status)
	}
	page, err := a.Accounts.Memberships(c, c.who, c.param("org"), filter, c.page())
	if err != nil {
		return err
	}
	seats, err := a.Accounts.VisibleSeats(c, c.who, each(page.Items, func(m auth.Membership) string { return m.ID })...)
	if err != nil {
		return err
	}
	return showPage(c, page, func(m auth.Membership) resource { return membershipResource(m, seats) })
}

func (a *teamHandlers) createMembership(c *call) error {
	var given struct {
		Email string `json:"email"`
	}
	in, err := readInto(c, &given, "teams")
	if err != nil {
		return err
	}
	m, secret, err := a.invitations().Invite(c, c.who, c.param("org"), given.Email, idsOf(in.Relationships["teams"].Data))
	if err != nil {
		return err
	}
	return a.answerInvitation(c, *m, secret)
}

func (a *teamHandlers) newLink(c *call) error {
	m, secret, err := a.invitations().NewLink(c, c.who, c.param("membership"))
	if err != nil {
		return err
	}
	return a.answerInvitation(c, *m, secret)
}

// answerInvitation includes the user unasked, as HCP Terraform does. No other answer has the link.
func (a *teamHandlers) answerInvitation(c *call, m auth.Membership, secret string) error {
	seats, err := a.Accounts.VisibleSeats(c, c.who, m.ID)
	if err != nil {
		return err
	}
	var link string
	if secret != "" {
		link = c.api.URL.JoinPath(auth.InvitationPath, secret).String()
	}
	r := membershipWithLink(m, seats, link)
	return c.sendDocument(http.StatusCreated, document{Data: r, Included: []resource{memberResource(m)}}, r)
}

func (a *teamHandlers) showMembership(c *call) error {
	m, err := a.Accounts.Membership(c, c.who, c.param("membership"), auth.Belong)
	if err != nil {
		return err
	}
	seats, err := a.Accounts.VisibleSeats(c, c.who, m.ID)
	if err != nil {
		return err
	}
	return c.show(membershipResource(*m, seats))
}
