package roots

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"loam/internal/base/environ"
	"loam/internal/project"
	"loam/internal/protocol/workerv1"
)

func TestADescriptionSaysWhereARootsStateIs(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"a/main.tf":           "terraform {\ncloud {\nhostname = \"Loam.test:8443\"\norganization = \"acme\"\nworkspaces { name = \"net\" }\n}\n}\n",
		"b/main.tf":           "terraform {\nbackend \"s3\" {}\n}\n",
		"c/main.tf":           "",
		"c/terraform.tfstate": "",
		"d/main.tf":           "variable \"size\" {}\nterraform {\nbackend \"remote\" {\norganization = \"acme\"\nworkspaces { prefix = \"app-\" }\n}\n}\n",
		"e/main.tf":           "terraform {\ncloud {\n",
		"loam.hcl":            "root \"d\" {\nworkspace = \"live\"\nvariables = { size = 1 }\n}\n",
	} {
		path := filepath.Join(top, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	estate, diags := Load(t.Context(), Options{Env: environ.Env{Dir: top}, Shared: &project.Shared{}})
	var got []workerv1.Root
	for _, r := range estate.Roots {
		d := r.Describe()
		if d.Incomplete {
			d.Backend = "" // What a broken file gives is up to the parser.
		}
		got = append(got, d)
	}
	if want := []workerv1.Root{
		{Name: "a", Dir: "a", Backend: "cloud", Remote: workerv1.RemoteWorkspace{Hostname: "loam.test:8443", Organization: "acme", Name: "net"}},
		{Name: "b", Dir: "b", Backend: "s3"},
		{Name: "c", Dir: "c", HasStateFile: true},
		{Name: "d", Dir: "d", Backend: "remote", Remote: workerv1.RemoteWorkspace{Hostname: "app.terraform.io", Organization: "acme", Name: "app-live"}, HasArguments: true},
		{Name: "e", Dir: "e", Incomplete: true},
	}; diags.HasErrors() || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, diags)
	}
}
