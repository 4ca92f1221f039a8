// Package connection holds an organization's connections to forges, the repositories that
// its workspaces are linked to through them, and those repositories' webhooks.
//
// A change that must be checked with a forge takes two calls, since no transaction may wait for one.
// The first asks the forge and returns a value that only it can make, and the second stores that value.
package connection

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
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

	// clients holds a cachedClient by the ID of its connection.
	clients sync.Map
}

// Watcher acts on what happens in repositories.
type Watcher interface {
	// LinkChanged is called in the transaction that gives a workspace another repository or branch, or none. The workspace is held.
	LinkChanged(ctx context.Context, w *workspace.Workspace, before workspace.VCS) error
	// CatchUp is called in the transaction that records a new webhook, since what happened until then was not delivered.
	CatchUp(ctx context.Context, r *Repository) error
}

// Connection is an account at a forge. In the API it is an OAuth client with one OAuth token.
type Connection struct {
	ID           string `db:"id"`
	TokenID      string `db:"token_id"`
	Organization string `db:"organization"`
	Settings
	SealedCredential []byte `db:"credential"`
	// Account is the name that the forge gave for the credential's owner.
	Account string `db:"account"`
	// ModuleRepositories is what ShareModules has chosen.
	ModuleRepositories store.JSON[[]string] `db:"module_repositories"`
	// Deleted hides a connection that is kept only to remove its webhooks.
	Deleted   bool       `db:"deleted"`
	CreatedAt store.Time `db:"created_at"`
}

func (c *Connection) label() string { return "the credential of " + c.ID }

// Title is the connection's name, or else what it connects to.
func (c *Connection) Title() string { return cmp.Or(c.Name, c.Account+" at "+c.HTTPURL) }

// Version is what changing or deleting the connection depends on.
func (c *Connection) Version() store.Version { return store.VersionOf(c.Settings, c.SealedCredential) }

// Get returns a connection by its ID, to those who may link repositories.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Connection, error) {
	return s.find(ctx, who, "id", id)
}

// WithToken is Get by the TokenID.
func (s *Service) WithToken(ctx context.Context, who *auth.Subject, tokenID string) (*Connection, error) {
	return s.find(ctx, who, "token_id", tokenID)
}

func (s *Service) find(ctx context.Context, who *auth.Subject, column, value string) (*Connection, error) {
	var c Connection
	if err := s.DB.Get(ctx, &c, `SELECT * FROM vcs_connections WHERE NOT deleted AND `+column+` = $1`, value); err != nil {
		return nil, err
	}
	return &c, who.Need(auth.LinkRepositories, c.Organization)
}

// hold is for a transaction that changes a connection, or its repositories. Hold any workspaces first.
func (s *Service) hold(ctx context.Context, id string) (*Connection, error) {
	var c Connection
	return &c, s.DB.Hold(ctx, &c, `SELECT * FROM vcs_connections WHERE NOT deleted AND id = $1`, id)
}

// List returns an organization's connections.
func (s *Service) List(ctx context.Context, who *auth.Subject, organization string, page store.Page) (none store.Paged[*Connection], _ error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.LinkRepositories); err != nil {
		return none, err
	}
	return store.List[*Connection](ctx, s.DB, page, `SELECT * FROM vcs_connections WHERE NOT deleted AND organization = $1`, "created_at, id", organization)
}

// Verified is a new connection that its forge has accepted.
type Verified struct{ connection *Connection }

// Verify asks a forge whose the credential is: a token, or a GitHub App's private key.
func (s *Service) Verify(ctx context.Context, who *auth.Subject, organization string, settings Settings, credential string) (Verified, error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.ManageConnections); err != nil {
		return Verified{}, err
	}
	if err := settings.complete(s.Outbound); err != nil {
		return Verified{}, err
	}
	c := &Connection{ID: store.NewID("oc"), TokenID: store.NewID("ot"), Organization: organization, Settings: settings, CreatedAt: store.Now()}
	return Verified{c}, s.setCredential(ctx, c, credential)
}

