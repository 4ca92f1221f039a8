package policysource

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
)

// maxPolicyBytes is the most that the files of one set may have together.
const maxPolicyBytes = 4 << 20

// asRead is the condition that a row of policy_sources is as a sync has read it. Its arguments are those of asReadArgs.
const asRead = ` WHERE id = $1 AND repository_id = $2 AND branch = $3 AND path = $4 AND checked_at = $5`

func asReadArgs(s *policy.Source, more ...any) []any {
	return append([]any{s.SetID, s.RepositoryID, s.Branch, s.Path, s.CheckedAt}, more...)
}

// Sync puts in force the head of each set's branch in a repository. What keeps it from that becomes the set's Trouble.
func (s *Service) Sync(ctx context.Context, client forge.Client, r *connection.Repository) error {
	var sources []*policy.Source
	failures := s.DB.Select(ctx, &sources, `SELECT * FROM policy_sources WHERE repository_id = $1 ORDER BY id`, r.ID)
	for _, source := range sources {
		err := s.sync(ctx, client, r, source)
		if err == nil {
			continue
		}
		trouble := outbound.Line(forge.Describe(err), maxLine)
		if errors.Is(err, forge.ErrNotFound) { // It is no trouble of the repository's workspaces, and no reason to try again soon.
			trouble, err = "the branch is gone, or the connection's account may no longer see the repository", nil
		}
		failures = errors.Join(failures, err, s.DB.Exec(ctx, `UPDATE policy_sources SET trouble = $6`+asRead, asReadArgs(source, trouble)...))
	}
	return failures
}

func (s *Service) sync(ctx context.Context, client forge.Client, r *connection.Repository, source *policy.Source) error {
	head, err := forge.Head(ctx, client, r.Name, source.Branch)
	if err != nil {
		return err
	} else if head.Hash == source.Commit && source.CheckedAt != 0 {
		return s.DB.Exec(ctx, `UPDATE policy_sources SET checked_at = $6, trouble = ''`+asRead, asReadArgs(source, store.Now())...)
	}
	contents, err := s.read(ctx, client, r, head.Hash, source.Path)
	if fault.TooLarge.Is(err) || fault.Invalid.Is(err) {
		contents = policy.Contents{Failure: outbound.Line(err.Error(), maxLine)}
	} else if err != nil {
		return err
	}
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		changed, err := s.DB.Change(ctx, `UPDATE policy_sources SET checked_at = $6, trouble = '', hash = $7, contents = $8`+asRead,
			asReadArgs(source, store.Now(), head.Hash, store.JSON[policy.Contents]{V: contents})...)
		if err != nil || !changed || isSame(contents, source.Contents.V) {
			return err
		}
		detail := fmt.Sprintf("%s at %s: %s", r.Name, head.Hash, cmp.Or(contents.Failure, describe(contents.Policies)))
		return audit.Record(ctx, s.DB, auth.System.Actor, r.Organization, "policy-set.read", source.SetID, detail)
	})
}

// isSame keeps the commits that leave the policies alone out of the audit log.
func isSame(a, b policy.Contents) bool { return store.VersionOf(a) == store.VersionOf(b) }

func describe(policies []policy.Settings) string {
	var list []string
	for _, p := range policies {
		list = append(list, fmt.Sprintf("%s (%s)", p.Name, p.Level))
	}
	return outbound.Line(cmp.Or(strings.Join(list, ", "), "no policies"), 4*maxLine)
}

func (s *Service) read(ctx context.Context, client forge.Client, r *connection.Repository, hash, folder string) (none policy.Contents, _ error) {
	stored, err := s.Commits.Fetch(ctx, client, r, hash)
	if err != nil {
		return none, err
	}
	archive, err := stored.Read(ctx, s.DB)
	if err != nil {
		return none, err
	}
	files, err := setFiles(archive, folder)
	if err != nil {
		return none, err
	}
	return s.Policies.ReadContents(ctx, files)
}

// setFiles takes a set's files out of a commit, by their paths within its folder.
func setFiles(archive []byte, folder string) (map[string][]byte, error) {
	files, room := map[string][]byte{}, int64(maxPolicyBytes)
	return files, run.WalkArchive(archive, func(_ int, header *tar.Header, data io.Reader) (err error) {
		name, within := strings.CutPrefix(header.Name, strings.TrimPrefix(folder+"/", "/"))
		if !within || !policy.IsSetFile(name) || header.Typeflag == tar.TypeDir {
			return nil
		}
		if header.Typeflag != tar.TypeReg {
			return fault.Invalid.Errorf("%s is a link, and must be a file", header.Name)
		} else if room -= header.Size + int64(len(name)); room < 0 {
			return fault.TooLarge.Errorf("the files of a policy set have at most %d bytes together", maxPolicyBytes)
		}
		files[name], err = io.ReadAll(data)
		return err
	})
}
