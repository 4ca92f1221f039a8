package policy

import (
	"context"
	"fmt"
	"strings"
	"time"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// staleAfter is when a branch counts as unread. It is read every five minutes even without a push.
const staleAfter = 15 * time.Minute

// Source is the folder of a repository from which a set takes its policies. Package policysource keeps it current.
type Source struct {
	SetID string `db:"id"`
	Location
	// Commit is the one in force. It is empty until one has been read.
	Commit   string               `db:"hash"`
	Contents store.JSON[Contents] `db:"contents"`
	// CheckedAt is when Commit was last seen to be the head. It is zero if the Location has changed since.
	CheckedAt store.Time `db:"checked_at"`
	// Trouble is why the last attempt to read the branch failed, or empty.
	Trouble string `db:"trouble"`
}

// Location is what is chosen for a Source. It is zero for none.
type Location struct {
	RepositoryID string                                `db:"repository_id"`
	Repository   store.JSON[workspace.RepositoryLabel] `db:"repository"`
	// Branch is empty for the default one, and Path for the top of the repository.
	Branch string `db:"branch"`
	Path   string `db:"path"`
}

// Location is that of the set's Source.
func (s *Set) Location() Location {
	if s.Source == nil {
		return Location{}
	}
	return s.Source.Location
}

// Version is what SetLocation depends on.
func (l Location) Version() store.Version { return store.VersionOf(l) }

// Unusable says why it is not known which policies the set has, or is empty. Such a set stops every run.
func (s *Source) Unusable() string {
	switch {
	case s.Commit == "":
		return strings.TrimSuffix(fmt.Sprintf("the repository %s has not been read yet: %s", s.Repository.V.Name, s.Trouble), ": ")
	case s.Contents.V.Failure != "":
		return fmt.Sprintf("the policies of the commit %.12s cannot be read: %s", s.Commit, s.Contents.V.Failure)
	}
	return ""
}

// Outdated says why there may be newer policies than those in force, or is empty.
func (s *Source) Outdated() string {
	reason := s.Trouble
	switch {
	case s.Commit == "":
		return ""
	case reason != "":
	case s.CheckedAt == 0:
		reason = "the set's repository, branch or path has been changed, and the new one has not been read yet"
	case s.CheckedAt.Add(staleAfter) < store.Now():
		reason = "the branch was last read at " + s.CheckedAt.UTC().Format(time.RFC3339)
	default:
		return ""
	}
	return fmt.Sprintf("the policies of the commit %.12s are in force, but there may be newer ones: %s", s.Commit, reason)
}

// outcomes puts what is wrong with a source before everyone who looks at a run. The source may be nil.
func (s *Source) outcomes() (list []Outcome) {
	add := func(name string, level Level, reason string) {
		if reason != "" {
			list = append(list, Outcome{Settings: Settings{Name: name, Level: level}, Status: Errored, Reasons: []string{reason}})
		}
	}
	if s != nil {
		add(ConfigFiles[0], Mandatory, s.Unusable())
		add("repository", Advisory, s.Outdated())
	}
	return list
}

func (s *Service) readSource(ctx context.Context, set *Set) error {
	set.Source = &Source{}
	err := s.DB.Get(ctx, set.Source, `SELECT * FROM policy_sources WHERE id = $1`, set.ID)
	if fault.NotFound.Is(err) {
		set.Source, err = nil, nil
	}
	return err
}

// SetLocation has a set take its policies from another place, once edit has been told the present one.
// The policies of the former place stay in force until the new one has been read.
func (s *Service) SetLocation(ctx context.Context, who *auth.Subject, id string, edit func(context.Context, *Location) error) error {
	return s.changeSet(ctx, who, id, "link", func(ctx context.Context, set *Set) (string, error) {
		before, after := set.Location(), set.Location()
		if err := before.Version().Check(ctx, "the set's repository has been changed"); err != nil {
			return "", err
		}
		if err := edit(ctx, &after); err != nil {
			return "", err
		} else if after == before {
			return "", audit.ErrUnchanged
		}
		if err := s.storeLocation(ctx, set, after); err != nil {
			return "", err
		}
		detail := "no repository"
		if after.RepositoryID != "" {
			detail = fmt.Sprintf("%s, branch %q, path %q, through %s", after.Repository.V.Name, after.Branch, after.Path, after.Repository.V.TokenID)
		}
		return detail, s.release(ctx, before)
	})
}

func (s *Service) storeLocation(ctx context.Context, set *Set, to Location) error {
	switch {
	case to.RepositoryID == "":
		return s.DB.Exec(ctx, `DELETE FROM policy_sources WHERE id = $1`, set.ID)
	case len(set.Members[ownPolicies]) > 0:
		return errBothSources
	case set.Source == nil:
		return s.DB.Insert(ctx, "policy_sources", Source{SetID: set.ID, Location: to})
	}
	return s.DB.Update(ctx, "policy_sources", set.ID, struct {
		Location
		CheckedAt store.Time `db:"checked_at"`
		Trouble   string     `db:"trouble"`
	}{Location: to})
}

var errBothSources = fault.Invalid.Errorf("a policy set takes its policies either from a repository or from those stored on the server, not from both")

// release lets the webhook of a repository go, unless something still uses that.
func (s *Service) release(ctx context.Context, former Location) error {
	if former.RepositoryID == "" {
		return nil
	}
	return s.Repositories.Release(ctx, former.RepositoryID)
}
