package flow_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"loam/internal/server"
	"loam/internal/server/vcs/forge"
	"loam/internal/testing/testenv"
)

// BenchmarkPushToComment times the way from a push, through the real Gitea and sandboxed runs, to the comment with all plans.
// The repository has 200 roots of ten resources, and each push edits a module that three of them call.
func BenchmarkPushToComment(b *testing.B) {
	const roots, touched = 200, 3
	testenv.Program(b, "bwrap")
	dir := b.TempDir()
	engine, settings := filepath.Join(dir, "loam"), filepath.Join(dir, "cli.tfrc")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", engine, "loam/cmd/loam").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	check(b, os.WriteFile(settings, fmt.Appendf(nil, "provider_installation {\nfilesystem_mirror { path = %q }\n}\n", testenv.Mirror(b)), 0o600))
	b.Setenv("TF_CLI_CONFIG_FILE", settings)
	w := newIdleWorld(b, startForge(b, forge.Gitea), func(c *server.Config) { c.Runs.Engine = engine })

	module := func(version int) string {
		return fmt.Sprintf("resource \"null_resource\" \"r\" {\ncount = 10\ntriggers = { version = %d }\n}\n", version)
	}
	content := files{"modules/edited/main.tf": module(0), "modules/common/main.tf": module(0)}
	for i := range roots {
		content[fmt.Sprintf("r%d/main.tf", i)] = fmt.Sprintf(`module "m" { source = "../modules/%s" }`, map[bool]string{true: "edited", false: "common"}[i < touched])
	}
	w.addRepository(content)
	for i := range roots {
		w.addWorkspace(fmt.Sprint("r", i))
	}
	check(b, w.Connections.SettleWebhook(b.Context(), w.repositoryID))
	w.StartWork(b)
	w.settle()
	w.runByHand("r0", "r1", "r2")
	const totals = "### Plan: 30 to add, 0 to change, 30 to destroy, in 3 workspaces"
	number, _ := w.propose("edit", files{"modules/edited/main.tf": module(1)})
	w.awaitComment(number, totals)

	for version := 2; b.Loop(); version++ {
		head := w.forge.Push(w.repo, ann, "edit", files{"modules/edited/main.tf": module(version)})
		w.await("the comment", func() bool {
			var shown bool
			check(b, w.DB.Get(b.Context(), &shown, `SELECT EXISTS (SELECT 1 FROM pull_requests r JOIN changesets c ON c.id = r.shown_review_id WHERE c.hash = $1)`, head))
			return shown
		})
		b.StopTimer()
		if body := w.comment(number).Body; !strings.Contains(body, totals) || !strings.Contains(body, head[:8]) {
			b.Fatal(body)
		}
		w.awaitIdle()
		b.StartTimer()
	}
}
