package modules

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

var spelledOut = map[string]string{
	"./a/../b/":                               "./b",
	`..\shared\net`:                           "../shared/net",
	"acme/net/aws":                            "registry.opentofu.org/acme/net/aws",
	"Example.com:8443/acme/net/aws//a/./b":    "example.com:8443/acme/net/aws//a/b",
	"github.com/acme/net":                     "git::https://github.com/acme/net.git",
	"github.com/acme/net.git/a//b?ref=v1":     "git::https://github.com/acme/net.git//a/b?ref=v1",
	"bitbucket.org/acme/net":                  "git::https://bitbucket.org/acme/net.git",
	"git@github.com:acme/net.git//a?ref=x/y":  "git::ssh://git@github.com/acme/net.git//a?ref=x%2Fy",
	"git://example.com/net.git":               "git://example.com/net.git",
	"git::me@example.com:net.git":             "git::ssh://me@example.com/net.git",
	"git::ssh://git@example.com:2222/net.git": "git::ssh://git@example.com:2222/net.git",
	"git::git+ssh://git@example.com/net.git":  "git::git+ssh://git@example.com/net.git",
	"git::codecommit://me@Net//a?ref=v1":      "git::codecommit://me@Net//a?ref=v1",
	"git::codecommit::eu-west-1://Net//a":     "git::codecommit::eu-west-1://Net//a",
	"git::file:///srv/net//a":                 "git::file:///srv/net//a",
	"https://example.com/n.zip//*?x=a//b":     "https://example.com/n.zip//*?x=a//b",
	"b.s3-eu-west-1.amazonaws.com/n.zip":      "s3::https://s3-eu-west-1.amazonaws.com/b/n.zip",
	"b.s3.amazonaws.com//dir":                 "s3::https://s3.amazonaws.com/b//dir",
	"s3.amazonaws.com//dir":                   "s3::https://s3.amazonaws.com//dir",
	"www.googleapis.com/storage/v1/b/n.zip":   "gcs::https://www.googleapis.com/storage/v1/b/n.zip",
}

func TestShorthandIsSpelledOut(t *testing.T) {
	for text, want := range spelledOut {
		if got, err := parseSource(text); err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadSourcesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"modules/net":              "must start with ./",
		"oci://example.com/net:v1": "without a tag",
		"oci://example.com/net?tag=a&digest=sha256:00": "one argument",
		"oci://example.com/net?ref=a":                  "one argument",
		"hg::https://example.com/net":                  "hg sources are not supported",
		"ssh://example.com/net.git":                    "needs the prefix git::",
		"s3::ftp://example.com/net":                    "needs a URL that starts with",
		"git::ext::a://b":                              "not allowed",
		"git::EXT://a":                                 "not allowed",
		"git::fd::a://b":                               "not allowed",
		"git::helper::-x://b":                          "needs a URL such as",
		"git::--quiet":                                 "neither a registry address",
		"git::ssh://-x/net.git":                        "may not start with a dash",
		"-x@example.com:net.git":                       "may not start with a dash",
		"git::ssh://git@example.com:net.git":           "not a colon",
		"https://example.com/n.zip//../x":              "outside the package",
		"github.com/acme":                              "OWNER/REPOSITORY",
	} {
		if _, err := parseSource(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestS3AddressForms(t *testing.T) {
	for text, want := range map[string]s3Address{
		"https://s3.amazonaws.com/b/k/n.zip":         {"", "us-east-1", "b", "k/n.zip"},
		"https://s3-eu-west-1.amazonaws.com/b/k":     {"", "eu-west-1", "b", "k"},
		"https://my.b.s3.eu-west-1.amazonaws.com/k":  {"", "eu-west-1", "my.b", "k"},
		"s3://b/k?region=eu-north-1":                 {"", "eu-north-1", "b", "k"},
		"http://127.0.0.1:9000/b/k?region=somewhere": {"http://127.0.0.1:9000", "somewhere", "b", "k"},
	} {
		at, _ := url.Parse(text)
		if got, err := parseS3(at); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func FuzzParseSource(f *testing.F) {
	for text := range spelledOut {
		f.Add(text)
	}
	f.Add("\xd00.com/a/b/c")
	f.Add(".amazonaws.com/#\n")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseSource(text)
		if err != nil {
			return
		}
		if s.subdir != "" && !filepath.IsLocal(s.subdir) {
			t.Errorf("the folder %q leaves the package", s.subdir)
		}
		if !(record{Source: s.String()}).isFrom(s) {
			t.Errorf("%#v is not recognised in a manifest", s)
		}
	})
}
