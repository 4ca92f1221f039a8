package issuer

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

const (
	keyBits = 2048
	// clockSkew is for how long after its end a verifier may still take a token.
	clockSkew = 5 * time.Minute
)

// Key is an RSA key. Its ID is the thumbprint of RFC 7638.
type Key struct {
	ID        string     `db:"id" json:"-"`
	Sealed    []byte     `db:"sealed" json:"-"`
	CreatedAt store.Time `db:"created_at" json:"created-at"`
	SignsFrom store.Time `db:"signs_from" json:"signs-from"`
	// TokensEnd is when the last token that it has signed ends.
	TokensEnd store.Time `db:"tokens_end" json:"tokens-end-at"`
	Status    Status     `db:"-" json:"status"`
}

// Status is what a key is for at some time.
type Status string

// The statuses, in the order in which a key has them. All keys but the spent ones are published.
const (
	Next    Status = "next"
	Signing Status = "signing"
	Retired Status = "retired"
	spent   Status = "spent"
)

// Keys is in the order in which they sign.
type Keys []Key

// Version is what withdrawing keys depends on.
func (keys Keys) Version() store.Version {
	var ids []string
	for _, key := range keys {
		ids = append(ids, key.ID)
	}
	return store.VersionOf(ids)
}

func (keys Keys) published() Keys {
	return slices.DeleteFunc(slices.Clone(keys), func(key Key) bool { return key.Status == spent })
}

// Keys lists the published keys.
func (s *Service) Keys(ctx context.Context, who *auth.Subject) (Keys, error) {
	if err := who.NeedAdmin("see its signing keys"); err != nil {
		return nil, err
	}
	keys, err := s.load(ctx, store.Now())
	return keys.published(), err
}

func (s *Service) load(ctx context.Context, now store.Time) (keys Keys, err error) {
	err = s.DB.Select(ctx, &keys, `SELECT * FROM signing_keys ORDER BY signs_from, created_at`)
	signing := 0 // also if its time has not come, by the clock of a server that is behind
	for i, key := range keys {
		if key.SignsFrom <= now {
			signing = i
		}
	}
	for i, key := range keys {
		switch {
		case i > signing:
			keys[i].Status = Next
		case i == signing:
			keys[i].Status = Signing
		case key.TokensEnd.Add(clockSkew) > now:
			keys[i].Status = Retired
		default:
			keys[i].Status = spent
		}
	}
	return keys, err
}

// change is a transaction in which no other server changes the keys.
func (s *Service) change(ctx context.Context, now store.Time, work func(context.Context, Keys) error) error {
	return s.DB.Tx(ctx, func(ctx context.Context) error {
		if err := s.DB.HoldServer(ctx); err != nil {
			return err
		}
		keys, err := s.load(ctx, now)
		if err != nil {
			return err
		}
		return work(ctx, keys)
	})
}

// signingKey makes the first key if there is none.
func (s *Service) signingKey(ctx context.Context, keys Keys, now store.Time) (Key, error) {
	if i := slices.IndexFunc(keys, func(key Key) bool { return key.Status == Signing }); i >= 0 {
		return keys[i], nil
	}
	return s.create(ctx, auth.System, now, now)
}

func label(id string) string { return "the signing key " + id }

func (s *Service) create(ctx context.Context, who *auth.Subject, now, signsFrom store.Time) (Key, error) {
	private, err := rsa.GenerateKey(rand.Reader, keyBits)
	if err != nil {
		return Key{}, err
	}
	// Neither fails for an RSA key.
	encoded, _ := x509.MarshalPKCS8PrivateKey(private)
	thumbprint, _ := (&jose.JSONWebKey{Key: private.Public()}).Thumbprint(crypto.SHA256)
	id := base64.RawURLEncoding.EncodeToString(thumbprint)
	key := Key{ID: id, Sealed: s.DB.Seal(label(id), encoded), CreatedAt: now, SignsFrom: signsFrom}
	return key, audit.Do(ctx, s.DB, who.Actor, "", "signing-key.create", id, "signs from "+signsFrom.UTC().Format(time.RFC3339),
		func(ctx context.Context) error { return s.DB.Insert(ctx, "signing_keys", key) })
}

func (s *Service) open(key Key) (*jose.JSONWebKey, error) {
	encoded, err := s.DB.Unseal(label(key.ID), key.Sealed)
	if err != nil {
		return nil, err
	}
	private, err := x509.ParsePKCS8PrivateKey(encoded)
	return &jose.JSONWebKey{Key: private, KeyID: key.ID, Algorithm: string(algorithm), Use: "sig"}, err
}

// remove deletes the keys that match.
func (s *Service) remove(ctx context.Context, who *auth.Subject, keys Keys, why string, matches func(Key) bool) error {
	for _, key := range keys {
		if !matches(key) {
			continue
		}
		if err := audit.Do(ctx, s.DB, who.Actor, "", "signing-key.delete", key.ID, why, func(ctx context.Context) error {
			return s.DB.Exec(ctx, `DELETE FROM signing_keys WHERE id = $1`, key.ID)
		}); err != nil {
			return err
		}
	}
	return nil
}
