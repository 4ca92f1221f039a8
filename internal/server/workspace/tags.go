package workspace

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// Tags maps keys to values. A plain tag has an empty value.
type Tags map[string]string

const mostTags = 100

var errTooManyTags = fault.Invalid.Errorf("a search can name at most %d tags", mostTags)

// A key has no comma, which parts the tags of a search.
var (
	tagKey   = regexp.MustCompile(`^[\pL\pN_:.=+@/-]([\pL\pN _:.=+@/-]{0,253}[\pL\pN_:.=+@/-])?$`)
	tagValue = regexp.MustCompile(`^\PC{0,255}$`)
)

// Keys is sorted, and never nil.
func (t Tags) Keys() []string {
	keys := slices.AppendSeq([]string{}, maps.Keys(t))
	slices.Sort(keys)
	return keys
}

// match is the condition that a row t of tags has one of these. An empty value matches any.
func (t Tags) match(key string, args *store.Args) string {
	condition := "t.key = " + args.Add(key)
	if t[key] != "" {
		condition += " AND t.value = " + args.Add(t[key])
	}
	return condition
}

func (t Tags) check() error {
	if len(t) > mostTags {
		return fault.Invalid.Errorf("a workspace or a project has at most %d tags", mostTags)
	}
	for _, key := range t.Keys() {
		if !tagKey.MatchString(key) {
			return fault.Invalid.Errorf("%q cannot be a tag: one has 1 to 255 letters, digits, inner spaces and _:.=+@/-", key)
		} else if !tagValue.MatchString(t[key]) {
			return fault.Invalid.Errorf("the value of the tag %s must be one line of at most 255 characters", key)
		}
	}
	return nil
}

// save replaces those of a "workspace" or a "project".
func (t Tags) save(ctx context.Context, db *store.DB, owner, id string) error {
	if err := t.check(); err != nil {
		return err
	}
	if err := db.Exec(ctx, `DELETE FROM `+owner+`_tags WHERE `+owner+`_id = $1`, id); err != nil {
		return err
	}
	for key, value := range t {
		if err := db.Exec(ctx, `INSERT INTO `+owner+`_tags (`+owner+`_id, key, value) VALUES ($1, $2, $3)`, id, key, value); err != nil {
			return err
		}
	}
	return nil
}

// LoadTags sets the Tags of some workspaces.
func (s *Service) LoadTags(ctx context.Context, list ...*Workspace) error {
	byID, ids := index(list)
	for _, w := range list {
		w.Tags = Tags{}
	}
	var args store.Args
	var rows []tagRow
	query := `SELECT * FROM workspace_tags WHERE workspace_id IN ` + args.List(ids)
	err := s.DB.Select(ctx, &rows, query, args...)
	for _, row := range rows {
		byID[row.WorkspaceID].Tags[row.Key] = row.Value
	}
	return err
}

type tagRow struct {
	WorkspaceID string `db:"workspace_id"`
	Key         string `db:"key"`
	Value       string `db:"value"`
}

// ChangeTags lets edit change a workspace's tags, and returns them.
func (s *Service) ChangeTags(ctx context.Context, who *auth.Subject, id string, edit func(Tags)) (tags Tags, err error) {
	err = s.Hold(ctx, who, id, Admin, func(ctx context.Context, w *Workspace) error {
		if err := s.LoadTags(ctx, w); err != nil {
			return err
		}
		tags = maps.Clone(w.Tags)
		edit(tags)
		if maps.Equal(tags, w.Tags) {
			return nil
		}
		if err := tags.save(ctx, s.DB, "workspace", id); err != nil {
			return err
		}
		return s.Audit(ctx, who, w, "workspace.tag", id, strings.Join(tags.Keys(), ", "))
	})
	return tags, err
}
