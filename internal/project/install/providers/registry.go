package providers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"loam/internal/base/addr"
	"loam/internal/base/environ"
	"loam/internal/protocol/remote"
)

// registry asks the host that a provider's address names.
type registry struct {
	env    environ.Env
	client *remote.Client
}

// download is a registry's description of one package.
type download struct {
	Protocols    []string `json:"protocols"`
	OS           string   `json:"os"`
	Arch         string   `json:"arch"`
	Filename     string   `json:"filename"`
	URL          string   `json:"download_url"`
	Sum          string   `json:"shasum"`
	SumsURL      string   `json:"shasums_url"`
	SignatureURL string   `json:"shasums_signature_url"`
	SigningKeys  struct {
		GPG []signingKey `json:"gpg_public_keys"`
	} `json:"signing_keys"`
	// Packages is by platform. Only some registries, such as OpenTofu's, give it.
	Packages map[string]listedPackage `json:"packages"`
}

type listedPackage struct {
	Hashes []string `json:"hashes"`
}

type signingKey struct {
	Armor string `json:"ascii_armor"`
}

// get returns no document and no error for a path that the registry does not know.
func (g registry) get(ctx context.Context, p addr.Provider, into any, path ...string) (*remote.Document, error) {
	base, err := g.client.Service(ctx, p.Host, "providers.v1")
	if err != nil {
		return nil, err
	}
	doc, err := g.client.GetJSON(ctx, base.JoinPath(p.Namespace, p.Type).JoinPath(path...), p.Host, into)
	if remote.IsNotFound(err) {
		return nil, nil
	}
	return doc, err
}

func (g registry) versions(ctx context.Context, p addr.Provider) (listing, error) {
	var answer struct {
		Versions []struct {
			Version   string   `json:"version"`
			Protocols []string `json:"protocols"`
		} `json:"versions"`
		Warnings []string `json:"warnings"`
	}
	_, err := g.get(ctx, p, &answer, "versions")
	listed := listing{warnings: answer.Warnings}
	for _, v := range answer.Versions {
		if speaksKnownProtocol(v.Protocols) {
			listed.versions = append(listed.versions, v.Version)
		} else {
			listed.unusable = append(listed.unusable, v.Version)
		}
	}
	return listed, err
}

func speaksKnownProtocol(protocols []string) bool {
	return len(protocols) == 0 || slices.ContainsFunc(protocols, func(protocol string) bool {
		major, _, _ := strings.Cut(protocol, ".")
		return major == "5" || major == "6"
	})
}

func protocolError(version string) error {
	return fmt.Errorf("version %s speaks neither plugin protocol 5 nor 6; choose another version", version)
}

func (g registry) locate(ctx context.Context, r release) (*location, error) {
	var d download
	system, arch, _ := strings.Cut(r.platform, "_")
	doc, err := g.get(ctx, r.provider, &d, r.version, "download", system, arch)
	switch {
	case doc == nil || err != nil:
		return nil, err
	case !speaksKnownProtocol(d.Protocols):
		return nil, protocolError(r.version)
	case d.OS != system || d.Arch != arch:
		return nil, fmt.Errorf("the registry offered a package for %s_%s when asked for %s", d.OS, d.Arch, r.platform)
	}
	o := &location{expected: []string{archiveScheme + strings.ToLower(d.Sum)}}
	if o.url, err = doc.Resolve(d.URL); err != nil {
		return nil, err
	}
	sums, err := g.read(ctx, doc, d.SumsURL)
	if err != nil {
		return nil, err
	}
	if o.authentication, err = g.authenticate(ctx, r.provider, doc, &d, sums); err != nil {
		return nil, err
	}
	if o.allPlatforms, err = d.listedIn(sums); err != nil {
		return nil, err
	}
	// No signature covers the h1: hashes, so the others count only if the download can test this platform's.
	if o.expectedContent = d.Packages[r.platform].contentHashes(o.expected); o.expectedContent != nil {
		for _, listed := range d.Packages {
			o.allPlatforms = append(o.allPlatforms, listed.contentHashes(o.allPlatforms)...)
		}
	}
	return o, nil
}

// contentHashes is the h1: hashes of a package, provided that its zip is one of those that are vouched for.
func (p listedPackage) contentHashes(vouchedFor []string) (hashes []string) {
	isVouchedFor := slices.ContainsFunc(p.Hashes, func(hash string) bool { return !isContentHash(hash) && slices.Contains(vouchedFor, hash) })
	for _, hash := range p.Hashes {
		if isVouchedFor && isContentHash(hash) {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// read fetches a file that a registry points to. It may lie on any host, so no token is sent.
func (g registry) read(ctx context.Context, from *remote.Document, ref string) ([]byte, error) {
	at, err := from.Resolve(ref)
	if err != nil {
		return nil, err
	}
	doc, err := g.client.GetWithHeader(ctx, at, g.client.NetrcHeader(at))
	if err != nil {
		return nil, err
	}
	return doc.Body, nil
}

// listedIn checks that a list of checksums has the package's, and returns them all.
func (d *download) listedIn(sums []byte) ([]string, error) {
	var hashes []string
	listed := false
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 && len(fields[0]) == 64 {
			hashes = append(hashes, archiveScheme+strings.ToLower(fields[0]))
			listed = listed || strings.TrimPrefix(fields[1], "*") == d.Filename && strings.EqualFold(fields[0], d.Sum)
		}
	}
	if !listed {
		return nil, fmt.Errorf("the checksum that the registry gives for %s is not in the release's list of checksums", d.Filename)
	}
	return hashes, nil
}

// authenticate checks the signature of a list of checksums, and says who made it.
func (g registry) authenticate(ctx context.Context, p addr.Provider, doc *remote.Document, d *download, sums []byte) (string, error) {
	if len(d.SigningKeys.GPG) == 0 {
		// The default registry has no key for many providers.
		if p.Host == addr.DefaultHost && g.env.Get("OPENTOFU_ENFORCE_GPG_VALIDATION") != "true" {
			return "verified checksum; the registry has no key to check a signature with", nil
		}
		return "", errors.New("the registry lists no key to check the package's signature with")
	}
	signature, err := g.read(ctx, doc, d.SignatureURL)
	if err != nil {
		return "", err
	}
	var keys openpgp.EntityList
	for _, key := range d.SigningKeys.GPG {
		ring, _ := openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor)) // A key that cannot be read verifies nothing.
		keys = append(keys, ring...)
	}
	signer, err := openpgp.CheckDetachedSignature(keys, bytes.NewReader(sums), bytes.NewReader(signature), nil)
	// Releases outlive the keys that signed them.
	expired := errors.Is(err, pgperrors.ErrKeyExpired) || errors.Is(err, pgperrors.ErrSignatureExpired)
	switch {
	case signer != nil && err == nil:
		return "signed, key ID " + signer.PrimaryKey.KeyIdString(), nil
	case signer != nil && expired && g.env.Get("OPENTOFU_ENFORCE_GPG_EXPIRATION") != "true":
		return "signed, expired key ID " + signer.PrimaryKey.KeyIdString(), nil
	}
	return "", fmt.Errorf("the signature of the release's checksums does not verify with any key that the registry lists: %w", err)
}
