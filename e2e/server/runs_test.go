package server

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/testenv"
)

// startRunner starts a server that can do runs.
func startRunner(t *testing.T, flags ...string) *server {
	t.Helper()
	testenv.Program(t, "bwrap")
	t.Parallel()
	return startServer(t, flags...)
}

// initialized makes a folder for a workspace, which init makes if need be.
func (s *server) initialized(t testing.TB, engine, block, workspace, source string) *folder {
	t.Helper()
	f := s.folder(t, engine, source)
	f.write("settings.tf", s.settings(block, workspace))
	f.run("init").exits(0)
	return f
}

// runID waits until a client has printed the URL of its run.
func (p *process) runID() string {
	p.t.Helper()
	return p.await(`/runs/(run-\w+)\s`)
}

// object is a resource of the test provider, with any more arguments.
func object(name string, arguments ...string) string {
	return fmt.Sprintf("resource \"sim_object\" %[1]q {\nname = %[1]q\n%s\n}\n", name, strings.Join(arguments, "\n"))
}

func (s *site) has(file string) bool {
	_, err := os.Stat(filepath.Join(s.cloud, file))
	return err == nil
}

// awaitCall waits until the change of an object with that wait_for is in flight, and release lets it finish.
func (s *site) awaitCall(t testing.TB, name string) (release func()) {
	t.Helper()
	eventually(t, "the call "+name, func() bool { return s.has(name + ".waiting") })
	return func() { writeFile(t, filepath.Join(s.cloud, name), "") }
}

func (s *server) setVariable(w *tfe.Workspace, category tfe.CategoryType, key, value string, adjust ...func(*tfe.VariableCreateOptions)) {
	s.t.Helper()
	options := tfe.VariableCreateOptions{Key: &key, Value: &value, Category: &category}
	for _, change := range adjust {
		change(&options)
	}
	must(s.api.Variables.Create(s.t.Context(), w.ID, options))(s.t)
}

func (s *server) planLog(id string) string {
	s.t.Helper()
	r := must(s.api.Runs.Read(s.t.Context(), id))(s.t)
	return string(must(io.ReadAll(must(s.api.Plans.Logs(s.t.Context(), r.Plan.ID))(s.t)))(s.t))
}

func TestLoamThroughTheCloudBlock(t *testing.T) {
	lifeOfAWorkspace(t, startRunner(t), "loam", cloudBlock)
}

// lifeOfAWorkspace does all that a client can with runs.
func lifeOfAWorkspace(t *testing.T, s *server, engine, block string) {
	name := engine + "-" + block[:2]
	source := func(value string, more ...string) string {
		return object(name, fmt.Sprintf("value = %q", value), `secret = "hunter2"`, strings.Join(more, "\n")) +
			fmt.Sprintf("output \"value\" { value = sim_object.%s.value }\n", name)
	}
	f := s.initialized(t, engine, block, name, source("one"))
	if out := f.run("plan", "-detailed-exitcode").exits(2, "1 to add", `"one"`, "(sensitive value)"); strings.Contains(out, "hunter2") || strings.Contains(out, "@level") {
		t.Errorf("the plan shows a secret, or JSON:\n%s", out)
	}

	refused := f.start("apply")
	refused.await("Enter a value")
	refused.answer("no")
	refused.exits(1)
	s.awaitRun(refused.runID(), tfe.RunDiscarded)

	apply := f.start("apply")
	apply.await("Enter a value")
	apply.answer("yes")
	apply.exits(0, "Creation complete", "Apply complete! Resources: 1 added")
	f.run("output", "-raw", "value").exits(0, "one")

	if block == cloudBlock {
		f.write("main.tf", source("two"))
		f.run("plan", "-out=saved").exits(0, "1 to change")
		f.run("show", "saved").exits(0, `"one" -> "two"`)
		f.run("apply", "saved").exits(0, "1 changed")
		f.run("output", "-raw", "value").exits(0, "two")
	}

	f.write("main.tf", source("three", fmt.Sprintf("wait_for = %q", name)))
	cancelled := f.run("apply", "-auto-approve")
	release := s.awaitCall(t, name)
	check(t, s.api.Runs.Cancel(t.Context(), cancelled.runID(), tfe.RunCancelOptions{}))
	cancelled.exits(1, "cancelled by admin")
	s.awaitRun(cancelled.runID(), tfe.RunCanceled)
	release()

	f.run("destroy", "-auto-approve").exits(0, "1 destroyed")
	if s.has("objects/" + name + "-1.json") {
		t.Error("the object is still there")
	}
}
