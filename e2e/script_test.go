package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// A script with this line runs a second time, as NAME-protocol5, with a sim provider that speaks protocol 5.
const bothProtocols = "# both protocols\n"

func TestScripts(t *testing.T) {
	t.Parallel()
	topics, err := os.ReadDir("testdata/script")
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range topics {
		t.Run(topic.Name(), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Files: scriptsIn(t, filepath.Join("testdata/script", topic.Name())),
				Setup: setUpScript,
				Cmds:  scriptCommands(),
			})
		})
	}
}

func scriptsIn(t *testing.T, dir string) []string {
	t.Helper()
	scripts, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	variants := t.TempDir()
	for _, script := range scripts {
		source, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Contains(source, []byte(bothProtocols)) {
			continue
		}
		variant := filepath.Join(variants, strings.TrimSuffix(filepath.Base(script), ".txtar")+"-protocol5.txtar")
		if err := os.WriteFile(variant, slices.Concat([]byte("env TF_CLI_CONFIG_FILE=$HOME/protocol5.tfrc\n"), source), 0o600); err != nil {
			t.Fatal(err)
		}
		scripts = append(scripts, variant)
	}
	return scripts
}

func setUpScript(script *testscript.Env) error {
	env, err := sandbox(filepath.Join(script.WorkDir, ".sandbox"))
	for name, value := range env {
		script.Setenv(name, value)
	}
	// The paths of providers' sockets must be short, which those under $WORK are not.
	script.Setenv("TMPDIR", shared)
	script.Values[testKey{}] = script.T()
	script.Values[standInKey{}] = &scriptStandIn{}
	return err
}

// testKey finds a script's test among its values.
type testKey struct{}
