//go:build full

package server

import (
	"regexp"
	"testing"
)

func TestAnOwnerInvitesAColleagueAndMakesAPoolInABrowser(t *testing.T) {
	s := startServer(t)
	b := s.browser()
	b.open("/")
	b.signInFirst()

	b.open("/app/default/agent-pools")
	b.fill("[name=name]", markup)
	b.press("Create pool")
	b.fill("[name=description]", "in the basement")
	b.press("Create token")
	b.sees("Copy the new token now", "in the basement")
	b.inspect("agent-pool")

	b.open("/app/default/projects")
	b.unfold("Edit")
	b.fill("[name=key]", "tier")
	b.fill("[name=value]", markup)
	b.press("Set tag")
	b.unfold("Edit")
	b.sees("tier", "Defaults of the organization")
	b.inspect("defaults")
	b.press("Team access")
	b.inspect("project-access")

	b.open("/app/settings/signing-keys")
	b.inspect("signing-keys")
	b.open("/app/default/teams/tokens")
	b.inspect("organization-tokens")

	b.open("/app/default/teams/members")
	b.fill("[name=email]", "ann@example.com")
	b.press("Invite")
	b.inspect("members")
	link := regexp.MustCompile(`/invitations/\w+`).FindString(b.text())

	ann := s.browser()
	ann.open(link)
	ann.inspect("invitation")
	ann.fill("[name=username]", "ann")
	ann.fill("[name=password]", "a long enough password")
	ann.fill("[name=again]", "a long enough password")
	ann.press("Create account and join")
	b.open("/app/default/teams/members")
	b.sees("ann@example.com", "Remove")
}
