package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"loam/internal/server/base/fault"
)

// Key is the server's one secret. It is kept outside the database.
type Key [32]byte

// sealedFormat is the first byte of sealed data: zstd inside AES-256-GCM.
const sealedFormat = 1

// Vault encrypts what is stored, and signs what is handed out.
type Vault struct {
	aead       cipher.AEAD
	signingKey []byte
	digestKey  []byte
	encoder    *zstd.Encoder
	decoder    *zstd.Decoder
}

func newVault(key Key) (*Vault, error) {
	keys, err := hkdf.Key(sha256.New, key[:], nil, "loam-server 1", 96)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[:32])
	if err != nil {
		return nil, err
	}
	aead, aeadErr := cipher.NewGCMWithRandomNonce(block)
	encoder, encoderErr := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	decoder, decoderErr := zstd.NewReader(nil)
	return &Vault{aead, keys[32:64], keys[64:], encoder, decoder}, errors.Join(aeadErr, encoderErr, decoderErr)
}

// Seal compresses and encrypts. The label says what the data is and whose, so that it opens nowhere else.
func (v *Vault) Seal(label string, plain []byte) []byte {
	return v.encrypt(label, v.encoder.EncodeAll(plain, make([]byte, 0, len(plain)/4)))
}

func (v *Vault) encrypt(label string, packed []byte) []byte {
	return v.aead.Seal([]byte{sealedFormat}, nil, packed, []byte(label))
}

// Unseal reverses Seal.
func (v *Vault) Unseal(label string, sealed []byte) ([]byte, error) {
	packed, err := v.decrypt(label, sealed)
	if err != nil {
		return nil, err
	}
	return v.decoder.DecodeAll(packed, nil)
}

func (v *Vault) decrypt(label string, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != sealedFormat {
		return nil, fmt.Errorf("%s is stored in an unknown format", label)
	}
	packed, err := v.aead.Open(nil, nil, sealed[1:], []byte(label))
	if err != nil {
		return nil, fmt.Errorf("cannot decrypt %s: %w", label, err)
	}
	return packed, nil
}

// digest names data by what it holds. Without the key, a guess at the data cannot be checked against it.
func (v *Vault) digest(data []byte) string {
	mac := hmac.New(sha256.New, v.digestKey)
	mac.Write(data)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Sign makes a ticket, fit for the path of a URL, that stands for id, for one purpose and for a time.
// Whoever has the ticket can read id.
func (v *Vault) Sign(purpose, id string, life time.Duration) string {
	claim := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", Now().Add(life), id))
	return claim + "." + v.signature(purpose, claim)
}

// Verify returns the id that a ticket stands for.
func (v *Vault) Verify(purpose, ticket string) (string, error) {
	claim, signature, _ := strings.Cut(ticket, ".")
	if !hmac.Equal([]byte(signature), []byte(v.signature(purpose, claim))) {
		return "", ErrNotFound
	}
	text, _ := base64.RawURLEncoding.DecodeString(claim) // Sign wrote it
	expiry, id, _ := strings.Cut(string(text), " ")
	if until, _ := strconv.ParseInt(expiry, 10, 64); Time(until) < Now() {
		return "", fault.Gone.Errorf("this link has expired")
	}
	return id, nil
}

func (v *Vault) signature(purpose, claim string) string {
	mac := hmac.New(sha256.New, v.signingKey)
	mac.Write([]byte(purpose + "\x00" + claim))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
