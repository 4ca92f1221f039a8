package connection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

const (
	maxTriggers = 200
	maxPath     = 500
)

// Link is what is chosen about the repository of a workspace.
type Link struct {
	// TokenID names the connection. Both it and Repository are empty for no repository.
	TokenID, Repository string
	Branch              string
	workspace.Triggers
}

// LinkOf is what has been chosen for a workspace.
func LinkOf(w *workspace.Workspace) Link {
	t := w.Triggers.V
	t.Patterns, t.Prefixes = append([]string{}, t.Patterns...), append([]string{}, t.Prefixes...)
	return Link{w.Repository.V.TokenID, w.Repository.V.Name, w.Branch, t}
}

// Version differs for links that differ. It is what Relink depends on.
func (l Link) Version() store.Version {
	return store.VersionOf(l.TokenID, strings.ToLower(l.Repository), l.Branch, describeTriggers(l.Triggers))
}

// sameRepository ignores case, as forges do.
func (l Link) sameRepository(other Link) bool {
	return l.TokenID == other.TokenID && strings.EqualFold(l.Repository, other.Repository)
}

// The names keep a user's text from leading a call to another path of the forge's API.
var (
	repositoryName = regexp.MustCompile(`^[\w.-]+(/[\w.-]+)+$`)
	notInBranch    = regexp.MustCompile(`\.\.|//|^[./]|/\.|[./]$|[\x00-\x20\x7f~^:?*[\\]`)
)

func (l Link) check() error {
	switch {
	case (l.TokenID == "") != (l.Repository == ""), l.Repository == "" && l.Branch != "":
		return fault.Invalid.Errorf(`a link to a repository ("vcs-repo") needs both a connection ("oauth-token-id") and the repository's name ("identifier")`)
	case len(l.Branch) > maxPath || notInBranch.MatchString(l.Branch):
		return fault.Invalid.Errorf("%q cannot be the name of a branch", l.Branch)
	case len(l.Patterns) > 0 && len(l.Prefixes) > 0:
		return fault.Invalid.Errorf("a workspace has trigger patterns or trigger prefixes, not both")
	case len(l.Patterns)+len(l.Prefixes) > maxTriggers:
		return fault.Invalid.Errorf("a workspace has at most %d trigger patterns or prefixes", maxTriggers)
	}
	for _, path := range slices.Concat(l.Patterns, l.Prefixes) {
		if path == "" || len(path) > maxPath || slices.Contains(strings.Split(path, "/"), "..") || len(l.Patterns) > 0 && !doublestar.ValidatePattern(path) {
			return fault.Invalid.Errorf("%q is not a path or a pattern within the repository", path)
		}
	}
	return nil
}

// Relinking is a change to a workspace's Link that the forge has accepted.
type Relinking struct {
	before, after Link
	// connection and repository are set if the workspace gets another repository.
	connection *Connection
	repository forge.Repository
}

// VerifyLink checks a change, and asks the forge about a new repository or branch.
//
// Whoever may write in a linked workspace can download the repository's files, which the connection's account reads for them.
// So choosing a repository needs auth.LinkRepositories, while the rest needs only what Relink asks for.
func (s *Service) VerifyLink(ctx context.Context, who *auth.Subject, organization string, before, after Link) (change Relinking, err error) {
	change = Relinking{before: before, after: after}
	if err := after.check(); err != nil || after.Repository == "" || after.sameRepository(before) && (after.Branch == before.Branch || after.Branch == "") {
		return change, err
	}
	if !after.sameRepository(before) {
		if err := who.Need(auth.LinkRepositories, organization); err != nil {
			return change, err
		}
	}
	c, err := s.WithToken(ctx, auth.System, after.TokenID)
	if fault.NotFound.Is(err) || err == nil && c.Organization != organization {
		return change, fault.Invalid.Errorf("the organization has no connection with the token %q", after.TokenID)
	} else if err != nil {
		return change, err
	}
	repository, err := s.lookUp(ctx, c, after.Repository, after.Branch)
	if !after.sameRepository(before) {
		change.connection, change.repository = c, repository
	}
	return change, err
}

