// Package notify tells webhooks of a workspace's runs and drift.
package notify

import (
	"cmp"
	"context"
	"net/url"
	"reflect"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

const (
	maxName           = 255
	maxConfigurations = 20
)

// Service keeps the configurations. They are for a workspace's administrators, since a URL may be a secret.
type Service struct {
	DB         *store.DB
	Workspaces *workspace.Service
	Outbound   *outbound.Client
	// URL is where users reach the server.
	URL *url.URL
}

// Configuration is one webhook of one workspace.
type Configuration struct {
	ID          string `db:"id"`
	WorkspaceID string `db:"workspace_id"`
	Settings
	Sealed []byte `db:"webhook"`
	// Deliveries is the last attempts, newest first.
	Deliveries store.JSON[[]Delivery] `db:"deliveries"`
	CreatedAt  store.Time             `db:"created_at"`
	UpdatedAt  store.Time             `db:"updated_at"`
}

// Settings is what is chosen for a configuration.
type Settings struct {
	Name     string                `db:"name"`
	Format   Format                `db:"format"`
	Enabled  bool                  `db:"enabled"`
	Triggers store.JSON[[]Trigger] `db:"triggers"`
	Webhook  outbound.Webhook      `db:"-"`
}

// Format is the form of a notification. The values are those of the API.
type Format string

// The formats.
const (
	Generic Format = "generic"
	Slack   Format = "slack"
)

// Trigger is a kind of event. The values are those of the API.
type Trigger string

// The triggers.
const (
	RunCreated        Trigger = "run:created"
	RunPlanning       Trigger = "run:planning"
	RunNeedsAttention Trigger = "run:needs_attention"
	RunApplying       Trigger = "run:applying"
	RunCompleted      Trigger = "run:completed"
	RunErrored        Trigger = "run:errored"
	Drifted           Trigger = "assessment:drifted"
	CheckFailed       Trigger = "assessment:failed"
	ConditionsFailed  Trigger = "assessment:check_failure"
)

// Triggers lists them all.
var Triggers = []Trigger{RunCreated, RunPlanning, RunNeedsAttention, RunApplying, RunCompleted, RunErrored, Drifted, CheckFailed, ConditionsFailed}

func (s Settings) check() error {
	if s.Name == "" || len(s.Name) > maxName {
		return fault.Invalid.Errorf("the name of a notification configuration has 1 to %d bytes", maxName)
	}
	if s.Format != Generic && s.Format != Slack {
		return fault.Invalid.Errorf("the destination type is %q or %q; %q is not supported", Generic, Slack, s.Format)
	}
	for _, trigger := range s.Triggers.V {
		if !slices.Contains(Triggers, trigger) {
			return fault.Invalid.Errorf("the triggers are %q; %q is not supported", Triggers, trigger)
		}
	}
	return nil
}

// Version is what changing or deleting the configuration depends on. A delivery leaves it as it is.
func (c *Configuration) Version() store.Version { return store.VersionOf(c.UpdatedAt) }

func (c *Configuration) checkVersion(ctx context.Context) error {
	return c.Version().Check(ctx, "the notification has been changed")
}

func (c *Configuration) label() string { return "the webhook of " + c.ID }

// seal checks a configuration, and makes it ready to store.
func (s *Service) seal(c *Configuration) (err error) {
	if err := c.check(); err != nil {
		return err
	}
	if err := s.Outbound.CheckURL(c.Webhook.URL); err != nil {
		return err
	}
	c.UpdatedAt = store.Now()
	c.Sealed, err = store.SealJSON(s.DB.Vault, c.label(), c.Webhook)
	return err
}

// Create makes a configuration.
func (s *Service) Create(ctx context.Context, who *auth.Subject, workspaceID string, settings Settings) (*Configuration, error) {
	c := &Configuration{ID: store.NewID("nc"), WorkspaceID: workspaceID, Settings: settings, CreatedAt: store.Now()}
	return c, s.Workspaces.Hold(ctx, who, workspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		if others, err := s.all(ctx, w.ID); err != nil {
			return err
		} else if len(others) >= maxConfigurations {
			return fault.Invalid.Errorf("a workspace has at most %d notification configurations", maxConfigurations)
		}
		if err := s.seal(c); err != nil {
			return err
		}
		if err := s.DB.Insert(ctx, "notification_configurations", c); err != nil {
			return err
		}
		return s.Workspaces.Audit(ctx, who, w, "notification.create", c.ID, c.Name)
	})
}

