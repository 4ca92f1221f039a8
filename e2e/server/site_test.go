package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
)

const (
	org        = "default"
	adminToken = "the-token-of-the-administrator"
)

// site is one database and one simulated cloud, with the servers and workers that share them.
type site struct {
	t testing.TB
	// data is the folder that all its processes have as --data, and cloud the test provider's $SIM_DIR.
	data, cloud string
	// flags and env are given to every server and worker.
	flags, env []string
}

// newSite starts nothing yet.
func newSite(t testing.TB, flags ...string) *site {
	t.Helper()
	check(t, build())
	dir := t.TempDir()
	s := &site{t: t, data: filepath.Join(dir, "data"), cloud: filepath.Join(dir, "cloud")}
	check(t, os.MkdirAll(filepath.Join(s.cloud, "objects"), 0o755))
	// A cloud would be on the network. This one is a folder, which runs must be let into.
	s.flags = append([]string{"--data", s.data, "--run-mount", s.cloud + ":rw", "--run-env", "SIM_DIR=" + s.cloud}, flags...)
	writeFile(t, filepath.Join(dir, "cli.tfrc"), installation())
	s.env = []string{"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc"), "LOAM_ADMIN_TOKEN=" + adminToken, "TMPDIR=" + t.TempDir()}
	return s
}

func (s *site) certificate() string { return filepath.Join(s.data, "tls", "cert.pem") }

// server is a running loam-server serve.
type server struct {
	*process
	*site
	t testing.TB
	// host has the port, and url is https://host.
	host, url string
	// http trusts the certificate, and api is the administrator's client.
	http *http.Client
	api  *tfe.Client
}

// startServer starts the one server of a new site, on SQLite.
func startServer(t testing.TB, flags ...string) *server {
	t.Helper()
	return newSite(t).serve(flags...)
}

// serve starts a server, on a free port unless the flags say otherwise.
func (s *site) serve(flags ...string) *server {
	t := s.t
	t.Helper()
	p := launch(t, "", s.env, "loam-server", slices.Concat([]string{"serve", "--listen", "localhost:0"}, s.flags, flags)...)
	url := p.await(`Listening on (\S+)\n`)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(s.certificate()))(t))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	api := must(tfe.NewClient(&tfe.Config{Address: url, Token: adminToken, HTTPClient: client}))(t)
	return &server{p, s, t, strings.TrimPrefix(url, "https://"), url, client, api}
}

// worker starts a loam-server worker.
func (s *server) worker(flags ...string) *process {
	s.t.Helper()
	p := launch(s.t, "", s.env, "loam-server", slices.Concat([]string{"worker", "--url", s.url}, s.flags, flags)...)
	p.await("Working for")
	return p
}

// workspace makes one whose execution mode is "remote" or "local".
func (s *server) workspace(name, mode string) *tfe.Workspace {
	s.t.Helper()
	return must(s.api.Workspaces.Create(s.t.Context(), org, tfe.WorkspaceCreateOptions{Name: &name, ExecutionMode: &mode}))(s.t)
}

// awaitRun waits until a run has a status.
func (s *server) awaitRun(id string, status tfe.RunStatus) {
	s.t.Helper()
	over := []tfe.RunStatus{tfe.RunApplied, tfe.RunPlannedAndFinished, tfe.RunErrored, tfe.RunCanceled, tfe.RunDiscarded}
	eventually(s.t, "the status "+string(status), func() bool {
		r := must(s.api.Runs.Read(s.t.Context(), id))(s.t)
		if r.Status != status && slices.Contains(over, r.Status) {
			s.t.Fatalf("the run is %s, not %s\n%s%s", r.Status, status, s.planLog(id), s.applyLog(id))
		}
		return r.Status == status
	})
}

// The blocks by which a folder can use a workspace of the TFE API.
const (
	cloudBlock  = "cloud"
	remoteBlock = `backend "remote"`
)

// settings is the terraform block that leads to a workspace.
func (s *server) settings(block, workspace string) string {
	return fmt.Sprintf("terraform {\n%s {\nhostname = %q\norganization = %q\nworkspaces { name = %q }\n}\n}\n", block, s.host, org, workspace)
}

// folder is a working directory in which one engine is a client of a server.
type folder struct {
	t           testing.TB
	engine, dir string
	env         []string
	cliConfig   string
	host        string
}

// folder makes one for "loam", "tofu" or "terraform", which acts as the administrator. It holds source as main.tf.
func (s *server) folder(t testing.TB, engine, source string) *folder {
	t.Helper()
	home := t.TempDir()
	f := &folder{t: t, engine: engine, dir: filepath.Join(home, "work"), cliConfig: filepath.Join(home, "cli.tfrc"), host: s.host}
	f.env = []string{
		"HOME=" + home, "TF_CLI_CONFIG_FILE=" + f.cliConfig, "SSL_CERT_FILE=" + s.certificate(), "SIM_DIR=" + s.cloud, "CHECKPOINT_DISABLE=1",
	}
	for _, command := range []string{"init", "plan", "apply", "destroy", "show"} {
		f.env = append(f.env, "TF_CLI_ARGS_"+command+"=-no-color")
	}
	f.useToken(adminToken)
	f.write("main.tf", source)
	return f
}

func (f *folder) useToken(token string) {
	f.t.Helper()
	writeFile(f.t, f.cliConfig, installation()+fmt.Sprintf("credentials %q { token = %q }\n", f.host, token))
}

func (f *folder) write(name, content string) {
	f.t.Helper()
	writeFile(f.t, filepath.Join(f.dir, name), content)
}

// start leaves the command's input open, for answers.
func (f *folder) start(args ...string) *process {
	f.t.Helper()
	return launch(f.t, f.dir, f.env, f.engine, args...)
}

// run starts a command that has no input. Follow it with exits.
func (f *folder) run(args ...string) *process {
	f.t.Helper()
	p := f.start(args...)
	_ = p.stdin.Close() // the command may have ended
	return p
}
