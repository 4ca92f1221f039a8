// Package sshkey holds the private keys with which runs fetch Git modules, and the hosts that each key trusts.
package sshkey

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// maxPrivateKey has room for an RSA key of 16,384 bits.
const maxPrivateKey = 16 << 10

// Service keeps the keys. Those who have auth.LinkRepositories see them, and those who have auth.ManageConnections change them.
type Service struct {
	DB         *store.DB
	Accounts   *auth.Service
	Workspaces *workspace.Service
}

// Key is one of an organization's.
type Key struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	Settings
	// PublicKey is a line for an authorized_keys file.
	PublicKey string `db:"public_key"`
	Sealed    []byte `db:"sealed"`
}

// Settings is what is chosen for a key. The JSON names are those of the API.
type Settings struct {
	Name string `db:"name" json:"name"`
	// KnownHosts is a known_hosts file. A host that shows another key than it has there is always refused.
	KnownHosts string `db:"known_hosts" json:"known-hosts"`
	// LearnHosts adds a host to KnownHosts when a run first meets it. Otherwise such a host is refused.
	LearnHosts bool `db:"learn_hosts" json:"learn-hosts"`
}

func (k *Key) label() string { return "the SSH key " + k.ID }

// Version is what changing or deleting the key depends on.
func (k *Key) Version() store.Version { return store.VersionOf(k.Settings, k.PublicKey) }

func (s Settings) check() error {
	_, err := parseHosts(s.KnownHosts)
	return cmp.Or(auth.CheckLine("the name of an SSH key", s.Name), err)
}

func (s *Service) setPrivateKey(k *Key, text string) error {
	signer, err := ssh.ParsePrivateKey([]byte(strings.TrimSpace(text)))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return fault.Invalid.Errorf("the private key has a passphrase; give one that has none")
	} else if err != nil || len(text) > maxPrivateKey {
		return fault.Invalid.Errorf("the value is not a private key as ssh-keygen writes it, from its BEGIN line to its END line")
	}
	k.PublicKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	k.Sealed = s.DB.Seal(k.label(), []byte(strings.TrimSpace(text)))
	return nil
}

// Create stores a key.
func (s *Service) Create(ctx context.Context, who *auth.Subject, organization string, settings Settings, privateKey string) (*Key, error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.ManageConnections); err != nil {
		return nil, err
	}
	k := &Key{ID: store.NewID("sshkey"), Organization: organization, Settings: settings}
	if err := cmp.Or(k.check(), s.setPrivateKey(k, privateKey)); err != nil {
		return nil, err
	}
	return k, audit.Do(ctx, s.DB, who.Actor, organization, "ssh-key.create", k.ID, k.Name+": "+k.changesSince(Key{}), func(ctx context.Context) error {
		return s.DB.Insert(ctx, "ssh_keys", k)
	})
}

// Get returns a key.
func (s *Service) Get(ctx context.Context, who *auth.Subject, id string) (*Key, error) {
	var k Key
	if err := s.DB.Hold(ctx, &k, `SELECT * FROM ssh_keys WHERE id = $1`, id); err != nil {
		return nil, err
	}
	return &k, who.Need(auth.LinkRepositories, k.Organization)
}

// List returns an organization's keys.
func (s *Service) List(ctx context.Context, who *auth.Subject, organization string, page store.Page) (none store.Paged[*Key], _ error) {
	if _, err := s.Accounts.Organization(ctx, who, organization, auth.LinkRepositories); err != nil {
		return none, err
	}
	return store.List[*Key](ctx, s.DB, page, `SELECT * FROM ssh_keys WHERE organization = $1`, "name", organization)
}

func (s *Service) getToChange(ctx context.Context, who *auth.Subject, id string) (*Key, error) {
	k, err := s.Get(ctx, who, id)
	if err != nil {
		return nil, err
	}
	return k, cmp.Or(who.Need(auth.ManageConnections, k.Organization), k.Version().Check(ctx, "the key has been changed"))
}

