package providers

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	version "github.com/hashicorp/go-version"

	"loam/internal/base/addr"
	"loam/internal/base/environ"
	"loam/internal/lang/cliconfig"
	"loam/internal/protocol/remote"
)

// source is a registry or a mirror.
type source interface {
	// versions lists what the source has of a provider, for any platform. It may be nothing.
	versions(ctx context.Context, p addr.Provider) (listing, error)
	// locate says where a release is, or returns nil if the source does not have it.
	locate(ctx context.Context, r release) (*location, error)
}

type listing struct {
	versions []string
	// unusable holds the versions that speak no plugin protocol that Loam does.
	unusable []string
	warnings []string
}

// location is a package as a source describes it. One of dir, archive, url and download is set.
type location struct {
	dir, archive string
	url          *url.URL
	download     func(dest string, progress func(string)) error
	// locksArchive is set if the hash of the zip is to be locked too.
	locksArchive bool
	// expected holds hashes of which the package must match one.
	expected []string
	// expectedContent holds h1: hashes of which its files must also match one.
	expectedContent []string
	// allPlatforms holds the hashes of the release on all platforms, to be locked with the package's own.
	allPlatforms []string
	// authentication says how the package was authenticated.
	authentication string
}

// Methods returns the ways to install providers. Folders given by -plugin-dir replace all others.
func Methods(cli *cliconfig.Config, pluginDirs []string, required Requirements) []cliconfig.Method {
	switch {
	case len(pluginDirs) > 0:
		return mirrorsAt(pluginDirs)
	case cli.Installation != nil:
		return cli.Installation.Methods
	}
	// A provider that lies in an implied mirror is never looked for in its registry.
	dirs, direct := cli.ImpliedMirrors(), cliconfig.Method{Kind: cliconfig.Direct}
	for p := range required {
		if slices.ContainsFunc(dirs, func(dir string) bool { return folderMirror(cli.Env.Path(dir)).holds(p) }) {
			direct.Exclude = append(direct.Exclude, p)
		}
	}
	return append(mirrorsAt(dirs), direct)
}

func mirrorsAt(dirs []string) []cliconfig.Method {
	var methods []cliconfig.Method
	for _, dir := range dirs {
		methods = append(methods, cliconfig.Method{Kind: cliconfig.FilesystemMirror, Location: dir})
	}
	return methods
}

// sources is all the places that are asked for one provider, in order.
type sources struct {
	list  []source
	names []string
}

func sourcesFor(env environ.Env, p addr.Provider, methods []cliconfig.Method, client *remote.Client) (sources, error) {
	var s sources
	if p.Host == addr.Builtin.Host && p.Namespace == addr.Builtin.Namespace {
		return s, fmt.Errorf("the only built-in provider is %s", addr.Builtin)
	}
	for _, method := range methods {
		if !method.Serves(p) {
			continue
		}
		switch method.Kind {
		case cliconfig.Direct:
			s.add(registry{env, client}, "the registry "+p.Host)
		case cliconfig.FilesystemMirror:
			s.add(folderMirror(env.Path(method.Location)), method.Location)
		case cliconfig.NetworkMirror:
			base, err := url.Parse(method.Location)
			if err != nil || base.Scheme != "https" || base.Host == "" {
				return s, fmt.Errorf("the network mirror %s must have an https:// address", remote.Redact(method.Location))
			}
			s.add(networkMirror{client, base, method.TrustAllHashes}, remote.Redact(method.Location))
		case cliconfig.OCIMirror:
			name, err := method.Repository(p)
			if err != nil {
				return s, err
			}
			s.add(ociMirror{client, name}, remote.Redact("oci://"+name))
		}
	}
	if len(s.list) == 0 {
		return s, errors.New("no method in the provider_installation block of the CLI configuration includes it")
	}
	return s, nil
}

func (s *sources) add(from source, name string) {
	s.list, s.names = append(s.list, from), append(s.names, name)
}

func (s sources) String() string { return strings.Join(s.names, " or ") }

// newest picks the highest version that any source has and the constraints allow.
func (s sources) newest(ctx context.Context, p addr.Provider, constraints Constraints) (chosen string, warnings []string, err error) {
	var all listing
	for _, from := range s.list {
		listed, err := from.versions(ctx, p)
		if err != nil {
			return "", nil, err
		}
		all = listing{append(all.versions, listed.versions...), append(all.unusable, listed.unusable...), append(all.warnings, listed.warnings...)}
	}
	best, unusable := highest(all.versions, constraints), highest(all.unusable, constraints)
	switch {
	case best != "":
		return best, all.warnings, nil
	case unusable != "":
		err = protocolError(unusable)
	case len(all.versions) == 0:
		err = fmt.Errorf("it was not found in %s; check its source address in required_providers, which every module that uses it needs", s)
	case len(constraints) == 0:
		err = fmt.Errorf("%s has only prereleases, which must be asked for by their exact version", s)
	default:
		err = fmt.Errorf("no version in %s meets the constraint %q; \"loam providers\" shows which module asks for what", s, constraints.String())
	}
	return "", all.warnings, err
}

func highest(versions []string, constraints Constraints) string {
	var best *version.Version
	for _, text := range versions {
		if v, err := version.NewSemver(text); err == nil && len(v.Segments()) == 3 && constraints.allows(v) && (best == nil || constraints.compare(v, best) > 0) {
			best = v
		}
	}
	if best == nil {
		return ""
	}
	return best.String()
}

// locate asks the first source that has the release.
func (s sources) locate(ctx context.Context, r release) (*location, error) {
	for _, from := range s.list {
		if o, err := from.locate(ctx, r); o != nil || err != nil {
			return o, err
		}
	}
	return nil, fmt.Errorf("there is no package of version %s for %s in %s; if the lock file pins that version, \"loam init -upgrade\" chooses again", r.version, r.platform, s)
}
