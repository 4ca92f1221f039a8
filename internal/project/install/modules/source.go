// Package modules installs the modules that a configuration calls, and keeps
// the manifest by which other commands, and OpenTofu, find them.
package modules

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/base/addr"
	"loam/internal/protocol/remote"
)

// kind is the way to get a module. Those of remote packages are named as in "git::".
type kind string

const (
	localKind    kind = "local"
	registryKind kind = "registry"
	gitKind      kind = "git"
	httpKind     kind = "http"
	s3Kind       kind = "s3"
	gcsKind      kind = "gcs"
	fileKind     kind = "file"
	ociKind      kind = "oci"
)

// source is a module's address, with all shorthand spelled out.
type source struct {
	kind kind
	// forced is the word before "::", if any.
	forced string
	// location is a relative path, HOST/NAMESPACE/NAME/SYSTEM, or a URL without its query.
	location string
	// subdir is the module's folder inside the package.
	subdir, query string
	// direct is set if a registry has said that the URL is an archive, whatever its name. The token of tokenHost, if any, goes with it.
	direct    bool
	tokenHost string
}

// String gives the form that the manifest holds.
func (s source) String() string {
	text := s.location
	if s.forced != "" {
		text = s.forced + "::" + text
	}
	if s.subdir != "" {
		text += "//" + s.subdir
	}
	if s.query != "" {
		text += "?" + s.query
	}
	return text
}

// shown is the address as messages give it.
func (s source) shown() string { return remote.Redact(s.String()) }

func parseSource(text string) (source, error) {
	if slashed := strings.ReplaceAll(text, `\`, "/"); strings.HasPrefix(slashed, "./") || strings.HasPrefix(slashed, "../") {
		clean := path.Clean(slashed)
		if !strings.HasPrefix(clean, "../") {
			clean = "./" + clean
		}
		return source{kind: localKind, location: clean}, nil
	}
	if s, ok := parseRegistry(text); ok {
		return s, nil
	}
	return parseRemote(text)
}

func parseRegistry(text string) (source, bool) {
	address, subdir, _ := strings.Cut(text, "//")
	if strings.Count(address, "/") == 2 {
		address = addr.DefaultHost + "/" + address
	}
	module, err := tfaddr.ParseModuleSource(address)
	if err != nil || strings.Contains(text, "?") {
		return source{}, false
	}
	// The library accepts some hosts on which its String would panic.
	if _, err := svchost.ForComparison(svchost.ForDisplay(module.Package.Host.String())); err != nil {
		return source{}, false
	}
	subdir, err = cleanSubdir(subdir)
	return source{kind: registryKind, location: module.Package.String(), subdir: subdir}, err == nil
}

var (
	forcedPattern = regexp.MustCompile(`^([A-Za-z0-9]+)::(.*)$`)
	scpPattern    = regexp.MustCompile(`^([\w.-]+@[\w.-]+):/?([^/].*)$`)
	// gitURLPattern also matches the form for a remote helper, as in codecommit::REGION://REPOSITORY.
	gitURLPattern = regexp.MustCompile(`^(?:([a-z][a-z0-9+.-]*)::)?([a-z][a-z0-9+.-]*)://`)
	// kinds maps both the word before "::" and a URL's scheme.
	kinds   = map[string]kind{"git": gitKind, "http": httpKind, "https": httpKind, "s3": s3Kind, "gcs": gcsKind, "file": fileKind, "oci": ociKind}
	schemes = map[kind][]string{
		httpKind: {"https", "http"},
		s3Kind:   {"https", "http", "s3"},
		gcsKind:  {"https"},
		fileKind: {"file"},
		ociKind:  {"oci"},
	}
)

// parseRemote reads [KIND::]LOCATION[//SUBDIR][?QUERY].
func parseRemote(text string) (s source, err error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return source{}, errors.New("it has a line break or another control character")
	}
	if match := forcedPattern.FindStringSubmatch(text); match != nil {
		s.forced, text = match[1], match[2]
	}
	text, s.query, _ = strings.Cut(text, "?")
	s.location, s.subdir = cutSubdir(text)
	if !strings.Contains(s.location, "://") {
		if err := s.expandShorthand(); err != nil {
			return source{}, err
		}
		if s.kind != fileKind {
			s.forced = cmp.Or(s.forced, string(s.kind))
		}
	}
	at, err := url.Parse(s.location)
	if err != nil {
		return source{}, errors.New("it is not a valid URL; a port must be a number, and ssh:// takes a slash, not a colon, after the host")
	}
	name := cmp.Or(s.forced, at.Scheme)
	s.kind = kinds[name]
	switch {
	case name == "hg":
		return source{}, errors.New("hg sources are not supported by Loam; use a registry, git or an archive")
	case s.kind == "":
		return source{}, fmt.Errorf("%q is not a kind of source; a git repository needs the prefix git:: before its URL", name)
	case s.kind == gitKind && !isGitURL(s.location):
		return source{}, errors.New("a git source needs a URL such as https://HOST/PATH; the transports ext and fd are not allowed")
	case s.kind != gitKind && !slices.Contains(schemes[s.kind], at.Scheme):
		return source{}, fmt.Errorf("a %s source needs a URL that starts with %s://", s.kind, strings.Join(schemes[s.kind], ":// or "))
	case strings.HasPrefix(at.Host, "-") || strings.HasPrefix(at.User.Username(), "-"):
		return source{}, errors.New("a host or user name may not start with a dash")
	case s.subdir != "" && s.location == "file:///":
		return source{}, errors.New("it names no package before the // of its folder")
	}
	if s.kind == ociKind {
		if _, _, err := parseOCI(s.location, s.query); err != nil {
			return source{}, err
		}
	}
	s.subdir, err = cleanSubdir(s.subdir)
	return s, err
}

