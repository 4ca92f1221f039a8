package server

import (
	"loam/internal/server/vcs/policysource"
	"loam/internal/server/vcs/rootsearch"
	"loam/internal/server/workspace/sshkey"
)

// addSources makes the domains that take modules, policies and roots from repositories.
func (s *Server) addSources() {
	s.SSHKeys = &sshkey.Service{DB: s.DB, Accounts: s.Accounts, Workspaces: s.Workspaces}
	s.PolicySources = &policysource.Service{DB: s.DB, Policies: s.Policies, Connections: s.Connections, Commits: s.Flow.Commits}
	s.Policies.Repositories, s.Flow.PolicySources = s.Connections, s.PolicySources
	s.Roots = &rootsearch.Service{DB: s.DB, Workspaces: s.Workspaces, Connections: s.Connections, Hostname: s.URL.Host}
}
