package variable

import (
	"context"
	"fmt"
	"regexp"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Set is a group of variables that several workspaces share.
type Set struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	SetSettings
	// The links are set by LoadLinks.
	WorkspaceIDs, ProjectIDs, VariableIDs []string `db:"-"`
}

// SetSettings is what a set's maker chooses. The JSON names are those of the API.
type SetSettings struct {
	Name        string `db:"name" json:"name"`
	Description string `db:"description" json:"description"`
	// Global applies it to every workspace of the organization.
	Global bool `db:"is_global" json:"global"`
	// Priority lets it override a workspace's own variables, and a run's.
	Priority bool `db:"priority" json:"priority"`
}

// Scope is a kind of thing that a set is applied to. It is the name of their table.
type Scope string

// The scopes.
const (
	Workspaces Scope = "workspaces"
	Projects   Scope = "projects"
)

var setName = regexp.MustCompile(`^\PC{1,255}$`)

func (s SetSettings) check() error {
	if !setName.MatchString(s.Name) {
		return fault.Invalid.Errorf("the name of a variable set is one line of 1 to 255 characters")
	}
	return nil
}

func (s SetSettings) auditText() string {
	return fmt.Sprintf("%s, global: %t, priority: %t", s.Name, s.Global, s.Priority)
}

// CreateSet makes an empty set.
func (s *Service) CreateSet(ctx context.Context, who *auth.Subject, organization string, settings SetSettings) (*Set, error) {
	if err := s.Workspaces.NeedPower(ctx, who, auth.ManageWorkspaces, organization); err != nil {
		return nil, err
	}
	if err := settings.check(); err != nil {
		return nil, err
	}
	set := &Set{ID: store.NewID("varset"), Organization: organization, SetSettings: settings}
	return set, audit.Do(ctx, s.DB, who.Actor, organization, "variable-set.create", set.ID, set.auditText(), func(ctx context.Context) error {
		return s.DB.Insert(ctx, "variable_sets", set)
	})
}

// Set returns one in whose organization the subject has a power.
func (s *Service) Set(ctx context.Context, who *auth.Subject, id string, power auth.Power) (*Set, error) {
	var set Set
	if err := s.DB.Get(ctx, &set, `SELECT * FROM variable_sets WHERE id = $1`, id); err != nil {
		return nil, err
	}
	return &set, who.Need(power, set.Organization)
}

// Sets lists those of an organization whose name holds search, with their links. With a project, it lists those that apply to it.
func (s *Service) Sets(ctx context.Context, who *auth.Subject, organization, projectID, search string, page store.Page) (sets store.Paged[*Set], err error) {
	if err := s.Workspaces.NeedPower(ctx, who, auth.ReadWorkspaces, organization); err != nil {
		return sets, err
	}
	args := store.Args{organization}
	query := `SELECT * FROM variable_sets WHERE organization = $1 AND ` + args.Like("name", "*"+search+"*")
	if projectID != "" {
		query += ` AND (is_global OR id IN (SELECT set_id FROM variable_set_projects WHERE target_id = ` + args.Add(projectID) + `))`
	}
	if sets, err = store.List[*Set](ctx, s.DB, page, query, "name", args...); err != nil {
		return sets, err
	}
	return sets, s.LoadLinks(ctx, sets.Items...)
}

// LoadLinks fills in what some sets hold and are applied to.
func (s *Service) LoadLinks(ctx context.Context, sets ...*Set) error {
	var ids []string
	lists := map[[2]string]*[]string{}
	for _, set := range sets {
		ids = append(ids, set.ID)
		for kind, list := range map[string]*[]string{"w": &set.WorkspaceIDs, "p": &set.ProjectIDs, "v": &set.VariableIDs} {
			lists[[2]string{set.ID, kind}], *list = list, nil
		}
	}
	var args store.Args
	var links []struct {
		Kind     string `db:"kind"`
		SetID    string `db:"set_id"`
		TargetID string `db:"target_id"`
	}
	query := fmt.Sprintf(`SELECT 'w' AS kind, set_id, target_id FROM variable_set_workspaces WHERE set_id IN %[1]s
		UNION ALL SELECT 'p', set_id, target_id FROM variable_set_projects WHERE set_id IN %[1]s
		UNION ALL SELECT 'v', owner_id, id FROM set_variables WHERE owner_id IN %[1]s ORDER BY 3`, args.List(ids))
	err := s.DB.Select(ctx, &links, query, args...)
	for _, link := range links {
		list := lists[[2]string{link.SetID, link.Kind}]
		*list = append(*list, link.TargetID)
	}
	return err
}

func (s *Service) holdSet(ctx context.Context, who *auth.Subject, id string, work func(context.Context, *Set) error) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		var set Set
		if err := s.DB.Hold(ctx, &set, `SELECT * FROM variable_sets WHERE id = $1`, id); err != nil {
			return err
		}
		if err := who.Need(auth.ManageWorkspaces, set.Organization); err != nil {
			return err
		}
		return work(ctx, &set)
	})
}

// Version is what changing or deleting a set depends on. It needs the set's links, since a
// variable that someone has added since would be deleted too, or go to every workspace.
func (s *Set) Version() store.Version {
	return store.VersionOf(s.SetSettings, s.WorkspaceIDs, s.ProjectIDs, s.VariableIDs)
}

func (s *Service) checkVersion(ctx context.Context, set Set) error {
	if err := s.LoadLinks(ctx, &set); err != nil {
		return err
	}
	return set.Version().Check(ctx, "the set has been changed")
}

// UpdateSet lets edit change a set's settings.
func (s *Service) UpdateSet(ctx context.Context, who *auth.Subject, id string, edit func(*SetSettings) error) (updated *Set, err error) {
	err = s.holdSet(ctx, who, id, func(ctx context.Context, set *Set) error {
		updated = set
		if err := s.checkVersion(ctx, *set); err != nil {
			return err
		}
		before := set.SetSettings
		if err := edit(&set.SetSettings); err != nil || set.SetSettings == before {
			return err
		}
		if err := set.check(); err != nil {
			return err
		}
		if err := s.DB.Update(ctx, "variable_sets", id, set); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, set.Organization, "variable-set.update", id, set.auditText())
	})
	return updated, err
}

// DeleteSet removes a set with its variables.
func (s *Service) DeleteSet(ctx context.Context, who *auth.Subject, id string) error {
	return s.holdSet(ctx, who, id, func(ctx context.Context, set *Set) error {
		if err := s.checkVersion(ctx, *set); err != nil {
			return err
		}
		if err := s.DB.Exec(ctx, `DELETE FROM variable_sets WHERE id = $1`, id); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, set.Organization, "variable-set.delete", id, set.Name)
	})
}

// ChangeScope changes the workspaces or the projects that a set is applied to.
func (s *Service) ChangeScope(ctx context.Context, who *auth.Subject, id string, scope Scope, change workspace.Change, targetIDs []string) error {
	links := workspace.LinkTable{Name: "variable_set_" + string(scope), Owner: "set_id", Target: "target_id", Targets: string(scope)}
	return s.holdSet(ctx, who, id, func(ctx context.Context, set *Set) error {
		difference, err := links.Change(ctx, s.DB, set.Organization, id, change, targetIDs)
		if err != nil || difference == "" {
			return err
		}
		action := fmt.Sprintf("variable-set.%s-%s", change, scope)
		return audit.Record(ctx, s.DB, who.Actor, set.Organization, action, id, set.Name+": "+difference)
	})
}
