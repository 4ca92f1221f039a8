package compare

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"loam/internal/testing/testenv"
)

var programs = flag.String("programs", "", "a folder that holds loam and testprovider, which are otherwise built")

// build makes the programs when they are first needed.
var build = func() error { return nil }

func TestMain(m *testing.M) {
	if flag.Parse(); *programs == "" {
		dir, err := os.MkdirTemp("", "loam-compare-")
		if err != nil {
			log.Fatal(err)
		}
		defer os.RemoveAll(dir)
		*programs, build = dir, sync.OnceValue(func() error {
			cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "loam/cmd/loam", "loam/internal/testing/testprovider")
			cmd.Stderr = os.Stderr
			return cmd.Run()
		})
	}
	m.Run()
}

// A lab runs either engine in one folder, against providers that are already running: that spares each command
// an init and the start of a provider. They keep one region for all, so no configuration sets one.
type lab struct {
	*testing.T
	loam, tofu       string
	home, dir, cloud string
	env              []string
	// fastPaths is the value of LOAM_FAST_PATHS.
	fastPaths string
	// inJSON has write turn each .tf file into a .tf.json file.
	inJSON bool
}

func newLab(t *testing.T) *lab {
	l := &lab{T: t, tofu: testenv.Program(t, "tofu"), loam: filepath.Join(*programs, "loam"), home: t.TempDir()}
	l.dir, l.cloud = filepath.Join(l.home, "work"), filepath.Join(l.home, "cloud")
	l.check(build())
	l.write(l.home, map[string]string{".tofurc": ""})
	l.env = []string{"HOME=" + l.home, "PATH=" + os.Getenv("PATH"), "SIM_DIR=" + l.cloud, "TF_CLI_CONFIG_FILE=" + filepath.Join(l.home, ".tofurc")}
	reattach := fmt.Sprintf(`TF_REATTACH_PROVIDERS={"hashicorp/sim":%s,"hashicorp/simold":%s}`, l.startProvider("sim"), l.startProvider("simold"))
	l.env = append(l.env, reattach, "GOGC=off")
	return l
}

// bothWays runs Loam's side of a comparison with the fast paths and then, if that agreed, without them.
func (l *lab) bothWays(agrees func() bool) {
	for _, setting := range []string{"on", "off"} {
		l.fastPaths = setting
		if !agrees() {
			return
		}
	}
}

func (l *lab) check(err error) {
	if l.Helper(); err != nil {
		l.Fatal(err)
	}
}

// startProvider returns the provider's entry in TF_REATTACH_PROVIDERS.
func (l *lab) startProvider(name string) string {
	cmd := exec.CommandContext(l.Context(), filepath.Join(*programs, "testprovider"))
	cmd.Args[0] = "terraform-provider-" + name
	cmd.Env = append(slices.Clone(l.env), "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_MUX=off", "GOGC=800", "TMPDIR="+l.home)
	out, err := cmd.StdoutPipe()
	l.check(errors.Join(err, cmd.Start()))
	l.Cleanup(func() {
		// The end of the test kills it. If it had crashed, both engines would have failed alike ever since.
		if _ = cmd.Wait(); cmd.ProcessState.Exited() && runtime.GOOS != "windows" {
			l.Errorf("the provider %s ended early, with %s", name, cmd.ProcessState)
		}
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	l.check(err)
	handshake := strings.Split(line, "|")
	return fmt.Sprintf(`{"Protocol":"grpc","ProtocolVersion":%s,"Pid":%d,"Test":true,"Addr":{"Network":%q,"String":%q}}`,
		handshake[1], cmd.Process.Pid, handshake[2], handshake[3])
}

func (l *lab) command(program string, args ...string) (stdout, stderr string, exit int) {
	return l.commandWithInput("", program, args...)
}

func (l *lab) commandWithInput(input, program string, args ...string) (stdout, stderr string, exit int) {
	var out, errs strings.Builder
	cmd := exec.CommandContext(l.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.dir, append(slices.Clip(l.env), "LOAM_FAST_PATHS="+l.fastPaths), strings.NewReader(input), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		l.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (l *lab) write(dir string, files map[string]string) {
	for name, content := range files {
		if l.inJSON && strings.HasSuffix(name, ".tf") {
			name, content = name+".json", l.toJSONSyntax(content)
		}
		file := filepath.Join(dir, name)
		l.check(errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o600)))
	}
}

func (l *lab) read(dir, pattern string) map[string]string {
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	l.check(err)
	files := map[string]string{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		l.check(err)
		files[filepath.ToSlash(name[len(dir)+1:])] = string(content)
	}
	return files
}
