package web

import (
	"cmp"
	"strings"

	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/sshkey"
)

// modulePages is how runs get private Git modules.
type modulePages struct {
	SSHKeys     *sshkey.Service
	Connections *connection.Service
}

func (s *modulePages) moduleRoutes() []Route {
	return []Route{
		page("GET /app/{org}/connections/module-access", inOrganization(s.showModuleAccess)),
		page("POST /app/{org}/ssh-keys", inOrganization(func(v *visit) error {
			settings, privateKey := v.sshKey()
			settings.LearnHosts = settings.KnownHosts == ""
			return v.back(failure(s.SSHKeys.Create(v, v.who, v.org, settings, privateKey)), "The key is stored. Choose it in a workspace's settings.")
		})),
		page("POST /ssh-keys/{sshkey}", func(v *visit) error {
			settings, privateKey := v.sshKey()
			return v.back(failure(s.SSHKeys.Update(v, v.who, v.param("sshkey"), func(to *sshkey.Settings) (string, error) {
				*to = settings
				return privateKey, nil
			})), "The key is saved.")
		}),
		page("POST /ssh-keys/{sshkey}/delete", func(v *visit) error {
			return v.back(s.SSHKeys.Delete(v, v.who, v.param("sshkey")), "The key is deleted.")
		}),
		page("POST /workspaces/{workspace}/ssh-key", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			return v.back(failure(s.SSHKeys.Assign(v, v.who, w.ID, v.field("ssh-key"))), "The workspace's SSH key is saved.")
		})),
		page("POST /connections/{connection}/shared-modules", func(v *visit) error {
			return v.back(failure(s.Connections.ShareModules(v, v.who, v.param("connection"), strings.Fields(v.field("repositories")))), "The list is saved.")
		}),
	}
}

func (v *visit) sshKey() (_ sshkey.Settings, privateKey string) {
	v.withhold("private-key")
	return sshkey.Settings{Name: v.trimmed("name"), KnownHosts: v.trimmed("known-hosts"), LearnHosts: v.checked("learn-hosts")}, v.trimmed("private-key")
}

func (s *modulePages) showModuleAccess(v *visit) error {
	keys, keysErr := s.SSHKeys.List(v, v.who, v.org, v.page())
	connections, connectionsErr := s.Connections.OfOrganization(v, v.org)
	if err := cmp.Or(keysErr, connectionsErr); err != nil {
		return err
	}
	return v.show("module_access", "Module access", struct {
		Organization string
		Keys         listing[*sshkey.Key]
		Connections  []*connection.Connection
		Editable     bool
	}{v.org, list(v, keys), connections, v.who.Has(auth.ManageConnections, v.org)})
}
