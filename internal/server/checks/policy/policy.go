// Package policy holds policies in Rego and the sets that put them in force, and evaluates them on a plan.
package policy

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"loam/internal/base/text"
	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// DefaultTimeLimit is how long one policy may take, unless the operator says otherwise.
const DefaultTimeLimit = 30 * time.Second

// DefaultMemoryLimit is how many bytes one policy may use, beside those of its input.
const DefaultMemoryLimit = 1 << 30

// Service keeps the policies. All of them are for those who have auth.ManagePolicies.
type Service struct {
	DB          *store.DB
	Accounts    *auth.Service
	TimeLimit   time.Duration
	MemoryLimit uint64
	// Repositories keeps those that sets take their policies from.
	Repositories workspace.Repositories
}

// Level says what the failure of a policy or a run task means.
type Level string

// The levels.
const (
	// Advisory is shown, and the run goes on.
	Advisory Level = "advisory"
	// Mandatory stops the run.
	Mandatory Level = "mandatory"
)

// Check fails for any other level.
func (l Level) Check() error {
	if l != Advisory && l != Mandatory {
		return fault.Invalid.Errorf("the enforcement level is %q or %q; %q is not supported", Advisory, Mandatory, l)
	}
	return nil
}

// Policy is one Rego module, with the query that lists what a plan does wrong.
type Policy struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	Settings
	// Source is empty until it is uploaded.
	Source    string     `db:"source"`
	UpdatedAt store.Time `db:"updated_at"`

	// contents is set in place of Source for a policy of a repository, which has no row of its own.
	contents *Contents
}

// Settings is what is chosen for a policy. The JSON names are those of the API.
type Settings struct {
	Name        string `db:"name" json:"name"`
	Description string `db:"description" json:"description"`
	Query       string `db:"query" json:"query"`
	Level       Level  `db:"level" json:"enforcement-level"`
}

func (s *Service) check(ctx context.Context, p *Policy) error {
	if err := auth.CheckName("a policy", p.Name); err != nil {
		return err
	}
	if err := p.Level.Check(); err != nil {
		return err
	}
	if _, err := parseQuery(p.Query); err != nil {
		return fault.Invalid.Errorf("%s", err)
	}
	if p.Source == "" {
		return nil
	}
	answers, err := s.ask(ctx, request{Modules: []module{p.module()}, CompileOnly: true}, nil)
	if err == nil && answers[0].Error != "" {
		return fault.Invalid.Errorf("%s", answers[0].Error)
	}
	return err
}

// Create makes a policy without its source.
func (s *Service) Create(ctx context.Context, who *auth.Subject, organization string, settings Settings) (*Policy, error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.ManagePolicies); err != nil {
		return nil, err
	}
	p := &Policy{ID: store.NewID("pol"), Organization: organization, Settings: settings, UpdatedAt: store.Now()}
	if err := s.check(ctx, p); err != nil {
		return nil, err
	}
	return p, s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.Insert(ctx, "policies", p); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, organization, "policy.create", p.ID, p.Name)
	})
}

// Get returns a policy.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Policy, error) {
	var p Policy
	if err := s.DB.Hold(ctx, &p, `SELECT * FROM policies WHERE id = $1`, id); err != nil {
		return nil, err
	}
	return &p, who.Need(auth.ManagePolicies, p.Organization)
}

// List returns the policies whose names hold search.
func (s *Service) List(ctx context.Context, who *auth.Subject, organization, search string, page store.Page) (store.Paged[*Policy], error) {
	return list[*Policy](ctx, s, who, "policies", organization, search, page)
}

func list[T any](ctx context.Context, s *Service, who *auth.Subject, table, organization, search string, page store.Page) (store.Paged[T], error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.ManagePolicies); err != nil {
		return store.Paged[T]{}, err
	}
	args := store.Args{organization}
	query := `SELECT * FROM ` + table + ` WHERE organization = $1 AND ` + args.Like("name", "*"+search+"*")
	return store.List[T](ctx, s.DB, page, query, "name", args...)
}

// Update lets edit change a policy's settings.
func (s *Service) Update(ctx context.Context, who *auth.Subject, id string, edit func(*Settings) error) (*Policy, error) {
	return s.change(ctx, who, id, "policy.update", func(p *Policy) error { return edit(&p.Settings) })
}

// Upload replaces a policy's source, if the new one compiles.
func (s *Service) Upload(ctx context.Context, who *auth.Subject, id string, file []byte) error {
	_, err := s.change(ctx, who, id, "policy.upload", func(p *Policy) error { return p.setSource(file) })
	return err
}

// Rewrite is Update and Upload in one step, since a query and its source may have to change together.
func (s *Service) Rewrite(ctx context.Context, who *auth.Subject, id string, settings Settings, file []byte) error {
	_, err := s.change(ctx, who, id, "policy.update", func(p *Policy) error {
		p.Settings = settings
		return p.setSource(file)
	})
	return err
}

func (p *Policy) setSource(file []byte) error {
	source, err := text.Decode(file)
	p.Source = string(source)
	switch {
	case err != nil || !utf8.Valid(source) || strings.Contains(p.Source, "\x00"):
		return fault.Invalid.Errorf("the policy is not text in UTF-8, or in UTF-16 with a byte order mark")
	case p.Source == "":
		return fault.Invalid.Errorf("the policy is empty")
	}
	return nil
}

// Version is what changing or deleting the policy depends on.
func (p *Policy) Version() store.Version { return store.VersionOf(p.Settings, p.Source) }

// getUnchanged is Get for a change.
func (s *Service) getUnchanged(ctx context.Context, who *auth.Subject, id string) (*Policy, error) {
	p, err := s.Get(ctx, who, id)
	if err != nil {
		return nil, err
	}
	return p, p.Version().Check(ctx, "the policy has been changed")
}

func (s *Service) change(ctx context.Context, who *auth.Subject, id, action string, edit func(*Policy) error) (p *Policy, err error) {
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		if p, err = s.getUnchanged(ctx, who, id); err != nil {
			return err
		}
		before := *p
		if err := edit(p); err != nil || *p == before {
			return err
		}
		if err := s.check(ctx, p); err != nil {
			return err
		}
		p.UpdatedAt = store.Now()
		if err := s.DB.Update(ctx, "policies", id, p); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, p.Organization, action, id, p.Name+": "+string(p.Level))
	})
	return p, err
}

// Delete removes a policy, from its sets too.
func (s *Service) Delete(ctx context.Context, who *auth.Subject, id string) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		p, err := s.getUnchanged(ctx, who, id)
		if err != nil {
			return err
		}
		if err := s.DB.Exec(ctx, `DELETE FROM policies WHERE id = $1`, id); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, p.Organization, "policy.delete", id, p.Name)
	})
}
