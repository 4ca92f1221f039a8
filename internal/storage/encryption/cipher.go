package encryption

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// A Cipher encrypts and decrypts the data of one target, and is safe for
// concurrent use. The nil Cipher is that of a target with no encryption configured.
type Cipher struct {
	ctx    context.Context
	isPlan bool
	// methods has the one that seals, and then the fallbacks.
	methods      []*keyedMethod
	usedFallback atomic.Bool
}

// A method is a way to encrypt.
type method interface {
	encrypt(ctx context.Context, key, plain []byte) ([]byte, error)
	decrypt(ctx context.Context, key, sealed []byte) ([]byte, error)
}

type keyedMethod struct {
	address string
	// method is nil for the unencrypted method, and keys is nil if it takes none.
	method method
	keys   *keySource
}

func (m *keyedMethod) isUnencrypted() bool { return m.method == nil }

// Seal encrypts plain with the target's method.
func (c *Cipher) Seal(plain []byte) ([]byte, error) {
	if !c.Encrypts() {
		return plain, nil
	}
	m, sealed := c.methods[0], envelope{Version: formatVersion, Meta: metadata{}}
	if !c.isPlan {
		sealed.copyHeader(plain)
	}
	key, err := m.keys.sealingKey(c.ctx, sealed.Meta)
	if err == nil {
		sealed.Data, err = m.method.encrypt(c.ctx, key, plain)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot encrypt with %s: %w", m.address, err)
	}
	return json.Marshal(sealed)
}

// Open decrypts data with the target's method or else a fallback. It accepts
// data in the clear only if one of those is unencrypted, or none is configured.
func (c *Cipher) Open(data []byte) ([]byte, error) {
	sealed, err := readEnvelope(data)
	switch {
	case err != nil:
		return nil, err
	case sealed == nil:
		return c.openClear(data)
	case c == nil || !slices.ContainsFunc(c.methods, func(m *keyedMethod) bool { return !m.isUnencrypted() }):
		return nil, errors.New("the data is encrypted, but no encryption is configured for it: " +
			"add the encryption block that it was written with, or set " + EnvVar)
	}
	var failures []error
	for i, m := range c.methods {
		if m.isUnencrypted() {
			continue
		}
		plain, err := m.open(c.ctx, sealed)
		if err == nil {
			c.usedFallback.CompareAndSwap(false, i > 0)
			return plain, nil
		}
		failures = append(failures, fmt.Errorf("cannot decrypt with %s: %w", m.address, err))
	}
	return nil, errors.Join(failures...)
}

// UsedFallback reports whether Open has needed a fallback. What it read should then
// be written again, even if unchanged, so that the fallback can be removed.
func (c *Cipher) UsedFallback() bool { return c != nil && c.usedFallback.Load() }

func (c *Cipher) openClear(data []byte) ([]byte, error) {
	if c == nil || len(data) == 0 {
		return data, nil
	}
	i := slices.IndexFunc(c.methods, (*keyedMethod).isUnencrypted)
	if i < 0 {
		return nil, errors.New(`the data is not encrypted, but the configuration says it must be: ` +
			`to migrate it, add a fallback with a method of type "unencrypted"`)
	}
	c.usedFallback.CompareAndSwap(false, i > 0)
	return data, nil
}

func (m *keyedMethod) open(ctx context.Context, sealed *envelope) ([]byte, error) {
	key, err := m.keys.openingKey(ctx, sealed.Meta)
	if err != nil {
		return nil, err
	}
	return m.method.decrypt(ctx, key, sealed.Data)
}

// Encrypts reports whether Seal changes anything.
func (c *Cipher) Encrypts() bool { return c != nil && !c.methods[0].isUnencrypted() }
