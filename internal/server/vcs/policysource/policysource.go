// Package policysource links policy sets to repositories, and keeps their policies those of a branch's head.
package policysource

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/commit"
	"loam/internal/server/vcs/connection"
)

// maxLine is the most bytes of what is said about trouble.
const maxLine = 500

// Service follows the repositories of policy sets.
type Service struct {
	DB          *store.DB
	Policies    *policy.Service
	Connections *connection.Service
	Commits     *commit.Store
}

// Choice is where a user wants a set's policies to come from. Of the Link, only the connection, the repository and the branch count.
type Choice struct {
	connection.Link
	Path string
}

// ChoiceOf is the one that has led to a location.
func ChoiceOf(l policy.Location) Choice {
	return Choice{connection.Link{TokenID: l.Repository.V.TokenID, Repository: l.Repository.V.Name, Branch: l.Branch}, l.Path}
}

// Change is a Choice that the forge has accepted.
type Change struct {
	before policy.Location
	after  Choice
	link   connection.Relinking
}

// Verify checks a choice, and asks the forge about a new repository or branch. To choose a repository also needs auth.LinkRepositories.
func (s *Service) Verify(ctx context.Context, who *auth.Subject, organization string, before policy.Location, after Choice) (Change, error) {
	if err := who.Need(auth.ManagePolicies, organization); err != nil {
		return Change{}, err
	}
	folder, ok := commit.CleanFolder(after.Path)
	if !ok {
		return Change{}, fault.Invalid.Errorf("the path of the policies must be that of a folder within the repository")
	}
	if after.Repository == "" && folder != "" && folder != before.Path {
		return Change{}, fault.Invalid.Errorf("a path of the policies (policies-path) needs a repository (vcs-repo)")
	}
	after.Path = folder
	link, err := s.Connections.VerifyLink(ctx, who, organization, ChoiceOf(before).Link, after.Link)
	return Change{before, after, link}, err
}

// Save stores what Verify has accepted for the same subject, and has the branch read.
func (s *Service) Save(ctx context.Context, who *auth.Subject, setID string, change Change) error {
	return s.Policies.SetLocation(ctx, who, setID, func(ctx context.Context, l *policy.Location) error {
		if *l != change.before {
			return fault.Conflict.Errorf("the set's repository was changed at the same time; try again")
		} else if change.after.Repository == "" {
			*l = policy.Location{}
			return nil
		}
		if err := s.Connections.Use(ctx, change.link, &l.RepositoryID, &l.Repository.V); err != nil {
			return err
		}
		l.Branch, l.Path = change.after.Branch, change.after.Path
		return s.Connections.Watcher.CatchUp(ctx, &connection.Repository{ID: l.RepositoryID})
	})
}
