package scope

import (
	"context"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/variable"
)

var (
	varFileArgument = regexp.MustCompile(`-var-file[= ]+["']?([^\s"']+)`)
	varArgument     = regexp.MustCompile(`-var[= ]+["']?([\w-]+)=`)
)

// question tells a survey all that decides which files a plan reads, except for secrets.
// It also names the workspaces whose plans have secret arguments, which may name any file.
func (f *Finder) question(ctx context.Context, workspaces []*workspace.Workspace, changed []string) (_ workerv1.Survey, opaque map[string]bool, _ error) {
	survey := workerv1.Survey{Hostname: f.Hostname, Organization: workspaces[0].Organization, Changed: changed}
	opaque = map[string]bool{}
	for _, w := range workspaces {
		variables, err := f.Variables.ForRun(ctx, w)
		if err != nil {
			return survey, nil, err
		}
		var described workerv1.Workspace
		described, opaque[w.Name] = describe(w, variables)
		survey.Workspaces = append(survey.Workspaces, described)
	}
	return survey, opaque, nil
}

func describe(w *workspace.Workspace, variables []variable.Variable) (d workerv1.Workspace, opaque bool) {
	d = workerv1.Workspace{Name: w.Name, Dir: w.WorkingDirectory, Variables: map[string]string{}, Env: map[string]string{}}
	var withheld []string
	for _, v := range variables {
		input, setsInput := strings.CutPrefix(v.Key, "TF_VAR_")
		isArguments := v.Key == "TF_CLI_ARGS" || v.Key == "TF_CLI_ARGS_plan"
		switch isInput := v.Category == variable.Terraform; {
		case isInput && v.Sensitive:
			withheld = append(withheld, v.Key)
		case isInput && v.HCL:
			d.Variables[v.Key] = v.Value
		case isInput:
			d.Variables[v.Key] = string(hclwrite.TokensForValue(cty.StringVal(v.Value)).Bytes())
		case setsInput && v.Sensitive:
			withheld = append(withheld, input)
		case setsInput:
			d.Env[v.Key] = v.Value
		case isArguments && v.Sensitive:
			opaque = true
		case isArguments:
			d.VarFiles, withheld = append(d.VarFiles, captured(varFileArgument, v.Value)...), append(withheld, captured(varArgument, v.Value)...)
		}
	}
	for _, name := range withheld {
		d.Variables[name] = ""
	}
	return d, opaque
}

func captured(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
