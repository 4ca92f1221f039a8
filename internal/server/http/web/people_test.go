package web_test

import (
	"net/http"
	"testing"

	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

const (
	members            = "/app/default/teams/members"
	organizationTokens = "/app/default/teams/tokens"
)

// invite returns the path of the link.
func invite(owner *browser, email, teamID string) string {
	page := owner.form(members, members).send("email", email, teamID, "on").next()
	return owner.get(page).says("Send this link to " + email).find(`(/invitations/\w+)`)
}

func TestAnInvitationsLinkMakesAnAccountOnce(t *testing.T) {
	w := newWorld(t)
	link := invite(w.admin, "ann@example.com", w.Team(t, "dev").ID)
	w.admin.get(members).says("ann@example.com Invited dev").lacks(link)

	ann := newBrowser(t, w.Server)
	ann.get(link).says("Join default", "with a place in dev")
	ann.post(link, "username", "ann", "password", password, "again", "another").is(http.StatusUnprocessableEntity, "differ").lacks(password)
	ann.post(link, "username", "Admin", "password", password, "again", password).is(http.StatusUnprocessableEntity, "taken")
	ann.post(link, "username", "ann", "password", "", "again", "").is(http.StatusUnprocessableEntity, "needs a password")
	ann.post(link, "username", "ann", "password", password, "again", password).leadsTo("/")
	ann.get("/app/settings/account").says("Email none", "default/dev")
	newBrowser(t, w.Server).get(link).is(http.StatusNotFound, "has been used")
	w.admin.get("/app/default/audit").says("invitation.accept", "invitation.create").lacks(link[len(auth.InvitationPath):])
}

func TestThePageOfMembersNamesNoSecretTeamToOutsiders(t *testing.T) {
	w := newWorld(t)
	team := must(w.Accounts.CreateTeam(t.Context(), auth.System, org, "takeover", auth.Access{Secret: true}))(t)
	w.Member(t, "ann", team.ID)
	w.admin.get(members).says("takeover")
	w.member(workspace.None).get(members).says("ann").lacks("takeover").lacks(team.ID)
}

func TestAProjectsPageGivesATeamItsWorkspaces(t *testing.T) {
	w := newWorld(t)
	project := must(w.Workspaces.CreateProject(t.Context(), auth.System, org, "bank", ""))(t)
	b, team := w.member(workspace.None), must(w.Admin.Teams.List(t.Context(), org, nil))(t).Items[0]
	const list = "/app/default/workspaces"
	page, action := "/app/default/projects/"+project.ID, "/projects/"+project.ID+"/access/"+team.ID
	b.get(list).says().lacks("Create workspace")

	stale := w.admin.form(page, action)
	w.admin.form(page, action).send("level", "maintain").next()
	stale.send("level", "read").is(http.StatusConflict)
	b.form(list, list).send("name", "vault").leadsTo(list + "/vault")
	b.get(list + "/vault/-/settings").says("It is in the project bank")
	b.get(page).is(http.StatusForbidden)

	w.admin.form(page, action).send("level", "approve").next()
	b.get("/app/default/teams/" + team.ID).says("All in the project bank approve")
	b.get(list).says("vault").lacks("Create workspace")
}

func TestTokenFormsKeepToTheLimits(t *testing.T) {
	w := newWorld(t)
	w.admin.form(organizationTokens, organizationTokens+"/limits").send("organization", "0.5").next()
	form := w.admin.form(organizationTokens, organizationTokens)
	form.send("description", "setup", "days", "1").is(http.StatusUnprocessableEntity, "at most 12 hours")
	page := w.admin.form(organizationTokens, organizationTokens).send("description", "setup").next()
	secret := w.admin.get(page).find(`(loam_\w+)`)
	if who := must(w.Accounts.Authenticate(t.Context(), secret))(t); !who.IsOrganization() {
		t.Errorf("the token is that of %s", who.ID)
	}
	w.admin.get(page).says("setup").lacks(secret)
}
