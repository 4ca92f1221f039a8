// Package web serves the pages that people use. Like the API's handlers, its own only
// translate: they call the domains as the signed-in user, and the domains decide.
package web

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/driftcheck"
	"loam/internal/server/checks/gate"
	"loam/internal/server/checks/policy"
	"loam/internal/server/checks/task"
	"loam/internal/server/identity/auth"
	"loam/internal/server/identity/signin"
	"loam/internal/server/registry"
	"loam/internal/server/run"
	"loam/internal/server/run/issuer"
	"loam/internal/server/run/notify"
	"loam/internal/server/run/trigger"
	"loam/internal/server/statestore"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/flow"
	"loam/internal/server/vcs/modulesource"
	"loam/internal/server/vcs/policysource"
	"loam/internal/server/vcs/rootsearch"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/agentpool"
	"loam/internal/server/workspace/mask"
	"loam/internal/server/workspace/sshkey"
	"loam/internal/server/workspace/variable"
)

const (
	// contentPolicy allows this server's own files, and nothing inline. It ends in the directive that the consent page extends.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
	maxForm = 1 << 20
)

// Site holds what the pages call.
type Site struct {
	Log *slog.Logger
	// URL is where users reach the server.
	URL *url.URL
	// DB remembers the forms that have been carried out.
	DB *store.DB

	Sessions    *signin.Service
	Accounts    *auth.Service
	Workspaces  *workspace.Service
	Variables   *variable.Service
	States      *statestore.Service
	Runs        *run.Service
	Issuer      *issuer.Service
	Gates       *gate.Service
	Drift       *driftcheck.Service
	Connections *connection.Service
	Masks       *mask.Service
	AgentPools  *agentpool.Service

	SSHKeys       *sshkey.Service
	PolicySources *policysource.Service
	Roots         *rootsearch.Service

	Registry      *registry.Service
	ModuleUsage   *registry.Usage
	ModuleSources *modulesource.Service

	Policies      *policy.Service
	Tasks         *task.Service
	Notifications *notify.Service
	Triggers      *trigger.Service
	Flow          *flow.Service
}

// Route is one method and path. A GET changes nothing, and so needs no guard against other sites.
type Route struct {
	// Pattern is that of http.ServeMux.
	Pattern string
	// Open routes need no session.
	Open     bool
	prepared bool
	handle   func(*visit) error
}

func page(pattern string, handle func(*visit) error) Route {
	return Route{Pattern: pattern, handle: handle}
}

func open(pattern string, handle func(*visit) error) Route {
	return Route{Pattern: pattern, Open: true, handle: handle}
}

// repeatable is a form that runs each time it is sent, and outside a transaction. Any form that checks
// a password must be one, since a failure would otherwise undo the count of wrong passwords.
func repeatable(pattern string, handle func(*visit) error) Route {
	return prepared(pattern, func(v *visit) error {
		return v.then(handle(v), func(*visit) error { return nil }) // Only the answer remains to be kept.
	})
}

// prepared is a form that begins outside a transaction, so that it may ask another server. Its handler ends in then.
func prepared(pattern string, handle func(*visit) error) Route {
	return Route{Pattern: pattern, prepared: true, handle: handle}
}

// Routes lists all pages and forms.
func (s *Site) Routes() []Route {
	signIn := &signInPages{s.URL, s.Sessions}
	accounts := &accountPages{s.Accounts, s.Sessions, s.Workspaces}
	workspaces := &workspacePages{s.URL, s.Accounts, s.Workspaces, s.Drift, s.States, s.Runs}
	variables := &variablePages{s.Workspaces, s.Variables}
	states := &statePages{s.States, s.Masks}
	runs := &runPages{s.Gates, s.Drift, s.States, s.Runs}
	connections := &connectionPages{s.Connections}
	invitations := auth.Invitations{Accounts: s.Accounts}
	return slices.Concat(
		(&memberPages{s.URL, invitations}).memberRoutes(), (&invitationPages{s.Sessions, invitations}).invitationRoutes(),
		(&tokenLimitPages{accounts, auth.TokenLimits{Accounts: s.Accounts}}).tokenLimitRoutes(),
		(&projectAccessPages{s.Accounts, workspace.ProjectGrants{Workspaces: s.Workspaces}}).projectAccessRoutes(),
		connections.connectionRoutes(), connections.repositoryRoutes(),
		(&requestPages{s.Flow}).requestRoutes(), (&agentPoolPages{s.AgentPools}).agentPoolRoutes(),
		(&issuerPages{s.Issuer}).issuerRoutes(),
		(&registryPages{s.Registry, s.ModuleUsage, s.ModuleSources}).registryRoutes(),
		signIn.signInRoutes(), signIn.loginRoutes(), accounts.accountRoutes(), accounts.userRoutes(), accounts.organizationRoutes(), accounts.teamRoutes(),
		workspaces.workspaceRoutes(), workspaces.settingsRoutes(), variables.variableRoutes(), variables.variableSetRoutes(), states.stateRoutes(), runs.runRoutes(),
		(&modulePages{s.SSHKeys, s.Connections}).moduleRoutes(), (&rootPages{s.Roots}).rootRoutes(),
		(&policyPages{s.Policies, s.PolicySources}).policyRoutes(), (&taskPages{s.Tasks}).taskRoutes(), (&notificationPages{s.Notifications}).notificationRoutes(),
		(&triggerPages{s.Workspaces, s.Triggers}).triggerRoutes(), (&projectPages{s.Workspaces}).projectRoutes(),
		(&defaultsPages{workspace.Parents{Workspaces: s.Workspaces}}).defaultsRoutes(),
	)
}