// lookUp finds a repository, and makes sure of a branch unless that is empty.
func (s *Service) lookUp(ctx context.Context, c *Connection, name, branch string) (none forge.Repository, _ error) {
	if !c.IsRepositoryName(name) {
		return none, fault.Invalid.Errorf("a repository is named as OWNER/NAME")
	}
	client, err := s.clientOf(c)
	if err != nil {
		return none, err
	}
	repository, err := client.Repository(ctx, name)
	if errors.Is(err, forge.ErrNotFound) || err == nil && !repositoryName.MatchString(repository.Name) {
		return none, fault.Invalid.Errorf("the repository %s does not exist, or the account %s may not see it", name, c.Account)
	} else if err != nil || branch == "" {
		return repository, refusal(err)
	}
	if _, err = client.Branch(ctx, repository.Name, branch); errors.Is(err, forge.ErrNotFound) {
		return none, fault.Invalid.Errorf("the repository %s has no branch %s", name, branch)
	}
	return repository, refusal(err)
}

// Relink stores what VerifyLink has accepted for the same subject, who must administer the workspace.
func (s *Service) Relink(ctx context.Context, who *auth.Subject, workspaceID string, change Relinking) (updated *workspace.Workspace, err error) {
	err = s.Workspaces.Hold(ctx, who, workspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		updated = w
		current := LinkOf(w).Version()
		if err := current.Check(ctx, "the repository's settings have been changed"); err != nil || change.before.Version() == change.after.Version() {
			return err
		} else if current != change.before.Version() {
			return fault.Conflict.Errorf("the repository's settings were changed at the same time; try again")
		}
		return s.relink(ctx, who, w, change)
	})
	return updated, err
}

// relink changes a held workspace.
func (s *Service) relink(ctx context.Context, who *auth.Subject, w *workspace.Workspace, change Relinking) error {
	before := w.VCS
	w.Branch, w.Triggers.V = change.after.Branch, change.after.Triggers
	if change.after.Repository == "" {
		w.RepositoryID, w.Repository.V = "", workspace.RepositoryLabel{}
	} else if change.connection != nil {
		if err := s.link(ctx, who, w, change); err != nil {
			return err
		}
	}
	if err := s.Workspaces.Save(ctx, w); err != nil {
		return err
	}
	if err := s.auditLink(ctx, who, w, before); err != nil || w.RepositoryID == before.RepositoryID && w.Branch == before.Branch {
		return err
	}
	if before.Linked() && w.RepositoryID != before.RepositoryID {
		if err := s.Release(ctx, before.RepositoryID); err != nil {
			return err
		}
	}
	if s.Watcher == nil {
		return nil
	}
	return s.Watcher.LinkChanged(ctx, w, before)
}

func (s *Service) link(ctx context.Context, who *auth.Subject, w *workspace.Workspace, change Relinking) error {
	if err := s.Use(ctx, change, &w.RepositoryID, &w.Repository.V); err != nil {
		return err
	}
	if err := w.CheckLink(); err != nil {
		return err
	}
	return s.Workspaces.DefaultToOnlyRuns(ctx, who, w)
}

func (s *Service) auditLink(ctx context.Context, who *auth.Subject, w *workspace.Workspace, before workspace.VCS) error {
	var err error
	switch {
	case before.Linked() && !w.Linked():
		err = s.Workspaces.Audit(ctx, who, w, "workspace.unlink", w.ID, before.Repository.V.Name)
	case w.RepositoryID != before.RepositoryID || w.Branch != before.Branch:
		r := w.Repository.V
		err = s.Workspaces.Audit(ctx, who, w, "workspace.link", w.ID, fmt.Sprintf("%s, %s, through %s", r.Name, cmp.Or(w.Branch, "its default branch"), r.TokenID))
	}
	if triggers := describeTriggers(w.Triggers.V); err == nil && triggers != describeTriggers(before.Triggers.V) {
		err = s.Workspaces.Audit(ctx, who, w, "workspace.triggers", w.ID, triggers)
	}
	return err
}

func describeTriggers(t workspace.Triggers) string {
	return fmt.Sprintf("by files: %t, patterns: %q, prefixes: %q, plans pull requests: %t", t.ByFiles, t.Patterns, t.Prefixes, t.Speculative)
}

// unlinkAll needs no right on the workspaces: the connection is what is being deleted.
func (s *Service) unlinkAll(ctx context.Context, who *auth.Subject, c *Connection) error {
	var ids []string
	if err := s.DB.Select(ctx, &ids, `SELECT w.id FROM workspaces w JOIN vcs_repositories r ON r.id = w.repository_id WHERE r.connection_id = $1 ORDER BY w.id`, c.ID); err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.Workspaces.Hold(ctx, auth.System, id, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
			if w.Repository.V.TokenID != c.TokenID {
				return nil
			}
			return s.relink(ctx, who, w, Relinking{after: Link{Triggers: w.Triggers.V}})
		}); err != nil {
			return err
		}
	}
	return nil
}