// Update lets edit change a key's settings. If edit returns a private key, that replaces the stored one.
func (s *Service) Update(ctx context.Context, who *auth.Subject, id string, edit func(*Settings) (privateKey string, err error)) (k *Key, err error) {
	err = s.DB.Tx(ctx, func(ctx context.Context) error {
		if k, err = s.getToChange(ctx, who, id); err != nil {
			return err
		}
		before := *k
		privateKey, err := edit(&k.Settings)
		if err == nil && privateKey != "" {
			err = s.setPrivateKey(k, privateKey)
		}
		if err := cmp.Or(err, k.check()); err != nil || k.Version() == before.Version() {
			return err
		}
		if err := s.DB.Update(ctx, "ssh_keys", id, k); err != nil {
			return err
		}
		return audit.Record(ctx, s.DB, who.Actor, k.Organization, "ssh-key.update", id, k.Name+": "+k.changesSince(before))
	})
	return k, err
}

// changesSince is the detail of an audit event.
func (k *Key) changesSince(before Key) string {
	detail := fmt.Sprintf("learns hosts: %t", k.LearnHosts)
	if k.PublicKey != before.PublicKey {
		detail += ", new private key"
	}
	if hosts := audit.Difference(before.Hosts(), k.Hosts()); hosts != "" {
		detail += ", hosts " + hosts
	}
	return detail
}

// Delete removes a key, from its workspaces too.
func (s *Service) Delete(ctx context.Context, who *auth.Subject, id string) error {
	k, err := s.getToChange(ctx, who, id)
	if err != nil {
		return err
	}
	return audit.Do(ctx, s.DB, who.Actor, k.Organization, "ssh-key.delete", id, k.Name, func(ctx context.Context) error {
		return cmp.Or(s.DB.Exec(ctx, `UPDATE workspaces SET ssh_key_id = '' WHERE ssh_key_id = $1`, id), s.DB.Exec(ctx, `DELETE FROM ssh_keys WHERE id = $1`, id))
	})
}

// Assign gives a workspace a key, or none if keyID is empty. Whoever may plan there can then read all that the key can,
// so to administer the workspace is enough only to take its key away.
func (s *Service) Assign(ctx context.Context, who *auth.Subject, workspaceID, keyID string) (updated *workspace.Workspace, err error) {
	err = s.Workspaces.Hold(ctx, who, workspaceID, workspace.Admin, func(ctx context.Context, w *workspace.Workspace) error {
		updated = w
		if err := w.SSHKeyVersion().Check(ctx, "the workspace's SSH key has been changed"); err != nil || w.SSHKeyID == keyID {
			return err
		}
		name := "none"
		if keyID != "" {
			k, err := s.Get(ctx, who, keyID)
			if fault.NotFound.Is(err) || k != nil && k.Organization != w.Organization {
				return fault.Invalid.Errorf("the organization has no SSH key %q", keyID)
			} else if err != nil {
				return err
			}
			name = k.Name
		}
		w.SSHKeyID = keyID
		if err := s.Workspaces.Save(ctx, w); err != nil {
			return err
		}
		return s.Workspaces.Audit(ctx, who, w, "workspace.ssh-key", w.ID, name)
	})
	return updated, err
}

// Sign answers a challenge with a key, as an SSH agent would. So the private key never leaves this package.
func (s *Service) Sign(ctx context.Context, id string, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	k, err := s.Get(ctx, auth.System, id)
	if err != nil {
		return nil, err
	}
	text, err := s.DB.Unseal(k.label(), k.Sealed)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err != nil {
		return nil, err
	}
	algorithm := map[agent.SignatureFlags]string{agent.SignatureFlagRsaSha256: ssh.KeyAlgoRSASHA256, agent.SignatureFlagRsaSha512: ssh.KeyAlgoRSASHA512}[flags]
	if choosing, ok := signer.(ssh.AlgorithmSigner); ok && algorithm != "" {
		return choosing.SignWithAlgorithm(rand.Reader, data, algorithm)
	}
	return signer.Sign(rand.Reader, data)
}

// Choices lists the keys that an administrator of a workspace may Assign to it, which include the one that it has.
func (s *Service) Choices(ctx context.Context, who *auth.Subject, w *workspace.Workspace) (keys []*Key, err error) {
	err = s.DB.Select(ctx, &keys, `SELECT * FROM ssh_keys WHERE organization = $1 AND (id = $2 OR $3) ORDER BY name`,
		w.Organization, w.SSHKeyID, who.Has(auth.LinkRepositories, w.Organization))
	return keys, err
}