// Register adds the routes to a mux.
func (s *Site) Register(mux *http.ServeMux) {
	origins := http.NewCrossOriginProtection()
	_ = origins.AddTrustedOrigin(s.URL.Scheme + "://" + s.URL.Host) // A proxy may change the Host header.
	for _, route := range append(s.Routes(), page("/app/", noPage(mux)), open("/", noPage(mux))) {
		mux.Handle(route.Pattern, s.handler(route, origins))
	}
	mux.HandleFunc("GET /static/{version}/{file}", serveStatic)
}

// noPage answers what no route matches. A browser is left at the address of a form that was refused, and
// may ask for it again from its history or after signing in. Such an address leads to the front page.
func noPage(mux *http.ServeMux) func(*visit) error {
	return func(v *visit) error {
		_, pattern := mux.Handler(&http.Request{Method: http.MethodPost, Host: v.r.Host, URL: v.r.URL})
		if v.r.Method == http.MethodGet && strings.HasPrefix(pattern, http.MethodPost) {
			return v.redirect(nil, "/")
		}
		return store.ErrNotFound
	}
}

// visit is one request. It is the request's context too.
type visit struct {
	context.Context
	w    http.ResponseWriter
	r    *http.Request
	site *Site
	// who is nil on an open route.
	who *auth.Subject
	// org is the organization that the page belongs to, once the user is known to be allowed there.
	org string
	// workspace is the path of the workspace that a form is about, under the name that it has now.
	workspace string

	// rest is what remains of a prepared form.
	rest func(*visit) error

	answer   answer
	withheld []string
	// refusal is set while the page of a refused form is drawn again.
	refusal *refusal
}

func (s *Site) handler(route Route, origins *http.CrossOriginProtection) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		v := &visit{Context: r.Context(), w: w, r: r, site: s}
		if origins.Check(r) != nil {
			v.fail(fault.Forbidden.Errorf("that form was sent from another site"))
		} else if err := v.serve(route); err != nil {
			v.fail(err)
		} else if v.answer.Location != "" {
			header.Set("Location", v.answer.Location)
			w.WriteHeader(http.StatusSeeOther)
		}
	}
}

func (v *visit) serve(route Route) (err error) {
	if !route.Open {
		v.who, err = v.site.Sessions.Subject(v, v.cookie(sessionCookie))
		if fault.Anonymous.Is(err) {
			return v.askToSignIn()
		} else if err != nil {
			return err
		}
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	if v.r.ParseForm() != nil {
		return fault.Malformed.Errorf("the request is malformed, or larger than %d bytes", maxForm)
	}
	if v.r.Method == http.MethodPost && !route.Open {
		return v.submit(route)
	}
	return route.handle(v)
}

// param is a wildcard of the route's path.
func (v *visit) param(name string) string { return v.r.PathValue(name) }

// query is a parameter of the URL, without spaces at either end.
func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

// page is the part of a list that the request asks for.
func (v *visit) page() store.Page {
	number, _ := strconv.Atoi(v.query("page")) // zero is the default
	return store.Page{Number: number, Size: pageSize}
}

// local returns an address if it is a path on this server, and otherwise the front page.
func local(address string) string {
	if _, err := url.Parse(address); err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

var workspacePrefix = regexp.MustCompile(`^/app/[^/]+/workspaces/[^/?]+`)

// referrer is the page of this server from which the request came, or else the front page.
func (v *visit) referrer() string {
	var page string
	if from, err := url.Parse(v.r.Referer()); err == nil && (from.Host == v.r.Host || from.Host == v.site.URL.Host) {
		page = from.RequestURI()
	}
	page = local(cmp.Or(v.field(pageField), page))
	if v.workspace != "" { // It may have been renamed since.
		return workspacePrefix.ReplaceAllLiteralString(page, v.workspace)
	}
	return page
}