// Create stores what Verify has accepted for the same subject.
func (s *Service) Create(ctx context.Context, who *auth.Subject, verified Verified) (*Connection, error) {
	c := verified.connection
	detail := fmt.Sprintf("%s, as %s at %s", c.Title(), c.Account, c.APIURL)
	return c, audit.Do(ctx, s.DB, who.Actor, c.Organization, "connection.create", c.ID, detail, func(ctx context.Context) error {
		return s.DB.Insert(ctx, "vcs_connections", c)
	})
}

// Edit is a change to a connection that its forge has accepted.
type Edit struct {
	edited        *Connection
	newCredential bool
}

// VerifyEdit prepares a new name, and a new credential unless that is empty.
// Nothing else can change, so a stored credential can never be sent to another address.
func (s *Service) VerifyEdit(ctx context.Context, who *auth.Subject, id, name, credential string) (Edit, error) {
	c, err := s.Get(ctx, who, id)
	if err != nil {
		return Edit{}, err
	}
	if err := cmp.Or(who.Need(auth.ManageConnections, c.Organization), checkName(name)); err != nil {
		return Edit{}, err
	}
	if c.Name = name; credential == "" {
		return Edit{c, false}, nil
	}
	return Edit{c, true}, s.setCredential(ctx, c, credential)
}

// Update stores what VerifyEdit has accepted for the same subject. With a new credential, every webhook is added anew.
func (s *Service) Update(ctx context.Context, who *auth.Subject, edit Edit) (c *Connection, err error) {
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		if c, err = s.hold(ctx, edit.edited.ID); err != nil {
			return err
		}
		if err := c.Version().Check(ctx, "the connection has been changed"); err != nil || c.Name == edit.edited.Name && !edit.newCredential {
			return err
		}
		c.Name = edit.edited.Name
		detail := c.Title()
		if edit.newCredential {
			c.SealedCredential, c.Account = edit.edited.SealedCredential, edit.edited.Account
			detail += ", with a new credential of " + c.Account
			if err := s.renewWebhooks(ctx, c); err != nil {
				return err
			}
		}
		if err := s.DB.Update(ctx, "vcs_connections", c.ID, c); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, c.Organization, "connection.update", c.ID, detail)
	})
	return c, err
}

// Delete unlinks a connection's workspaces and hides it. Its credential is erased once its webhooks have been removed.
func (s *Service) Delete(ctx context.Context, who *auth.Subject, id string) error {
	c, err := s.Get(ctx, who, id)
	if err != nil {
		return err
	} else if err := who.Need(auth.ManageConnections, c.Organization); err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, c.Organization, "connection.delete", id, c.Title(), func(ctx context.Context) error {
		if err := s.unlinkAll(ctx, who, c); err != nil {
			return err
		}
		if c, err = s.hold(ctx, id); err != nil {
			return err
		} else if err := c.Version().Check(ctx, "the connection has been changed"); err != nil {
			return err
		}
		if used, err := s.RepositoriesOf(ctx, c); err != nil {
			return err
		} else if len(used) > 0 {
			return fault.Conflict.Errorf("the repository %s is still in use through this connection", used[0].Name)
		}
		if err := s.DB.Exec(ctx, `UPDATE vcs_connections SET deleted = TRUE WHERE id = $1`, id); err != nil {
			return err
		}
		return s.eraseIfDone(ctx, id)
	})
}

// eraseIfDone removes a deleted connection that has no webhook left.
func (s *Service) eraseIfDone(ctx context.Context, id string) error {
	erased, err := s.DB.Change(ctx, `DELETE FROM vcs_connections WHERE id = $1 AND deleted AND id NOT IN (SELECT connection_id FROM vcs_repositories)`, id)
	if erased {
		s.clients.Delete(id)
	}
	return err
}
