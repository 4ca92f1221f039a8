package connection

import (
	"context"
	"crypto/rand"
	"net/http"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/workspace"
)

// WebhookPath and a Repository's ID make the path to which its forge delivers.
const WebhookPath = "/webhooks/vcs/"

const maxTrouble = 500

// inUse is the condition that something needs the row r of vcs_repositories. Once nothing does, its webhook and the row are removed.
const inUse = `(EXISTS (SELECT 1 FROM workspaces WHERE repository_id = r.id) OR EXISTS (SELECT 1 FROM policy_sources WHERE repository_id = r.id)
	OR EXISTS (SELECT 1 FROM registry_modules WHERE repository_id = r.id))`

// Repository is one that is used through a connection. A table that refers to it must delete on cascade.
// Through another connection, the same repository is another Repository.
type Repository struct {
	ID           string     `db:"id"`
	ConnectionID string     `db:"connection_id"`
	Organization string     `db:"organization"`
	Kind         forge.Kind `db:"kind"`
	// Name is what a forge.Client knows it by.
	Name   string `db:"name"`
	WebURL string `db:"web_url"`

	SealedSecret []byte `db:"webhook_secret"`
	// WebhookURL is empty until the webhook has been added. WebhookTrouble is why that has failed.
	WebhookURL     string `db:"webhook_url"`
	WebhookTrouble string `db:"webhook_trouble"`
	// ClaimedUntil is set while a job changes the webhook, and UnusedSince once one has begun to remove it.
	ClaimedUntil store.Time `db:"claimed_until"`
	UnusedSince  store.Time `db:"unused_since"`

	// Trouble is why the forge's last answer about it was of no use, or empty. It began at TroubleSince.
	Trouble      string     `db:"trouble"`
	TroubleSince store.Time `db:"trouble_since"`
	CreatedAt    store.Time `db:"created_at"`
}

func (r *Repository) label() string { return "the webhook secret of " + r.ID }

// Repository returns one by its ID.
func (s *Service) Repository(ctx context.Context, id string) (*Repository, error) {
	var r Repository
	return &r, s.DB.Get(ctx, &r, `SELECT * FROM vcs_repositories WHERE id = $1`, id)
}

// Repositories returns all that are in use, in every organization.
func (s *Service) Repositories(ctx context.Context) (list []*Repository, err error) {
	err = s.DB.Select(ctx, &list, `SELECT * FROM vcs_repositories r WHERE `+inUse+` ORDER BY id`)
	return list, err
}

// RepositoriesOf returns those that are in use through a connection.
func (s *Service) RepositoriesOf(ctx context.Context, c *Connection) (list []*Repository, err error) {
	err = s.DB.Select(ctx, &list, `SELECT * FROM vcs_repositories r WHERE connection_id = $1 AND `+inUse+` ORDER BY name`, c.ID)
	return list, err
}

// Use sets id and label to the repository that a change chooses, unless it chooses no other.
// The caller's transaction must then refer to it from a table that inUse knows.
func (s *Service) Use(ctx context.Context, change Relinking, id *string, label *workspace.RepositoryLabel) error {
	c := change.connection
	if c == nil {
		return nil
	}
	r, err := s.use(ctx, c.ID, change.repository)
	if err == nil {
		*id, *label = r.ID, workspace.RepositoryLabel{Name: r.Name, WebURL: r.WebURL, TokenID: c.TokenID, ServiceProvider: c.ServiceProvider}
	}
	return err
}

// use finds or makes the Repository that the caller's transaction is about to refer to.
func (s *Service) use(ctx context.Context, connectionID string, found forge.Repository) (*Repository, error) {
	c, err := s.hold(ctx, connectionID)
	if err != nil {
		return nil, err
	}
	r := &Repository{}
	err = s.DB.Hold(ctx, r, `SELECT * FROM vcs_repositories WHERE connection_id = $1 AND name = $2`, c.ID, found.Name)
	if fault.NotFound.Is(err) {
		r = &Repository{ID: store.NewID("repo"), ConnectionID: c.ID, Organization: c.Organization, Kind: c.Provider().Kind, Name: found.Name, CreatedAt: store.Now()}
		if outbound.IsWebURL(found.WebURL) {
			r.WebURL = found.WebURL
		}
		r.SealedSecret = s.DB.Seal(r.label(), []byte(rand.Text()))
		err = s.DB.Insert(ctx, "vcs_repositories", r)
	}
	if err != nil || r.WebhookURL != "" {
		return r, err
	}
	return r, s.queueWebhook(ctx, r.ID, webhookAttempts)
}

// holdRepository asks whether it is in use only once it has the row, so that it sees any link that it has waited for.
func (s *Service) holdRepository(ctx context.Context, id string) (r *Repository, used bool, err error) {
	r = &Repository{}
	if err = s.DB.Hold(ctx, r, `SELECT * FROM vcs_repositories WHERE id = $1`, id); err == nil {
		err = s.DB.Get(ctx, &used, `SELECT `+inUse+` FROM vcs_repositories r WHERE id = $1`, id)
	}
	return r, used, err
}

// LinkedWorkspaces returns a repository's workspaces in the order of their names. Their Level is not set.
func (s *Service) LinkedWorkspaces(ctx context.Context, repositoryID string) (list []*workspace.Workspace, err error) {
	err = s.DB.Select(ctx, &list, `SELECT * FROM workspaces WHERE repository_id = $1 ORDER BY name`, repositoryID)
	return list, err
}

// ReadDelivery verifies what came to a repository's webhook. Its errors are faults, fit to answer with.
func (s *Service) ReadDelivery(r *Repository, header http.Header, body []byte) (forge.Hint, error) {
	secret, err := s.DB.Unseal(r.label(), r.SealedSecret)
	if err != nil {
		return forge.Hint{}, err
	}
	return r.Kind.ReadDelivery(header, body, string(secret))
}

// SetTrouble shows a failure on the pages of a repository's workspaces, so its text must be fit for their readers. Nil clears it.
func (s *Service) SetTrouble(ctx context.Context, repositoryID string, failure error) error {
	if failure == nil {
		return s.DB.Exec(ctx, `UPDATE vcs_repositories SET trouble = '', trouble_since = 0 WHERE id = $1 AND trouble <> ''`, repositoryID)
	}
	return s.DB.Exec(ctx, `UPDATE vcs_repositories SET trouble = $2, trouble_since = CASE WHEN trouble = '' THEN $3 ELSE trouble_since END WHERE id = $1`,
		repositoryID, outbound.Line(failure.Error(), maxTrouble), store.Now())
}
