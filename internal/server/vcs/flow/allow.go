package flow

import (
	"context"
	"fmt"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

// Allow lets the head of an untrusted request be planned, in those workspaces in which the user may plan.
// The hash must be whole, since whoever makes two commits can give them the same beginning.
func (s *Service) Allow(ctx context.Context, who *auth.Subject, requestID, hash string) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		r, repository, levels, err := s.requestFor(ctx, who, requestID)
		if err != nil {
			return err
		}
		if !mayAllow(who, levels) {
			return fault.Forbidden.Errorf("only a user with the plan right on a workspace of the repository may allow a commit")
		}
		c, err := s.changeset(ctx, r.ReviewID)
		if fault.NotFound.Ignore(err) != nil {
			return err
		} else if r.State != forge.Open || !c.Untrusted || c.Hash != hash {
			return fault.Conflict.Errorf("that commit is not the head of a request that waits to be allowed")
		}
		if err := s.DB.Exec(ctx, `INSERT INTO commit_allowances (request_id, hash, user_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, r.ID, hash, who.ID); err != nil {
			return err
		}
		detail := fmt.Sprintf("commit %s of %s, request #%d, by %q", hash, repository.Name, r.Number, r.AuthorName)
		if err := audit.Record(ctx, s.DB, who.Actor, repository.Organization, "request.allow", r.ID, detail); err != nil {
			return err
		}
		return s.CatchUp(ctx, repository)
	})
}

// ToAllow lists the requests whose heads wait to be allowed, by this user among others.
func (s *Service) ToAllow(ctx context.Context, who *auth.Subject) (pages []*Page, err error) {
	var ids []string
	if err := s.DB.Select(ctx, &ids, `SELECT r.id FROM pull_requests r JOIN changesets c ON c.id = r.review_id
		WHERE r.state = $1 AND c.untrusted AND (c.unread OR c.ended_at = 0) ORDER BY c.created_at DESC`, forge.Open); err != nil {
		return nil, err
	}
	for _, id := range ids {
		p, err := s.Page(ctx, who, id)
		if fault.NotFound.Ignore(err) != nil {
			return nil, err
		} else if err == nil && p.AwaitsAllowance && p.MayAllow {
			pages = append(pages, p)
		}
	}
	return pages, nil
}

// requestFor gives a request to whoever may read a workspace of its repository, with their level on each that they may.
func (s *Service) requestFor(ctx context.Context, who *auth.Subject, id string) (*Request, *connection.Repository, map[string]workspace.Level, error) {
	r, err := s.request(ctx, id)
	if err != nil {
		return nil, nil, nil, err
	}
	linked, err := s.Connections.LinkedWorkspaces(ctx, r.RepositoryID)
	if err != nil {
		return nil, nil, nil, err
	}
	levels := map[string]workspace.Level{}
	for _, each := range linked {
		if w, err := s.Workspaces.Get(ctx, who, each.ID, workspace.Read); err == nil {
			levels[w.ID] = w.Level
		} else if !fault.IsOutOfReach(err) {
			return nil, nil, nil, err
		}
	}
	if len(levels) == 0 {
		return nil, nil, nil, store.ErrNotFound
	}
	repository, err := s.Connections.Repository(ctx, r.RepositoryID)
	return r, repository, levels, err
}

func mayAllow(who *auth.Subject, levels map[string]workspace.Level) bool {
	for _, level := range levels {
		if level >= workspace.Plan && who.ActorType() == "user" {
			return true
		}
	}
	return false
}

func (s *Service) allowers(ctx context.Context, requestID, hash string) (userIDs []string, err error) {
	err = s.DB.Select(ctx, &userIDs, `SELECT user_id FROM commit_allowances WHERE request_id = $1 AND hash = $2`, requestID, hash)
	return userIDs, err
}

// isAllowed reports whether a changeset may be planned in a workspace, and so run with its secrets.
func (s *Service) isAllowed(ctx context.Context, c *changeset, workspaceID string) (bool, error) {
	if !c.Untrusted {
		return true, nil
	}
	userIDs, err := s.allowers(ctx, c.RequestID, c.Hash)
	if err != nil {
		return false, err
	}
	for _, id := range userIDs {
		who, err := s.Runs.Accounts.SubjectOf(ctx, id)
		if err == nil {
			_, err = s.Workspaces.Get(ctx, who, workspaceID, workspace.Plan)
		}
		if !fault.IsOutOfReach(err) {
			return err == nil, err
		}
	}
	return false, nil
}
