package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// layers reads the table of packages in the architecture page: the higher the number, the lower the layer.
func layers(t *testing.T) map[string]int {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Packages in")
	table, _, _ = strings.Cut(table, "\n\n")
	layer := map[string]int{}
	for row, line := range strings.Split(table, "\n")[2:] {
		for _, name := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			layer[name[1]] = row + 1
		}
	}
	return layer
}

func TestImportsPointDown(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}}{{range .Imports}} {{.}}{{end}}", "../internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	top := func(path string) string { return strings.Split(strings.TrimPrefix(path, "loam/internal/"), "/")[0] }
	layer := layers(t)
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		from := top(paths[0])
		if strings.HasPrefix(from, "test") {
			continue
		}
		if layer[from] == 0 {
			t.Errorf("docs/architecture.md does not list %s", from)
		}
		for _, imported := range paths[1:] {
			if to := layer[top(imported)]; strings.HasPrefix(imported, "loam/") && to != 0 && to < layer[from] {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}

func TestLoamLinksNothingOfTheServer(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../cmd/loam").Output()
	if err != nil || !strings.Contains(string(listing), "loam/internal/cli\n") {
		t.Fatalf("%v\n%s", err, listing)
	}
	ofTheServer := regexp.MustCompile(`(?m)^(loam/internal/server|modernc.org/sqlite|github.com/(riverqueue|pressly|open-policy-agent|prometheus))\b.*`)
	if linked := ofTheServer.FindAllString(string(listing), -1); linked != nil {
		t.Errorf("loam links %v", linked)
	}
}
