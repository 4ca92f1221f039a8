package roots_test

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"loam/internal/base/environ"
	"loam/internal/project/roots"
	"loam/internal/protocol/workerv1"
)

func TestASurveyFindsWhatACommitTouchesInEachWorkspace(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"loam.hcl":            `root "dns" { depends_on = ["app"] }`,
		"modules/vpc/main.tf": "",
		"dns/main.tf":         "",
		"net/main.tf":         `module "vpc" { source = "../modules/vpc" }`,
		"app/main.tf": `variable "env" { default = "dev" }
locals { settings = file("../settings/${var.env}.json") }
data "terraform_remote_state" "net" {
  backend = "remote"
  config  = { hostname = "loam.test", organization = "acme", workspaces = { name = "net-${var.env}" } }
}`,
	} {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	survey := func(changed string) map[string]workerv1.Finding {
		findings, err := roots.SurveyWorkspaces(t.Context(), environ.Env{Dir: top}, workerv1.Survey{
			Hostname: "loam.test", Organization: "acme", Changed: []string{changed},
			Workspaces: []workerv1.Workspace{
				{Name: "net-dev", Dir: "net"}, {Name: "net-prod", Dir: "net", VarFiles: []string{"../prod.tfvars"}}, {Name: "dns", Dir: "dns"}, {Name: "gone", Dir: "gone"},
				{Name: "app-dev", Dir: "app"}, {Name: "app-prod", Dir: "app", Variables: map[string]string{"env": `"prod"`}},
				{Name: "app-secret", Dir: "app", Variables: map[string]string{"env": ""}},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		return findings
	}
	for changed, want := range map[string][]string{
		"README.md": nil, "modules/vpc/main.tf": {"net-dev", "net-prod"}, "prod.tfvars": {"net-prod"},
		"settings/prod.json": {"app-prod", "app-secret"}, "gone/main.tf": {"gone"},
	} {
		findings := survey(changed)
		maps.DeleteFunc(findings, func(_ string, f workerv1.Finding) bool { return !f.Touched })
		if got := slices.Sorted(maps.Keys(findings)); !slices.Equal(got, want) {
			t.Errorf("%s touches %v, want %v", changed, got, want)
		}
	}
	want := map[string]workerv1.Finding{
		"net-dev": {}, "net-prod": {}, "gone": {}, "dns": {After: []string{"app-dev", "app-prod", "app-secret"}},
		"app-dev": {Reads: []string{"net-dev"}}, "app-prod": {Reads: []string{"net-prod"}}, "app-secret": {ReadsUnknown: true},
	}
	if got := survey("README.md"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