// all leaves the webhooks sealed.
func (s *Service) all(ctx context.Context, workspaceID string) (list []*Configuration, err error) {
	err = s.DB.Select(ctx, &list, `SELECT * FROM notification_configurations WHERE workspace_id = $1 ORDER BY created_at`, workspaceID)
	return list, err
}

// List returns a workspace's configurations.
func (s *Service) List(ctx context.Context, who *auth.Subject, workspaceID string) ([]*Configuration, error) {
	if _, err := s.Workspaces.Get(ctx, who, workspaceID, workspace.Admin); err != nil {
		return nil, err
	}
	list, err := s.all(ctx, workspaceID)
	for _, c := range list {
		if err := store.UnsealJSON(s.DB.Vault, c.label(), c.Sealed, &c.Webhook); err != nil {
			return nil, err
		}
	}
	return list, err
}

// Get returns one of them.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Configuration, error) {
	var c Configuration
	if err := s.DB.Get(ctx, &c, `SELECT * FROM notification_configurations WHERE id = $1`, id); err != nil {
		return nil, err
	}
	if _, err := s.Workspaces.Get(ctx, who, c.WorkspaceID, workspace.Admin); err != nil {
		return nil, err
	}
	return &c, store.UnsealJSON(s.DB.Vault, c.label(), c.Sealed, &c.Webhook)
}

// Update lets edit change a configuration's settings.
func (s *Service) Update(ctx context.Context, who *auth.Subject, id string, edit func(*Settings) error) (*Configuration, error) {
	return s.hold(ctx, who, id, func(ctx context.Context, w *workspace.Workspace, c *Configuration) error {
		before := c.Settings
		before.Triggers.V = slices.Clone(before.Triggers.V)
		if err := cmp.Or(c.checkVersion(ctx), edit(&c.Settings)); err != nil || reflect.DeepEqual(c.Settings, before) {
			return err
		}
		if err := s.seal(c); err != nil {
			return err
		}
		if err := s.DB.Update(ctx, "notification_configurations", id, c); err != nil {
			return err
		}
		return s.Workspaces.Audit(ctx, who, w, "notification.update", id, c.Name)
	})
}

// Delete removes a configuration. What was still to be sent to it is not.
func (s *Service) Delete(ctx context.Context, who *auth.Subject, id string) error {
	_, err := s.hold(ctx, who, id, func(ctx context.Context, w *workspace.Workspace, c *Configuration) error {
		if err := c.checkVersion(ctx); err != nil {
			return err
		}
		if err := s.DB.Exec(ctx, `DELETE FROM notification_configurations WHERE id = $1`, id); err != nil {
			return err
		}
		return s.Workspaces.Audit(ctx, who, w, "notification.delete", id, c.Name)
	})
	return err
}

// hold is that of a configuration's workspace, with the configuration as it is then.
func (s *Service) hold(ctx context.Context, who *auth.Subject, id string,
	work func(context.Context, *workspace.Workspace, *Configuration) error,
) (*Configuration, error) {
	c, err := s.Get(ctx, who, id)
	if err != nil {
		return nil, err
	}
	err = s.Workspaces.Hold(ctx, who, c.WorkspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		if c, err = s.Get(ctx, who, id); err != nil {
			return err
		}
		return work(ctx, w, c)
	})
	return c, err
}
