package run

import (
	"context"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Repositories is what ties workspaces to the commits of repositories.
type Repositories interface {
	// Admit may refuse a new run that could be applied, with a fault.Invalid.
	Admit(context.Context, *workspace.Workspace, *Run) error
	// EarlierAuthors names those whose commits a run of a later one would be the first to apply.
	EarlierAuthors(context.Context, *Run) ([]string, error)
}

// Archive is a stored tar.gz, which any number of configuration versions can share.
type Archive struct {
	store.Content
	// Label is that under which it is sealed.
	Label string
}

// PutArchive checks an archive against the limits of an upload, and stores it. Its Content must then go into a row.
func PutArchive(ctx context.Context, db *store.DB, label string, data []byte) (Archive, error) {
	if err := CheckArchive(data); err != nil {
		return Archive{}, err
	}
	content, err := putArchive(ctx, db, label, data)
	return Archive{content, label}, err
}

// Read returns the tar.gz.
func (a Archive) Read(ctx context.Context, db *store.DB) ([]byte, error) {
	return readArchive(ctx, db, a.Label, a.Content)
}

// CreateFromCommit makes a version in a held workspace. It becomes the Baseline only by being applied.
func (s *Configurations) CreateFromCommit(ctx context.Context, w *workspace.Workspace, speculative bool, origin Origin, files Archive) (*Configuration, error) {
	c := unfetchedConfiguration(auth.System, w)
	c.Speculative = speculative
	if err := s.runs.DB.Insert(ctx, "configuration_versions", c); err != nil {
		return nil, err
	}
	return c, s.fill(ctx, c.ID, origin, files)
}

func unfetchedConfiguration(who *auth.Subject, w *workspace.Workspace) *Configuration {
	return &Configuration{
		ID: store.NewID("cv"), WorkspaceID: w.ID, Purpose: Purpose{Provisional: true}, Creator: Creator{who.ID, who.Name}, Makers: who.Token.Makers,
		ByWriter: true, CreatedAt: store.Now(),
	}
}

func (s *Configurations) fill(ctx context.Context, id string, origin Origin, files Archive) error {
	db := s.runs.DB
	plain, err := db.Unseal(files.Label, files.Sealed)
	if err != nil {
		return err
	}
	if err := db.Exec(ctx, `INSERT INTO configuration_archives (id, sealed, content_id) VALUES ($1, $2, $3)`,
		id, db.Seal(archiveLabel(id), plain), files.ID); err != nil {
		return err
	}
	return db.Exec(ctx, `UPDATE configuration_versions SET uploaded_at = $1, origin = $2 WHERE id = $3`, store.Now(), store.JSON[Origin]{V: origin}, id)
}

// HeadBaseline stands for the head of a linked workspace's branch, which a run that a person starts takes in place of the Baseline.
func HeadBaseline() *Baseline { return &Baseline{Configuration: &Configuration{}, IsHead: true} }

// awaitCommit gives a new run a configuration version without files, since the forge cannot be asked in a transaction.
func (s *Service) awaitCommit(ctx context.Context, who *auth.Subject, w *workspace.Workspace, r *Run) error {
	c := unfetchedConfiguration(who, w)
	r.ConfigurationID, r.AwaitsCommit = c.ID, true
	return s.DB.Insert(ctx, "configuration_versions", c)
}

// GiveCommit lets a run of a held workspace that AwaitsCommit go on.
func (s *Service) GiveCommit(ctx context.Context, w *workspace.Workspace, r *Run, origin Origin, authors []string, files Archive) error {
	if err := s.Configurations.fill(ctx, r.ConfigurationID, origin, files); err != nil {
		return err
	}
	// It joins the queue only now, since a run that is already there may have an older commit.
	r.AwaitsCommit, r.Origin.V, r.CreatedAt = false, origin, store.Now()
	r.Authors.V = append(r.Authors.V, authors...)
	if err := s.save(ctx, r); err != nil {
		return err
	}
	if err := s.Workspaces.Audit(ctx, auth.System, w, "run.fetch", r.ID, origin.auditDetail("")); err != nil {
		return err
	}
	if r.Kind != Normal {
		return s.begin(ctx, w, r)
	}
	return s.Advance(ctx, w)
}

// Fail ends a run of a held workspace that no worker has.
func (s *Service) Fail(ctx context.Context, w *workspace.Workspace, r *Run, reason string) error {
	return s.end(ctx, w, r, Event{Status: Errored}, reason)
}

// Withdraw cancels a run of a held workspace whose plan is no longer wanted. It does nothing once the run has been approved.
func (s *Service) Withdraw(ctx context.Context, w *workspace.Workspace, r *Run, reason string) error {
	if r.Over() || r.CanceledAt != 0 || r.Had(Confirmed) {
		return nil
	}
	if err := s.Workspaces.Audit(ctx, auth.System, w, "run.cancel", r.ID, reason); err != nil {
		return err
	}
	return s.cancel(ctx, w, r, Event{Status: Canceled}, reason)
}
