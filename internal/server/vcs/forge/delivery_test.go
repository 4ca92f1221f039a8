package forge_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"loam/internal/server/base/fault"
	"loam/internal/server/vcs/forge"
)

// GitLab's own client comes with the payloads that GitLab publishes.
func TestHintsInGitLabsPublishedPayloads(t *testing.T) {
	module := must(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "gitlab.com/gitlab-org/api/client-go/v3").Output())(t)
	for name, want := range map[string]forge.Hint{
		"push": {Branch: "master"}, "merge_request": {Request: 1}, "note_merge_request": {Request: 1},
		"tag_push": {}, "issue": {}, "note_issue": {}, "note_commit": {},
	} {
		payload := must(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "testdata", "webhooks", name+".json")))(t)
		if got, err := forge.GitLab.ReadDelivery(http.Header{"X-Gitlab-Token": {hookSecret}}, payload, hookSecret); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", name, got, err)
		}
	}
}

// The values are those of GitHub's "Validating webhook deliveries". That body is no JSON, which is noticed only once it is authentic.
func TestGitHubsExampleOfASignature(t *testing.T) {
	header := http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}
	for body, want := range map[string]fault.Kind{"Hello, World!": fault.Malformed, "Hello, World?": fault.Anonymous} {
		if _, err := forge.GitHub.ReadDelivery(header, []byte(body), "It's a Secret to Everybody"); !want.Is(err) {
			t.Errorf("%q gives %v", body, err)
		}
	}
}
