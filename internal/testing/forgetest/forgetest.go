// Package forgetest runs a forge on loopback, and acts as the people who use it.
//
// Gitea is the real program. GitHub and GitLab are stand-ins, written from their API docs, that run in the test's process.
package forgetest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"loam/internal/server/vcs/forge"
)

// What every forge starts with.
const (
	// Org owns the repositories.
	Org = "acme"
	// Bot administers every repository of Org. A Forge's Token is its own.
	Bot = "loam-bot"
	// Main is the default branch.
	Main = "main"
	// Password is every user's.
	Password = "the password at the forge"
)

// Files gives the content of each path. In a push, an empty one deletes the file.
type Files map[string]string

// People acts on a forge. A failure ends the test. A repo is a full name, such as "acme/infra".
type People interface {
	// AddUser makes a user, whose address is name@example.com in lower case.
	AddUser(name string) forge.User
	// AddRepository makes a private repository of Org, with one commit on Main, and returns its full name.
	AddRepository(name string, files Files) (repo string)
	// Grant lets a user read a repository, or write to it too.
	Grant(repo, user string, write bool)
	// Fork returns the full name of a user's new fork.
	Fork(repo, user string) (fork string)

	// Push adds a commit to a branch, which starts at Main if it is new.
	Push(repo, user, branch string, files Files) (commit string)
	Tag(repo, name, commit string)

	// Open proposes to merge a branch of from, which is repo or a fork of it, into Main.
	Open(repo, user, from, branch string) (number int)
	Close(repo string, number int)
	// Merge makes a merge commit, or else one commit with all the changes.
	Merge(repo string, number int, squash bool) (commit string)
	// Review approves a request's present head, or asks for changes.
	Review(repo string, number int, user string, approve bool)
	Comment(repo string, number int, user, body string) (id int64)
	DeleteComment(repo string, id int64)

	Comments(repo string, number int) []forge.Comment
	// Statuses gives a commit's latest, by their context.
	Statuses(repo, commit string) map[string]forge.Status
	// Webhooks lists the URLs to which a repository delivers.
	Webhooks(repo string) []string
}

// Forge is a running forge. The program under test reaches it through a front that can fail; its People do not.
type Forge struct {
	People
	*Deliveries

	Kind forge.Kind
	// These make a connection to it, which acts as Bot.
	ServiceProvider, URL, APIURL, Token string

	t     testing.TB
	front *httptest.Server

	mu           sync.Mutex
	behind       http.Handler
	down         bool
	limitedUntil time.Time
	calls        []string
}

// Kinds lists those that Start can start.
var Kinds = []forge.Kind{forge.GitHub, forge.GitLab, forge.Gitea}

// Start runs a forge until the test ends. Gitea takes some seconds, and skips the test if it is not installed.
func Start(t testing.TB, kind forge.Kind) *Forge {
	t.Helper()
	f := &Forge{Kind: kind, t: t, Deliveries: &Deliveries{t: t}}
	f.front = httptest.NewServer(http.HandlerFunc(f.serve))
	t.Cleanup(f.front.Close)
	f.URL = f.front.URL
	behind := map[forge.Kind]func(*Forge) http.Handler{forge.GitHub: startGitHub, forge.GitLab: startGitLab, forge.Gitea: startGitea}[kind](f)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.behind = behind
	return f
}

// SetDown has the forge drop every connection without an answer, or answer again.
func (f *Forge) SetDown(down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.down = down
}

// LimitRate refuses every call until a time. Gitea has no limit, so it answers as a proxy in front of it would.
func (f *Forge) LimitRate(until time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limitedUntil = until
}

// Calls lists the method and path of each call so far, whatever its answer.
func (f *Forge) Calls() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *Forge) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.calls = append(f.calls, r.Method+" "+r.URL.Path)
	behind, down, until := f.behind, f.down, f.limitedUntil
	f.mu.Unlock()
	switch {
	case down || behind == nil:
		panic(http.ErrAbortHandler)
	case !time.Now().Before(until):
		behind.ServeHTTP(w, r)
	case f.Kind == forge.GitHub:
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(until.Unix()+1, 10))
		reply(w, http.StatusForbidden, object{"message": "API rate limit exceeded for user ID 1."})
	default:
		w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(until)/time.Second)+1))
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await asks until something has happened at a forge that does it in the background.
func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
