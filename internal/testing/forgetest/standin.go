package forgetest

import (
	"crypto/rand"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"loam/internal/server/vcs/forge"
)

// standIn is what GitHub's and GitLab's stand-ins hold, and their People.
type standIn struct {
	*Forge
	// render makes what a webhook is sent about an event, or nothing if it has not asked for that.
	render func(webhook, event) (Delivery, bool)

	mu      sync.Mutex
	lastID  int64
	users   map[string]forge.User
	repos   map[string]*repository
	commits map[string]*commit
	// outbox is sent once mu is released.
	outbox []Delivery
}

type repository struct {
	id             int64
	name           string
	rights         map[string]right
	branches, tags map[string]*commit
	requests       []*request
	statuses       map[string]map[string]forge.Status
	webhooks       []webhook
}

type right int

const (
	mayRead right = iota + 1
	mayWrite
	mayAdminister
)

type webhook struct {
	id          int64
	url, secret string
	events      []string
}

type request struct {
	number     int
	author     forge.User
	repo, from *repository
	branch     string
	state      forge.RequestState
	// heads has each commit that has been proposed, the latest last.
	heads    []version
	merged   *commit
	squashed bool
	reviews  []review
	comments []forge.Comment
	updated  time.Time
}

type version struct {
	*commit
	at time.Time
}

func (r *request) head() *commit { return r.heads[len(r.heads)-1].commit }

type review struct {
	by       forge.User
	approves bool
	version
}

// event is a push to a branch, or else something that has happened to a request.
type event struct {
	repo    *repository
	branch  string
	request *request
	// action is "opened", "pushed", "closed", "merged", "reviewed" or "commented".
	action string
}

// TokenPrefix begins the Token of a stand-in, so that a test can search for a leak.
const TokenPrefix = "forge-token-"

// DraftPrefix begins the name of a branch whose request People.Open opens as a draft.
const DraftPrefix = "draft-"

func isDraft(branch string) bool { return strings.HasPrefix(branch, DraftPrefix) }

func titleOf(branch string) string {
	if isDraft(branch) {
		return "WIP: Merge " + branch
	}
	return "Merge " + branch
}

func newStandIn(f *Forge) *standIn {
	s := &standIn{Forge: f, users: map[string]forge.User{}, repos: map[string]*repository{}, commits: map[string]*commit{}}
	s.AddUser(Bot)
	f.People, f.Token = s, TokenPrefix+rand.Text()
	return s
}

// lock returns what unlocks, and then delivers.
func (s *standIn) lock() (unlock func()) {
	s.mu.Lock()
	return func() {
		outbox := s.outbox
		s.outbox = nil
		s.mu.Unlock()
		for _, delivery := range outbox {
			s.deliver(delivery)
		}
	}
}

func (s *standIn) newID() int64 {
	s.lastID++
	return s.lastID
}

func (s *standIn) announce(e event) {
	if e.request != nil {
		e.repo, e.request.updated = e.request.repo, time.Now()
	}
	for _, hook := range e.repo.webhooks {
		if delivery, wanted := s.render(hook, e); wanted {
			s.outbox = append(s.outbox, delivery)
		}
	}
}

// named fails the test for a name that it has made up.
func named[T any](s *standIn, in map[string]T, name string) T {
	value, ok := in[name]
	if !ok {
		s.t.Fatalf("the forge has no %q", name)
	}
	return value
}

func (s *standIn) request(repo string, number int) *request {
	return named(s, s.repos, repo).requests[number-1]
}

func (s *standIn) AddUser(name string) forge.User {
	defer s.lock()()
	s.users[name] = forge.User{ID: s.newID(), Name: name}
	return s.users[name]
}

func (s *standIn) addRepository(name, admin string, branches map[string]*commit) string {
	s.repos[name] = &repository{
		id: s.newID(), name: name, rights: map[string]right{admin: mayAdminister},
		branches: branches, tags: map[string]*commit{}, statuses: map[string]map[string]forge.Status{},
	}
	return name
}

func (s *standIn) addCommit(author string, files Files, parents ...*commit) *commit {
	c := &commit{hash: hashOf(rand.Text()), author: author, order: s.newID(), parents: parents, files: files}
	s.commits[c.hash] = c
	return c
}

func (s *standIn) AddRepository(name string, files Files) string {
	defer s.lock()()
	return s.addRepository(Org+"/"+name, Bot, map[string]*commit{Main: s.addCommit(Bot, files.with(nil))})
}

func (s *standIn) Grant(repo, user string, write bool) {
	defer s.lock()()
	named(s, s.repos, repo).rights[user] = map[bool]right{true: mayWrite, false: mayRead}[write]
}

func (s *standIn) Fork(repo, user string) string {
	defer s.lock()()
	return s.addRepository(user+"/"+path.Base(repo), user, maps.Clone(named(s, s.repos, repo).branches))
}

