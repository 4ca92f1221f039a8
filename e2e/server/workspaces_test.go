package server

import (
	"fmt"
	"slices"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
)

func TestEveryEngineMakesAndFindsWorkspacesByTags(t *testing.T) {
	t.Parallel()
	s := startServer(t, "--no-worker")
	for _, c := range []struct{ engine, name, tags string }{
		{"tofu", "tofu", `["tofu", "app"]`},
		{"terraform", "plain", `["plain", "app"]`},
		{"terraform", "valued", `{ valued = "yes", app = "web" }`},
		{"loam", "loam", `{ loam = "yes", app = "web" }`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			project := must(s.api.Projects.Create(ctx, org, tfe.ProjectCreateOptions{Name: "of " + c.name}))(t)
			first := must(s.api.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{
				Name: new(c.name + "-1"), Project: project, TagBindings: []*tfe.TagBinding{{Key: c.name, Value: "yes"}, {Key: "app", Value: "web"}},
			}))(t)
			must(s.api.Variables.Create(ctx, first.ID, tfe.VariableCreateOptions{Key: new("v"), Value: new("[40, 2]"), HCL: new(true), Category: new(tfe.CategoryTerraform)}))(t)
			f := s.folder(t, c.engine, fmt.Sprintf("variable \"v\" {}\nterraform {\ncloud {\nhostname = %q\norganization = %q\nworkspaces {\nproject = %q\ntags = %s\n}\n}\n}\n",
				s.host, org, project.Name, c.tags))
			f.run("init").exits(0)
			if c.engine != "tofu" { // whose console fetches no variables
				console := f.start("console")
				console.answer("sum(var.v)")
				check(t, console.stdin.Close())
				console.exits(0, "42")
			}

			f.run("workspace", "new", c.name+"-2").exits(0)
			f.run("workspace", "list").exits(0, c.name+"-1", "* "+c.name+"-2")
			w := must(s.api.Workspaces.Read(ctx, org, c.name+"-2"))(t)
			if w.TerraformVersion != "latest" || w.Project.ID != project.ID || !slices.Equal(w.TagNames, []string{"app", c.name}) {
				t.Errorf("got %+v", w)
			}
			f.run("workspace", "delete", c.name+"-1").exits(0)
		})
	}
}
