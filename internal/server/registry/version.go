package registry

import (
	"context"
	"slices"
	"strings"

	goversion "github.com/hashicorp/go-version"
	"golang.org/x/mod/semver"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
)

const maxNumber = 100

// Status is how far a version has come. The values are those of the API.
type Status string

// The statuses.
const (
	// Pending waits for its upload.
	Pending   Status = "pending"
	Published Status = "ok"
	// Failed has a tag whose files cannot be published.
	Failed Status = "reg_ingress_failed"
	// deleted keeps a tag from publishing the version again.
	deleted Status = "deleted"
)

// Version is one release of a module.
type Version struct {
	ID       string `db:"id"`
	ModuleID string `db:"module_id"`
	Number   string `db:"number"`
	// BareNumber lacks the build metadata, which constraints ignore. So it is what names a version.
	BareNumber string `db:"bare_number"`
	Status     Status `db:"status"`
	// Failure says why its tag, or its last upload, was refused.
	Failure string `db:"failure"`
	// Digest is that of its files, once it is published.
	Digest string `db:"digest"`
	// Tag is empty for an upload. The files are those of Commit. TagCommit is where the tag is now, or empty if it is gone.
	Tag       string `db:"tag"`
	Commit    string `db:"hash"`
	TagCommit string `db:"tag_hash"`
	run.Creator
	CreatedAt store.Time `db:"created_at"`
	UpdatedAt store.Time `db:"updated_at"`
}

// TagHasMoved reports whether its tag now names another commit.
func (v *Version) TagHasMoved() bool { return v.TagCommit != "" && v.TagCommit != v.Commit }

// parseNumber takes a whole semantic version, with or without a v.
func parseNumber(text string) (number string, ok bool) {
	number = strings.TrimPrefix(text, "v")
	if v := "v" + number; len(number) > maxNumber || semver.Canonical(v)+semver.Build(v) != v {
		return "", false
	}
	_, err := goversion.NewSemver(number) // Clients use this parser, which has limits of its own.
	return number, err == nil
}

func bare(number string) string {
	number, _, _ = strings.Cut(strings.TrimPrefix(number, "v"), "+")
	return number
}

func highestFirst(a, b string) int { return semver.Compare("v"+b, "v"+a) }

func newVersion(who *auth.Subject, moduleID, number string) *Version {
	now := store.Now()
	return &Version{
		ID: store.NewID("modver"), ModuleID: moduleID, Number: number, BareNumber: bare(number), Status: Pending,
		Creator: run.Creator{CreatorID: who.ID, CreatorName: who.Name}, CreatedAt: now, UpdatedAt: now,
	}
}

// Version finds one by its number.
func (m *Module) Version(number string) (*Version, error) {
	if i := slices.IndexFunc(m.Versions, func(v *Version) bool { return v.BareNumber == bare(number) }); i >= 0 {
		return m.Versions[i], nil
	}
	return nil, store.ErrNotFound
}

// Published lists the versions that can be installed, the highest first.
func (m *Module) Published() []*Version {
	return slices.DeleteFunc(slices.Clone(m.Versions), func(v *Version) bool { return v.Status != Published })
}

// Latest is the highest published version that is no prerelease, or else the highest that is one. It is nil if there is none.
func (m *Module) Latest() *Version {
	published := m.Published()
	if len(published) == 0 {
		return nil
	}
	return published[max(0, slices.IndexFunc(published, func(v *Version) bool { return semver.Prerelease("v"+v.Number) == "" }))]
}

func (s *Service) loadVersions(ctx context.Context, modules ...*Module) error {
	var ids []string
	byID := map[string]*Module{}
	for _, m := range modules {
		ids, byID[m.ID] = append(ids, m.ID), m
	}
	var versions []*Version
	args := store.Args{deleted}
	query := `SELECT * FROM registry_versions WHERE status <> $1 AND module_id IN ` + args.List(ids)
	err := s.DB.Select(ctx, &versions, query, args...)
	slices.SortFunc(versions, func(a, b *Version) int { return highestFirst(a.Number, b.Number) })
	for _, v := range versions {
		byID[v.ModuleID].Versions = append(byID[v.ModuleID].Versions, v)
	}
	return err
}

// stored returns the row that has a number, even that of a deleted version. If there is none, its Status is empty.
func (s *Service) stored(ctx context.Context, moduleID, number string) (*Version, error) {
	var v Version
	err := s.DB.Get(ctx, &v, `SELECT * FROM registry_versions WHERE module_id = $1 AND bare_number = $2`, moduleID, bare(number))
	return &v, fault.NotFound.Ignore(err)
}

// replace stores a new version of a held module, in place of any that has its number and is not published.
func (s *Service) replace(ctx context.Context, v *Version) error {
	if err := s.DB.Exec(ctx, `DELETE FROM registry_versions WHERE module_id = $1 AND bare_number = $2 AND status <> $3`, v.ModuleID, v.BareNumber, Published); err != nil {
		return err
	}
	return s.DB.Insert(ctx, "registry_versions", v)
}

// DeleteVersion removes a version and its files. If it was published, its number stays tied to those files.
func (s *Service) DeleteVersion(ctx context.Context, who *auth.Subject, moduleID, number string) error {
	return s.hold(ctx, who, moduleID, func(ctx context.Context, m *Module) error {
		v, err := s.stored(ctx, moduleID, number)
		if err != nil {
			return err
		} else if v.Status == "" || v.Status == deleted {
			return store.ErrNotFound
		}
		if err := s.DB.Exec(ctx, `DELETE FROM registry_versions WHERE id = $1`, v.ID); err != nil {
			return err
		}
		if v.Status == Published {
			v.Status, v.UpdatedAt = deleted, store.Now()
			if err := s.DB.Insert(ctx, "registry_versions", v); err != nil {
				return err
			}
		}
		return s.record(ctx, who.Actor, m, "module.delete-version", v.Number)
	})
}
