package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// memberPages lists who is in an organization, and invites others.
type memberPages struct {
	URL         *url.URL
	Invitations auth.Invitations
}

func membersPath(organization string) string {
	return organizationPath(organization) + "/teams/members"
}

// peopleTabs leads between the pages on who may act in an organization.
func peopleTabs(v *visit) []tab {
	tabs := []tab{{Name: "Teams", Path: organizationPath(v.org) + "/teams"}, {Name: "Members", Path: membersPath(v.org)}}
	if v.who.Has(auth.Own, v.org) {
		tabs = append(tabs, tab{Name: "Tokens", Path: organizationTokensPath(v.org)})
	}
	return v.tabs(tabs...)
}

func (s *memberPages) memberRoutes() []Route {
	return []Route{
		page("GET "+membersPath("{org}"), inOrganization(s.showMembers)),
		page("POST "+membersPath("{org}"), inOrganization(func(v *visit) error {
			m, secret, err := s.Invitations.Invite(v, v.who, v.org, v.trimmed("email"), checkedTeams(v))
			return s.showLink(v, m, secret, err)
		})),
		page("POST /memberships/{membership}/link", func(v *visit) error {
			m, secret, err := s.Invitations.NewLink(v, v.who, v.param("membership"))
			return s.showLink(v, m, secret, err)
		}),
		page("POST /memberships/{membership}/delete", func(v *visit) error {
			return v.back(s.Invitations.Accounts.DeleteMembership(v, v.who, v.param("membership")), "They are out of the organization.")
		}),
	}
}

// checkedTeams reads the checkboxes that are named for the IDs of teams.
func checkedTeams(v *visit) (ids []string) {
	for _, name := range slices.Sorted(maps.Keys(v.r.PostForm)) {
		if strings.HasPrefix(name, "team-") {
			ids = append(ids, name)
		}
	}
	return ids
}

// showLink leads to the page of members, which shows the link of an invitation once.
func (s *memberPages) showLink(v *visit, m *auth.Membership, secret string, err error) error {
	switch {
	case err != nil:
		return err
	case !m.Invited:
		return v.done(nil, membersPath(m.Organization), m.Username+" has that address, and is now a member.")
	}
	v.answer.Link = s.URL.JoinPath(auth.InvitationPath, secret).String()
	return v.done(nil, membersPath(m.Organization), "Send this link to "+m.Email+". It works once, for "+auth.DescribeLife(auth.LinkLife)+", and for whoever has it.")
}

func (s *memberPages) showMembers(v *visit) error {
	accounts := s.Invitations.Accounts
	members, err := accounts.Memberships(v, v.who, v.org, auth.MemberFilter{NameFilter: store.NameFilter{Search: v.query("q")}}, v.page())
	if err != nil {
		return err
	}
	var ids []string
	for _, m := range members.Items {
		ids = append(ids, m.ID)
	}
	seats, seatsErr := accounts.VisibleSeats(v, v.who, ids...)
	teams, teamsErr := accounts.Teams(v, v.who, v.org, store.NameFilter{}, store.Page{Size: store.LargestPage})
	if err := cmp.Or(seatsErr, teamsErr); err != nil {
		return err
	}
	byMember := map[string][]auth.Seat{}
	for _, seat := range seats {
		byMember[seat.ID] = append(byMember[seat.ID], seat)
	}
	return v.show("members", "Members", struct {
		listing[auth.Membership]
		Seats map[string][]auth.Seat
		Teams []auth.Team
		Tabs  []tab
		Owner bool
	}{list(v, members), byMember, teams.Items, peopleTabs(v), v.who.Has(auth.Own, v.org)})
}
