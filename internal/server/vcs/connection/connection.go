// Package connection holds an organization's connections to forges, the repositories that
// its workspaces are linked to through them, and those repositories' webhooks.
package connection

import (
	"context"
	"net/url"

	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Service keeps the connections.
type Service struct {
	DB         *store.DB
	Accounts   *auth.Service
	Workspaces *workspace.Service
	Outbound   *outbound.Client
	// URL is where forges reach the server.
	URL *url.URL
	// Watcher may be nil.
	Watcher Watcher
}

// Watcher acts on what happens in repositories.
type Watcher interface {
	// LinkChanged is called in the transaction that gives a workspace another repository or branch, or none. The workspace is held.
	LinkChanged(ctx context.Context, w *workspace.Workspace, before workspace.VCS) error
	// CatchUp is called in the transaction that records a new webhook, since what happened until then was not delivered.
	CatchUp(ctx context.Context, r *Repository) error
}
