package scope

import (
	"reflect"
	"testing"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/variable"
)

func TestTriggersOverruleTheSurvey(t *testing.T) {
	for _, c := range []struct {
		triggers workspace.Triggers
		file     string
		want     bool
	}{
		{workspace.Triggers{}, "README.md", true},
		{workspace.Triggers{ByFiles: true}, "live/app/main.tf", false},
		{workspace.Triggers{ByFiles: true, Patterns: []string{"/modules/**/*.tf"}}, "modules/a/b/main.tf", true},
		{workspace.Triggers{ByFiles: true, Patterns: []string{"modules/*.tf"}}, "modules/a/main.tf", false},
		{workspace.Triggers{ByFiles: true, Patterns: []string{"modules/"}}, "modules/a/main.tf", true},
		{workspace.Triggers{ByFiles: true, Patterns: []string{"modules/"}}, "live/app/main.tf", false},
		{workspace.Triggers{ByFiles: true, Prefixes: []string{"/modules/"}}, "modules/a/main.tf", true},
		{workspace.Triggers{ByFiles: true, Prefixes: []string{"modules"}}, "modules-old/main.tf", false},
		{workspace.Triggers{ByFiles: true, Prefixes: []string{"modules"}}, "live/app/main.tf", true},
	} {
		w := &workspace.Workspace{Settings: workspace.Settings{WorkingDirectory: "./live/app"}}
		w.Triggers.V = c.triggers
		if got := (Commit{Changed: []string{c.file}}).touches(w, workerv1.Finding{}); got != c.want {
			t.Errorf("%+v with %s gives %v", c.triggers, c.file, got)
		}
	}
}

func named(names ...string) (list []*workspace.Workspace) {
	for _, name := range names {
		list = append(list, &workspace.Workspace{ID: name, Settings: workspace.Settings{Name: name}})
	}
	return list
}

func TestTheOrderHasNoCycleAndTrustsTheFilesFirst(t *testing.T) {
	findings := map[string]workerv1.Finding{"app": {Reads: []string{"net", "made-up", "app"}}, "dns": {After: []string{"app"}}, "edge": {ReadsUnknown: true}}
	known := []link{{"dns", "net", true}, {"net", "dns", true}, {"dns", "edge", true}, {"elsewhere", "alone", false}}
	got := newOrder(named("alone", "app", "dns", "edge", "net"), findings, known).entries(map[string]bool{"net": true})
	want := []Entry{
		{"net", true, nil, nil},
		{"app", false, []string{"net"}, []string{"net"}},
		{"dns", false, []string{"app", "net"}, nil},
		{"edge", false, []string{"dns"}, []string{"dns"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatASurveyCannotTellIsPlanned(t *testing.T) {
	got := withDoubts(map[string]workerv1.Finding{"clear": {}, "opaque": {}}, named("clear", "opaque", "missing"), map[string]bool{"opaque": true})
	if got["clear"].Touched || !got["opaque"].Touched || !got["missing"].Touched || !got["missing"].ReadsUnknown {
		t.Errorf("got %+v", got)
	}
}

func TestASurveyIsToldNoSecret(t *testing.T) {
	got, opaque := describe(named("app")[0], []variable.Variable{
		{Category: variable.Terraform, Key: "text", Value: "a${b}"},
		{Category: variable.Terraform, Key: "list", Value: "[1]", HCL: true},
		{Category: variable.Terraform, Key: "password", Value: "secret", Sensitive: true},
		{Category: variable.Env, Key: "TF_VAR_open", Value: "x"},
		{Category: variable.Env, Key: "TF_VAR_key", Value: "secret", Sensitive: true},
		{Category: variable.Env, Key: "AWS_SECRET_ACCESS_KEY", Value: "secret"},
		{Category: variable.Env, Key: "TF_CLI_ARGS_plan", Value: `-var-file="../prod.tfvars" -var 'size=2'`},
		{Category: variable.Env, Key: "TF_CLI_ARGS", Value: "secret", Sensitive: true},
	})
	want := workerv1.Workspace{
		Name: "app", Variables: map[string]string{"text": `"a$${b}"`, "list": "[1]", "password": "", "key": "", "size": ""},
		Env: map[string]string{"TF_VAR_open": "x"}, VarFiles: []string{"../prod.tfvars"},
	}
	if !reflect.DeepEqual(got, want) || !opaque {
		t.Errorf("got %+v and %v", got, opaque)
	}
}
