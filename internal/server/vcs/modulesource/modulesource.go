// Package modulesource links the registry's modules to repositories, and publishes their tags.
package modulesource

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/registry"
	"loam/internal/server/vcs/commit"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/queue"
)

// Service follows the repositories of modules.
type Service struct {
	DB          *store.DB
	Registry    *registry.Service
	Connections *connection.Service
	Queue       *queue.Queue
}

// Choice is where a user wants a module's versions to come from. It is zero for uploads.
type Choice struct{ TokenID, Repository, Folder, TagPrefix string }

// ChoiceOf is the one that has led to a source.
func ChoiceOf(s registry.Source) Choice {
	return Choice{s.Repository.V.TokenID, s.Repository.V.Name, s.Folder, s.TagPrefix}
}

func (c Choice) link() connection.Link {
	return connection.Link{TokenID: c.TokenID, Repository: c.Repository}
}

// Change is a Choice that the forge has accepted.
type Change struct {
	before registry.Source
	after  Choice
	link   connection.Relinking
}

var (
	tagPrefix = regexp.MustCompile(`^[\w./@+-]{0,200}$`)
	// conventionalName is what HCP Terraform wants a module's repository to be called.
	conventionalName = regexp.MustCompile(`^terraform-([^-]+)-(.+)$`)
)

// Verify checks a choice, and asks the forge about a new repository. All in the organization can
// read what is published, so any choice but to unlink also needs auth.LinkRepositories.
func (s *Service) Verify(ctx context.Context, who *auth.Subject, organization string, before registry.Source, after Choice) (Change, error) {
	if err := who.Need(auth.ManageModules, organization); err != nil {
		return Change{}, err
	}
	var ok bool
	if after.Folder, ok = commit.CleanFolder(after.Folder); !ok {
		return Change{}, fault.Invalid.Errorf("the module's folder must be one within the repository")
	} else if !tagPrefix.MatchString(after.TagPrefix) {
		return Change{}, fault.Invalid.Errorf("the prefix of the tags has at most 200 letters, digits and signs such as / and -")
	}
	if after != ChoiceOf(before) && after != (Choice{}) {
		if err := who.Need(auth.LinkRepositories, organization); err != nil {
			return Change{}, err
		} else if after.Repository == "" {
			return Change{}, errNoRepository
		}
	}
	link, err := s.Connections.VerifyLink(ctx, who, organization, ChoiceOf(before).link(), after.link())
	return Change{before, after, link}, err
}

var errNoRepository = fault.Invalid.Errorf("name a repository, as OWNER/NAME")

// Create makes a module with what Verify has accepted for the same subject. The repository's name fills in what the address lacks.
func (s *Service) Create(ctx context.Context, who *auth.Subject, address registry.Address, change Change) (m *registry.Module, err error) {
	if change.after.Repository == "" {
		return nil, errNoRepository
	} else if parts := conventionalName.FindStringSubmatch(path.Base(change.after.Repository)); parts != nil {
		address.Provider, address.Name = cmp.Or(address.Provider, strings.ToLower(parts[1])), cmp.Or(address.Name, parts[2])
	} else if address.Name == "" || address.Provider == "" {
		return nil, fault.Invalid.Errorf("give the module a name and a provider, since its repository is not called terraform-PROVIDER-NAME")
	}
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		if m, err = s.Registry.Create(ctx, who, address); err != nil {
			return err
		}
		m, err = s.save(ctx, who, m.ID, change)
		return err
	})
	return m, err
}

// Save stores what Verify has accepted for the same subject, and has the tags read.
func (s *Service) Save(ctx context.Context, who *auth.Subject, moduleID string, change Change) (*registry.Module, error) {
	if err := change.before.SourceVersion().Check(ctx, "the module's repository has been changed"); err != nil {
		return nil, err
	}
	return s.save(ctx, who, moduleID, change)
}

func (s *Service) save(ctx context.Context, who *auth.Subject, moduleID string, change Change) (*registry.Module, error) {
	if err := s.Registry.SetSource(ctx, who, moduleID, func(ctx context.Context, source *registry.Source) error {
		if *source != change.before {
			return fault.Conflict.Errorf("the module's repository was changed at the same time; try again")
		} else if change.after.Repository == "" {
			*source = registry.Source{}
			return nil
		}
		if err := s.Connections.Use(ctx, change.link, &source.RepositoryID, &source.Repository.V); err != nil {
			return err
		}
		source.Folder, source.TagPrefix = change.after.Folder, change.after.TagPrefix
		return s.Queue.Ask(ctx, tagsJob, source.RepositoryID)
	}); err != nil {
		return nil, err
	}
	return s.Registry.Get(ctx, who, moduleID)
}

// Resync has a module's tags read soon, and those that have failed tried again.
func (s *Service) Resync(ctx context.Context, who *auth.Subject, m *registry.Module) error {
	if err := s.Registry.RetryTags(ctx, who, m.ID); err != nil {
		return err
	}
	return s.Queue.Ask(ctx, tagsJob, m.RepositoryID)
}
