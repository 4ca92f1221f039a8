package servertest

import (
	"net/netip"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server"
	"loam/internal/testing/forgetest"
)

// AllowLoopback lets a server reach the test's forge.
func AllowLoopback(config *server.Config) {
	config.AllowOutbound = append(config.AllowOutbound, netip.MustParsePrefix("127.0.0.1/32"))
}

// Connect makes a connection of Org to a forge. Its OAuthTokens has one.
func (s *Server) Connect(t testing.TB, f *forgetest.Forge) *tfe.OAuthClient {
	t.Helper()
	return Must(s.Admin.OAuthClients.Create(t.Context(), Org, tfe.OAuthClientCreateOptions{
		ServiceProvider: new(tfe.ServiceProviderType(f.ServiceProvider)), HTTPURL: &f.URL, APIURL: &f.APIURL, OAuthToken: &f.Token,
	}))(t)
}

// Link ties a workspace to a repository, and returns that's ID. Its webhook is left to a job, or to Connections.SettleWebhook.
func (s *Server) Link(t testing.TB, workspaceID string, through *tfe.OAuthClient, repo string) (repositoryID string) {
	t.Helper()
	Must(s.Admin.Workspaces.UpdateByID(t.Context(), workspaceID, tfe.WorkspaceUpdateOptions{
		VCSRepo: &tfe.VCSRepoOptions{Identifier: &repo, OAuthTokenID: &through.OAuthTokens[0].ID},
	}))(t)
	Check(t, s.DB.Get(t.Context(), &repositoryID, `SELECT repository_id FROM workspaces WHERE id = $1`, workspaceID))
	return repositoryID
}