func (s *standIn) Push(repo, user, branch string, files Files) string {
	defer s.lock()()
	r := named(s, s.repos, repo)
	if r.rights[user] < mayWrite {
		s.t.Fatalf("%s may not push to %s", user, repo)
	}
	parent, ok := r.branches[branch]
	if !ok {
		parent = r.branches[Main]
	}
	s.moveBranch(r, branch, s.addCommit(user, parent.files.with(files), parent))
	return r.branches[branch].hash
}

func (s *standIn) moveBranch(r *repository, branch string, to *commit) {
	r.branches[branch] = to
	s.announce(event{repo: r, branch: branch})
	for _, target := range s.repos {
		for _, q := range target.requests {
			if q.state == forge.Open && q.from == r && q.branch == branch {
				q.heads = append(q.heads, version{to, time.Now()})
				s.announce(event{request: q, action: "pushed"})
			}
		}
	}
}

func (s *standIn) Tag(repo, name, commit string) {
	defer s.lock()()
	named(s, s.repos, repo).tags[name] = named(s, s.commits, commit)
}

func (s *standIn) Open(repo, user, from, branch string) int {
	defer s.lock()()
	r, source := named(s, s.repos, repo), named(s, s.repos, from)
	q := &request{
		number: len(r.requests) + 1, author: named(s, s.users, user), repo: r, from: source, branch: branch, state: forge.Open,
		heads: []version{{named(s, source.branches, branch), time.Now()}},
	}
	r.requests = append(r.requests, q)
	s.announce(event{request: q, action: "opened"})
	return q.number
}

func (s *standIn) Close(repo string, number int) {
	defer s.lock()()
	q := s.request(repo, number)
	q.state = forge.Closed
	s.announce(event{request: q, action: "closed"})
}

// Merge knows no conflicts: a file that the request has changed is taken whole.
func (s *standIn) Merge(repo string, number int, squash bool) string {
	defer s.lock()()
	q := s.request(repo, number)
	base := q.repo.branches[Main]
	parents := []*commit{base, q.head()}
	if squash {
		parents = parents[:1]
	}
	files := base.files.with(mergeBase(base, q.head()).files.changesTo(q.head().files))
	q.state, q.squashed, q.merged = forge.Merged, squash, s.addCommit(q.author.Name, files, parents...)
	s.moveBranch(q.repo, Main, q.merged)
	s.announce(event{request: q, action: "merged"})
	return q.merged.hash
}

func (s *standIn) Review(repo string, number int, user string, approve bool) {
	defer s.lock()()
	q := s.request(repo, number)
	q.reviews = append(q.reviews, review{named(s, s.users, user), approve, version{q.head(), time.Now()}})
	s.announce(event{request: q, action: "reviewed"})
}

func (s *standIn) addComment(q *request, author forge.User, body string) forge.Comment {
	now := time.Now()
	comment := forge.Comment{ID: s.newID(), Author: author, Body: body, CreatedAt: now, UpdatedAt: now}
	q.comments = append(q.comments, comment)
	s.announce(event{request: q, action: "commented"})
	return comment
}

// editComment returns nil if the repository has no such comment.
func (s *standIn) editComment(r *repository, id int64, body string) *forge.Comment {
	for _, q := range r.requests {
		if i := slices.IndexFunc(q.comments, func(c forge.Comment) bool { return c.ID == id }); i >= 0 {
			q.comments[i].Body, q.comments[i].UpdatedAt = body, time.Now()
			s.announce(event{request: q, action: "commented"})
			return &q.comments[i]
		}
	}
	return nil
}

func (s *standIn) Comment(repo string, number int, user, body string) int64 {
	defer s.lock()()
	return s.addComment(s.request(repo, number), named(s, s.users, user), body).ID
}

func (s *standIn) DeleteComment(repo string, id int64) {
	defer s.lock()()
	for _, q := range named(s, s.repos, repo).requests {
		q.comments = slices.DeleteFunc(q.comments, func(c forge.Comment) bool { return c.ID == id })
	}
}

func (s *standIn) Comments(repo string, number int) []forge.Comment {
	defer s.lock()()
	return slices.Clone(s.request(repo, number).comments)
}

func (s *standIn) Statuses(repo, commit string) map[string]forge.Status {
	defer s.lock()()
	return maps.Clone(named(s, s.repos, repo).statuses[commit])
}

func (r *repository) setStatus(commit string, status forge.Status) {
	if r.statuses[commit] == nil {
		r.statuses[commit] = map[string]forge.Status{}
	}
	r.statuses[commit][status.Context] = status
}

func (s *standIn) Webhooks(repo string) (urls []string) {
	defer s.lock()()
	for _, hook := range named(s, s.repos, repo).webhooks {
		urls = append(urls, hook.url)
	}
	return urls
}

// visible lists the repositories that Bot may see, in order.
func (s *standIn) visible() (list []*repository) {
	for _, name := range slices.Sorted(maps.Keys(s.repos)) {
		if s.repos[name].rights[Bot] > 0 {
			list = append(list, s.repos[name])
		}
	}
	return list
}
