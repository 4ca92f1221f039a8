// Package commit fetches the files of a repository's commit once, for all who need them.
package commit

import (
	"context"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
)

// Store keeps the commits that have been fetched.
type Store struct{ DB *store.DB }

func label(repositoryID, hash string) string { return "the commit " + hash + " of " + repositoryID }

// Fetch returns a commit's files as a tar.gz whose paths begin at the top of the repository. It asks the forge unless they are stored,
// so it must not be called in a transaction. A fault.Error says that the commit can never be used, as when it passes the limits of an upload.
func (s *Store) Fetch(ctx context.Context, client forge.Client, repository *connection.Repository, hash string) (run.Archive, error) {
	stored, err := s.DB.Change(ctx, `UPDATE commit_archives SET used_at = $1 WHERE repository_id = $2 AND hash = $3`, store.Now(), repository.ID, hash)
	if err == nil && !stored {
		err = s.download(ctx, client, repository, hash)
	}
	if err != nil {
		return run.Archive{}, err
	}
	return s.Stored(ctx, repository.ID, hash)
}

// Stored is Fetch without the forge. It fails with a fault.Gone if the commit is not there.
func (s *Store) Stored(ctx context.Context, repositoryID, hash string) (run.Archive, error) {
	archive := run.Archive{Label: label(repositoryID, hash)}
	err := s.DB.Get(ctx, &archive.Content, `SELECT sealed, content_id FROM commit_archives WHERE repository_id = $1 AND hash = $2`, repositoryID, hash)
	if fault.NotFound.Is(err) {
		err = fault.Gone.Errorf("the files of the commit %s are no longer stored", hash)
	}
	return archive, err
}

// Download is Fetch for a repository that is not in use. It stores nothing.
func Download(ctx context.Context, client forge.Client, repo, hash string) ([]byte, error) {
	body, err := client.Archive(ctx, repo, hash)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return repack(body)
}

func (s *Store) download(ctx context.Context, client forge.Client, repository *connection.Repository, hash string) error {
	data, err := Download(ctx, client, repository.Name, hash)
	if err != nil {
		return err
	}
	archive, err := run.PutArchive(ctx, s.DB, label(repository.ID, hash), data)
	if err != nil {
		return err
	}
	return s.DB.Exec(ctx, `INSERT INTO commit_archives (repository_id, hash, sealed, content_id, used_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		repository.ID, hash, archive.Sealed, archive.ID, store.Now())
}

// Prune drops the commits that nobody has fetched since a time, unless an SQL condition on the row a holds.
// The configuration versions that were made of them keep their files.
func (s *Store) Prune(ctx context.Context, before store.Time, needed string) error {
	return s.DB.Exec(ctx, `DELETE FROM commit_archives AS a WHERE used_at < $1 AND NOT (`+needed+`)`, before)
}
