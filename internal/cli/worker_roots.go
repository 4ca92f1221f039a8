package cli

import (
	"context"
	"encoding/json"
	"flag"
	"os"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/project"
	"loam/internal/project/roots"
	"loam/internal/protocol/workerv1"
)

func workerRootsCommand() *command {
	return &command{
		name: "worker-roots", arguments: "QUESTION ANSWER", hidden: true, document: true, summary: "Describe the roots of a repository",
		details: "So the server can offer a workspace for each, without evaluating the repository's files itself.",
		define: func(a *app, _ *flag.FlagSet) action {
			return func(ctx context.Context, args []string) hcl.Diagnostics {
				return diag.FromError("Cannot describe the roots", answerRoots(ctx, a.project.Env, args[0], args[1]))
			}
		},
	}
}

func answerRoots(ctx context.Context, env environ.Env, questionFile, answerFile string) error {
	var question workerv1.RootsQuestion
	if err := readJSONFile(questionFile, &question); err != nil {
		return err
	}
	data, _ := json.Marshal(describeRoots(ctx, env.With("TF_CLOUD_ORGANIZATION", question.Organization))) // strings and booleans always marshal
	return os.WriteFile(answerFile, data, 0o600)
}

func describeRoots(ctx context.Context, env environ.Env) (answer workerv1.Roots) {
	estate, diags := roots.Load(ctx, roots.Options{Env: env, Shared: &project.Shared{}})
	for _, d := range diags {
		if d.Severity == hcl.DiagError {
			return workerv1.Roots{Failure: d.Error()}
		}
	}
	for _, r := range estate.Roots {
		answer.Roots = append(answer.Roots, r.Describe())
	}
	return answer
}
