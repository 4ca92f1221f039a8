package cloud_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/backend"
	"loam/internal/backend/cloud"
	"loam/internal/backend/cloud/cloudtest"
	"loam/internal/cliconfig"
	"loam/internal/state"
)

// fixture is a stand-in with the workspace app, and a folder.
type fixture struct {
	*testing.T
	server *cloudtest.Server
	app    *cloudtest.Workspace
	dir    string
	opts   cloud.Options
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, server: cloudtest.New(t), dir: t.TempDir()}
	f.app = f.server.AddWorkspace("app")
	f.opts.Warn = func(warnings hcl.Diagnostics) { t.Log(warnings) }
	f.opts.CLI = func() (*cliconfig.Config, hcl.Diagnostics) {
		config := cliconfig.Default()
		config.Services[cloudtest.Hostname] = map[string]string{"tfe.v2": f.server.URL + cloudtest.API}
		return config, nil
	}
	return f
}

const signedIn = `hostname = "tfe.test", organization = "acme", token = "stand-in-token", `

func (f *fixture) tryOpen(t *backend.Type, settings string) (*backend.Store, error) {
	f.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte("{"+settings+"}"), "", hcl.InitialPos)
	f.ok(diags)
	value, diags := expr.Value(nil)
	f.ok(diags)
	return cloud.Open(f.Context(), t, value, f.opts)
}

func (f *fixture) open(t *backend.Type, workspaces string) *backend.Store {
	f.Helper()
	store, err := f.tryOpen(t, signedIn+"workspaces = {"+workspaces+"}")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = store.Close() })
	return store
}

func (f *fixture) trySession() (*backend.Session, hcl.Diagnostics) {
	f.Helper()
	return backend.Open(f.Context(), f.open(cloud.Type, `name = "app"`), "app", backend.Options{Lock: true, Operation: "test", Dir: f.dir})
}

func (f *fixture) session() *backend.Session {
	f.Helper()
	session, diags := f.trySession()
	f.ok(diags)
	return session
}

func (f *fixture) ok(diags hcl.Diagnostics) {
	f.Helper()
	if diags.HasErrors() {
		f.Fatal(diags)
	}
}

func withOutput(value cty.Value) *state.State {
	s := state.New()
	s.Outputs["x"] = state.Output{Value: value}
	return s
}

func TestStateGoesToUploadURLsOrInline(t *testing.T) {
	for _, inline := range []bool{false, true} {
		t.Setenv("TFE_RUN_ID", "run-1")
		f := newFixture(t)
		f.server.InlineOnly = inline
		for _, text := range []string{"one", "two"} {
			session := f.session()
			f.ok(session.Save(withOutput(cty.StringVal(text))))
			f.ok(session.Close())
		}
		got := f.app.State()
		if got.Serial != 2 || got.Force || got.RunID != "run-1" || f.app.Locked ||
			string(got.Outputs) != `{"x":{"sensitive":false,"value":"two","type":"string"}}` {
			t.Errorf("inline = %t: the server has %+v with outputs %s, and locked = %t", inline, got, got.Outputs, f.app.Locked)
		}
	}
}
