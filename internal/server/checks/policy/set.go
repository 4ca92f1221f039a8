package policy

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Set puts policies in force: everywhere, or in some workspaces and projects.
type Set struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	SetSettings
	CreatedAt store.Time `db:"created_at"`
	UpdatedAt store.Time `db:"updated_at"`

	Members Members `db:"-"`
	// Source is nil unless the policies come from a repository.
	Source *Source `db:"-"`
}

// SetSettings is what is chosen for a set. The JSON names are those of the API.
type SetSettings struct {
	Name        string `db:"name" json:"name"`
	Description string `db:"description" json:"description"`
	Global      bool   `db:"is_global" json:"global"`
	// Overridable lets a run go on, by auth.OverridePolicies, after a mandatory policy of the set has failed.
	Overridable bool `db:"overridable" json:"overridable"`
}

// Version is what changing the set's settings, or deleting it, depends on.
func (s *Set) Version() store.Version { return store.VersionOf(s.SetSettings) }

func (s *Set) checkVersion(ctx context.Context) error {
	return s.Version().Check(ctx, "the set has been changed")
}

// Relation is one of a set's lists.
type Relation struct {
	// Name is the API's. Kind is both the members' type there and their table.
	Name, Kind string
	table      string
}

func (r Relation) links() workspace.LinkTable {
	return workspace.LinkTable{Name: r.table, Owner: "set_id", Target: "member_id", Targets: r.Kind}
}

var ownPolicies = Relation{"policies", "policies", "policy_set_policies"}

// Relations is every list that a set has. An exclusion wins over all else.
var Relations = []Relation{
	ownPolicies,
	{"workspaces", "workspaces", "policy_set_workspaces"},
	{"projects", "projects", "policy_set_projects"},
	{"workspace-exclusions", "workspaces", "policy_set_exclusions"},
	{"project-exclusions", "projects", "policy_set_project_exclusions"},
}

// Members holds the IDs in each list.
type Members map[Relation][]string

// Counts gives the length of each of the set's lists by its name. The policies of a repository count as its own.
func (s *Set) Counts() map[string]int {
	counts := map[string]int{}
	for relation, ids := range s.Members {
		counts[relation.Name] = len(ids)
	}
	if s.Source != nil {
		counts[ownPolicies.Name] = len(s.Source.Contents.V.Policies)
	}
	return counts
}

// CreateSet makes a set.
func (s *Service) CreateSet(ctx context.Context, who *auth.Subject, organization string, settings SetSettings, members Members) (*Set, error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.ManagePolicies); err != nil {
		return nil, err
	}
	if err := auth.CheckName("a policy set", settings.Name); err != nil {
		return nil, err
	}
	now := store.Now()
	set := &Set{ID: store.NewID("polset"), Organization: organization, SetSettings: settings, CreatedAt: now, UpdatedAt: now}
	return set, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Insert(ctx, "policy_sets", set); err != nil {
			return err
		}
		for relation, ids := range members {
			if _, err := relation.links().Change(ctx, s.DB, organization, set.ID, workspace.Add, ids); err != nil {
				return err
			}
		}
		if err := s.readMembers(ctx, set); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, organization, "policy-set.create", set.ID, set.Name)
	})
}

// GetSet returns a set with its members.
func (s *Service) GetSet(ctx context.Context, who *auth.Subject, id string) (*Set, error) {
	var set Set
	if err := s.DB.Hold(ctx, &set, `SELECT * FROM policy_sets WHERE id = $1`, id); err != nil {
		return nil, err
	}
	if err := who.Need(auth.ManagePolicies, set.Organization); err != nil {
		return nil, err
	}
	return &set, s.readMembers(ctx, &set)
}

// ListSets returns the sets whose names hold search, with their members.
func (s *Service) ListSets(ctx context.Context, who *auth.Subject, organization, search string, page store.Page) (store.Paged[*Set], error) {
	sets, err := list[*Set](ctx, s, who, "policy_sets", organization, search, page)
	if err != nil {
		return sets, err
	}
	return sets, s.readMembers(ctx, sets.Items...)
}

func (s *Service) readMembers(ctx context.Context, sets ...*Set) error {
	for _, set := range sets {
		set.Members = Members{}
		for _, relation := range Relations {
			ids, err := relation.links().IDs(ctx, s.DB, set.ID)
			if err != nil {
				return err
			}
			set.Members[relation] = ids
		}
		if err := s.readSource(ctx, set); err != nil {
			return err
		}
	}
	return nil
}

// UpdateSet lets edit change a set's settings.
func (s *Service) UpdateSet(ctx context.Context, who *auth.Subject, id string, edit func(*SetSettings) error) (updated *Set, err error) {
	err = s.changeSet(ctx, who, id, "update", func(ctx context.Context, set *Set) (string, error) {
		updated = set
		before := set.SetSettings
		if err := cmp.Or(set.checkVersion(ctx), edit(&set.SetSettings)); err != nil {
			return "", err
		}
		if set.SetSettings == before {
			return "", audit.ErrUnchanged
		}
		set.UpdatedAt = store.Now()
		if err := auth.CheckName("a policy set", set.Name); err != nil {
			return "", err
		}
		return fmt.Sprintf("global %t, overridable %t", set.Global, set.Overridable), s.DB.Update(ctx, "policy_sets", id, set)
	})
	return updated, err
}

// DeleteSet removes a set, and leaves its policies.
func (s *Service) DeleteSet(ctx context.Context, who *auth.Subject, id string) error {
	return s.changeSet(ctx, who, id, "delete", func(ctx context.Context, set *Set) (string, error) {
		if err := set.checkVersion(ctx); err != nil {
			return "", err
		}
		return "", cmp.Or(s.DB.Exec(ctx, `DELETE FROM policy_sets WHERE id = $1`, id), s.release(ctx, set.Location()))
	})
}

// ChangeMembers changes one of a set's lists.
func (s *Service) ChangeMembers(ctx context.Context, who *auth.Subject, id string, relation Relation, change workspace.Change, ids []string) error {
	return s.changeSet(ctx, who, id, string(change), func(ctx context.Context, set *Set) (string, error) {
		if relation == ownPolicies && set.Source != nil && change != workspace.Remove {
			return "", errBothSources
		}
		difference, err := relation.links().Change(ctx, s.DB, set.Organization, id, change, ids)
		if err == nil && difference == "" {
			err = audit.ErrUnchanged
		}
		return relation.Name + " " + difference, err
	})
}

func (s *Service) changeSet(ctx context.Context, who *auth.Subject, id, verb string, work func(context.Context, *Set) (detail string, err error)) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		set, err := s.GetSet(ctx, who, id)
		if err != nil {
			return err
		}
		detail, err := work(ctx, set)
		if err != nil {
			return audit.IgnoreUnchanged(err)
		}
		return audit.Record(ctx, s.DB, who.Actor, set.Organization, "policy-set."+verb, id, strings.TrimSuffix(set.Name+": "+detail, ": "))
	})
}
