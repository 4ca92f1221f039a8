package connection

import (
	"context"
	"slices"
	"strings"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
)

const maxModuleRepositories = 100

// IsRepositoryName reports whether a repository of the connection's forge could have a name. Such a name is safe in a URL's path.
func (c *Connection) IsRepositoryName(name string) bool {
	parts := strings.Split(name, "/")
	return len(name) <= maxPath && repositoryName.MatchString(name) && (len(parts) == 2 || c.Provider().Kind == forge.GitLab) &&
		!slices.ContainsFunc(parts, func(part string) bool { return part == "." || part == ".." || part == "-" })
}

// ShareModules chooses the repositories that every run of the organization may fetch through a connection. Each is a name, or OWNER/*.
func (s *Service) ShareModules(ctx context.Context, who *auth.Subject, id string, repositories []string) (c *Connection, err error) {
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		if c, err = s.hold(ctx, id); err != nil {
			return err
		} else if err := who.Need(auth.ManageConnections, c.Organization); err != nil {
			return err
		} else if err := c.ModulesVersion().Check(ctx, "the list has been changed"); err != nil {
			return err
		} else if err := c.checkModuleRepositories(repositories); err != nil {
			return err
		}
		difference := audit.Difference(c.ModuleRepositories.V, repositories)
		if difference == "" {
			return nil
		}
		c.ModuleRepositories.V = slices.Compact(slices.Sorted(slices.Values(repositories)))
		if err := s.DB.Update(ctx, "vcs_connections", id, c); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, c.Organization, "connection.share-modules", id, c.Title()+": "+difference)
	})
	return c, err
}

// ModulesVersion is what ShareModules depends on.
func (c *Connection) ModulesVersion() store.Version {
	return store.VersionOf(strings.Join(c.ModuleRepositories.V, " "))
}

func (c *Connection) checkModuleRepositories(list []string) error {
	if len(list) > maxModuleRepositories {
		return fault.Invalid.Errorf("a connection shares at most %d repositories or owners", maxModuleRepositories)
	}
	for _, entry := range list {
		name := entry
		if owner, all := strings.CutSuffix(entry, "/*"); all {
			name = owner + "/any"
		}
		if !c.IsRepositoryName(name) || strings.HasSuffix(name, ".git") {
			return fault.Invalid.Errorf("%q is neither OWNER/NAME, without .git, nor OWNER/*", entry)
		}
	}
	return nil
}

// OfOrganization returns all its connections.
func (s *Service) OfOrganization(ctx context.Context, organization string) (list []*Connection, err error) {
	err = s.DB.Select(ctx, &list, `SELECT * FROM vcs_connections WHERE NOT deleted AND organization = $1 ORDER BY created_at, id`, organization)
	return list, err
}

// GitPassword is the password with which Git over HTTP acts as a connection's account. The user's name may be any, but a GitHub App's must be x-access-token.
func (s *Service) GitPassword(ctx context.Context, c *Connection) (string, error) {
	client, err := s.clientOf(c)
	if err != nil {
		return "", err
	}
	if app, ok := client.(interface {
		GitPassword(context.Context) (string, error)
	}); ok {
		return app.GitPassword(ctx)
	}
	token, err := s.DB.Unseal(c.label(), c.SealedCredential)
	return string(token), err
}