// isGitURL leaves it to git which transports there are, except for those that run a command or use an open file.
func isGitURL(location string) bool {
	match := gitURLPattern.FindStringSubmatch(strings.ToLower(location))
	return match != nil && !slices.Contains(match, "ext") && !slices.Contains(match, "fd")
}

func cutSubdir(text string) (location, subdir string) {
	start := 0
	if i := strings.Index(text, "://"); i >= 0 {
		start = i + len("://")
	}
	location, subdir, _ = strings.Cut(text[start:], "//")
	return text[:start] + location, subdir
}

func cleanSubdir(subdir string) (string, error) {
	clean := path.Clean(strings.TrimLeft(subdir, "/"))
	switch {
	case clean == ".":
		return "", nil
	case !filepath.IsLocal(clean):
		return "", fmt.Errorf("the folder %q lies outside the package", subdir)
	}
	return clean, nil
}

// expandShorthand turns a location without a scheme into a URL.
func (s *source) expandShorthand() error {
	host, rest, _ := strings.Cut(s.location, "/")
	scp := scpPattern.FindStringSubmatch(s.location)
	switch {
	case filepath.IsAbs(s.location):
		at := url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(s.location))}
		s.kind, s.location = fileKind, at.String()
	case scp != nil:
		s.kind, s.location = gitKind, "ssh://"+scp[1]+"/"+scp[2]
		// OpenTofu's manifest has the arguments of this form sorted and escaped.
		arguments, err := url.ParseQuery(s.query)
		s.query = arguments.Encode()
		return err
	case host == "github.com" || host == "bitbucket.org":
		parts := strings.SplitN(rest+"/", "/", 3)
		if len(parts) < 3 || parts[0] == "" || parts[1] == "" {
			return fmt.Errorf("it must be of the form %s/OWNER/REPOSITORY", host)
		}
		s.kind, s.subdir = gitKind, path.Join(parts[2], s.subdir)
		s.location = "https://" + host + "/" + parts[0] + "/" + strings.TrimSuffix(parts[1], ".git") + ".git"
	case strings.HasSuffix(host, ".amazonaws.com"):
		if match := s3HostPattern.FindStringSubmatch(host); match != nil && match[1] != "" {
			host, rest = strings.TrimPrefix(host, match[1]+"."), match[1]+"/"+rest
		}
		s.kind, s.location = s3Kind, "https://"+host+"/"+rest
		if s.subdir != "" { // A last slash would run into the two before the folder.
			s.location = strings.TrimRight(s.location, "/")
		}
	case strings.HasSuffix(host, ".googleapis.com"):
		s.kind, s.location = gcsKind, "https://"+s.location
	default:
		return errors.New("it is neither a registry address (NAMESPACE/NAME/SYSTEM) nor a URL; a local path must start with ./ or ../")
	}
	return nil
}
