//go:build full

package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARemoteRunOffersMovesShortensDiffsAndSumsUpAFailure(t *testing.T) {
	const script = `resource "terraform_data" "script" { input = join("\n", [for i in range(99) : "step ${i == 50 ? "old" : i}"]) }` + "\n"
	f := startRunner(t).initialized(t, "loam", cloudBlock, "app", script+`resource "terraform_data" "old" { input = "db" }`)
	f.run("apply", "-auto-approve").exits(0, "2 added")

	edited := strings.Replace(script, "old", "new", 1) + `resource "terraform_data" "new" { input = "db" }` + "\n"
	f.write("main.tf", edited)
	f.run("plan", "-full-diff").exits(0, "step 20")
	f.run("plan", "-generate-moves-out=moves.tf").exits(0, "(47 unchanged lines hidden)", "terraform_data.old to terraform_data.new")
	wantText(t, string(must(os.ReadFile(filepath.Join(f.dir, "moves.tf")))(t)), "from = terraform_data.old")

	f.write("main.tf", edited+`resource "terraform_data" "bad" {
	  provisioner "local-exec" { command = "exit 1" }
	}`)
	f.run("apply", "-auto-approve").exits(1, "move     terraform_data.new", "Apply stopped. Changes: 2 done, 1 failed, 0 not reached.")
}

// Under backend "remote" the server's logs are plain text.
func TestAFullDiffAndMovesFollowAPlainLog(t *testing.T) {
	const script = `resource "terraform_data" "script" { input = join("\n", [for i in range(99) : "step ${i == 50 ? "old" : i}"]) }` + "\n"
	f := startRunner(t).initialized(t, "loam", remoteBlock, "app", script+`resource "terraform_data" "old" { input = "db" }`)
	f.run("apply", "-auto-approve").exits(0, "2 added")
	f.write("main.tf", strings.Replace(script, "old", "new", 1)+`resource "terraform_data" "new" { input = "db" }`)
	f.run("plan", "-full-diff", "-generate-moves-out=moves.tf").exits(0, "(47 unchanged lines hidden)", "the same plan in full", "step 20")
	wantText(t, string(must(os.ReadFile(filepath.Join(f.dir, "moves.tf")))(t)), "from = terraform_data.old")
}
