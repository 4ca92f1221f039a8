package plugin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/environ"
)

func unixOnly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals and a shell")
	}
}

// blockedCreate starts a create that waits for the file "gate".
func (s *session) blockedCreate(ctx context.Context) (<-chan outcome, *os.Process) {
	request := s.planCreate("sim_object", values{"name": str("slow"), "wait_for": str("gate")})
	done := make(chan outcome, 1)
	go func() {
		result, diags := s.Apply(ctx, request)
		done <- outcome{result, diags}
	}()
	return done, s.waitingProcess()
}

func TestCrashFailsEveryCallWithTheLastOutput(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *session) {
		bystander, _ := s.blockedCreate(t.Context())
		request := s.planCreate("sim_object", values{"name": str("a"), "fail": str("create_crash")})
		result, diags := s.Apply(t.Context(), request)
		for _, got := range []outcome{{result, diags}, <-bystander} {
			s.refuses(got.diags, "panic: told to crash on create")
			s.equal(got.Value, cty.NilVal)
		}
		// A later call reaches no provider, so it is not in doubt.
		result, diags = s.Apply(t.Context(), request)
		s.refuses(diags, "Provider crashed")
		s.equal(result.Value, request.Prior)
	})
}

func TestApplyOutlastsCancellationAndCtrlC(t *testing.T) {
	unixOnly(t)
	s := start(t, New(environ.Env{}, simPackage("sim")))
	ctx, cancel := context.WithCancel(t.Context())
	done, process := s.blockedCreate(ctx)
	cancel()
	s.check(diag.FromError("signal", process.Signal(os.Interrupt)))
	s.check(diag.FromError("gate", os.WriteFile(filepath.Join(s.cloud, "gate"), nil, 0o600)))
	got := <-done
	s.check(got.diags)
	s.equal(got.Value.GetAttr("id"), str("slow-1"))
}

func TestStopHurriesAndKillAllEnds(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *session) {
		done, _ := s.blockedCreate(t.Context())
		s.Stop(t.Context())
		s.refuses((<-done).diags, "stopped while waiting")
	})
	s := start(t, New(environ.Env{}, simPackage("sim")))
	done, _ := s.blockedCreate(t.Context())
	KillAll()
	got := <-done
	s.refuses(got.diags, "cut short")
	s.equal(got.Value, cty.NilVal)
}

func TestCloseLeavesNoProcessAndNoSocket(t *testing.T) {
	unixOnly(t)
	sockets := t.TempDir()
	t.Setenv("PLUGIN_UNIX_SOCKET_DIR", sockets)
	s := start(t, New(environ.Env{}, simPackage("sim")))
	left, _ := os.ReadDir(sockets)
	s.equal(len(left), 0)
	_, process := s.blockedCreate(t.Context())
	s.Close()
	s.equal(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

func TestProviderDiesWithItsParent(t *testing.T) {
	unixOnly(t)
	if cloud := os.Getenv("TEST_PARENT_CLOUD"); cloud != "" {
		s := start(t, New(environ.Env{}, simPackage("sim")))
		done, _ := s.blockedCreate(t.Context())
		s.check(diag.FromError("rename", os.Rename(filepath.Join(s.cloud, "gate.waiting"), filepath.Join(cloud, "gate.waiting"))))
		<-done
	}
	s := &session{t: t, cloud: t.TempDir()}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "TEST_PROVIDERS="+programs, "TEST_PARENT_CLOUD="+s.cloud, "GOTMPDIR="+s.cloud)
	// The provider inherits this pipe as its input, so writes fail only once both have gone.
	input, output, err := os.Pipe()
	s.check(diag.FromError("pipe", err))
	parent.Stdin = input
	s.check(diag.FromError("start", parent.Start()))
	s.check(diag.FromError("close", input.Close()))
	s.waitingProcess()
	s.check(diag.FromError("kill", parent.Process.Kill()))
	_ = parent.Wait()
	eventually(t, func() bool {
		_, err := output.WriteString(".")
		return err != nil
	})
}

func TestProgramThatIsNoProviderIsExplained(t *testing.T) {
	unixOnly(t)
	for script, want := range map[string]string{
		"echo no libc >&2; exit 3":                "exit status 3. Its last output was:\n\n  no libc",
		"echo hello; exec sleep 60":               "hello",
		"echo '1|4|unix|x|netrpc'; exec sleep 60": "protocol 4",
		"echo '1|5|unix|x|grpc|'; exec sleep 60":  "no TLS certificate",
	} {
		path := filepath.Join(t.TempDir(), "provider")
		s := &session{t: t}
		s.check(diag.FromError("write", os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700)))
		_, diags := New(environ.Env{}, Package{Executable: path}).Start(t.Context())
		s.refuses(diags, want)
	}
}

func TestReattachedProviderIsUsedAndLeftRunning(t *testing.T) {
	s := &session{t: t}
	cmd := exec.CommandContext(t.Context(), simPackage("sim").Executable, "-debug")
	cmd.Env = append(os.Environ(), "SIM_DIR="+t.TempDir(), "PLUGIN_UNIX_SOCKET_DIR="+programs)
	printed, err := cmd.StdoutPipe()
	s.check(diag.FromError("pipe", err))
	s.check(diag.FromError("start", cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	var setting string
	for lines := bufio.NewScanner(printed); setting == "" && lines.Scan(); {
		setting = regexp.MustCompile(`\{.*\}`).FindString(lines.Text())
	}
	t.Setenv("TF_REATTACH_PROVIDERS", setting)
	factories, err := Reattached(environ.Env{})
	s.check(diag.FromError("reattach", err))
	for _, id := range []string{"a-1", "a-2"} {
		s := start(t, factories[addr.ImpliedProvider("sim")])
		s.equal(s.create("sim_object", values{"name": str("a")}).Value.GetAttr("id"), str(id))
		s.Close()
	}
	for _, bad := range []string{"{", `{"a/b/c/d":{}}`, `{"sim":{"ProtocolVersion":4}}`, `{"sim":{"Addr":{"Network":"udp"}}}`} {
		t.Setenv("TF_REATTACH_PROVIDERS", bad)
		if _, err := Reattached(environ.Env{}); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestTuningYieldsToTheUser(t *testing.T) {
	for _, c := range []struct {
		setting      string
		nth          int
		quiet, fewGC bool
	}{
		{"TF_LOG=off", 1, true, true},
		{"TF_LOG=", relaxedProcesses + 1, true, false},
		{"TF_LOG=debug", 1, false, true},
		{"TF_LOG_PROVIDER=debug", 1, false, true},
		{"TF_LOG_PROVIDER_GOOGLE_BETA=debug", 1, false, true},
		{"GOGC=50", 1, true, false},
		{"LOAM_PROVIDER_TUNING=off", 1, false, false},
	} {
		t.Run(c.setting, func(t *testing.T) {
			t.Setenv("GOGC", "")
			name, value, _ := strings.Cut(c.setting, "=")
			t.Setenv(name, value)
			env := tuning(environ.Env{}, Package{Addr: addr.ImpliedProvider("google-beta")}, c.nth)
			if slices.Contains(env, "TF_LOG_PROVIDER_GOOGLE_BETA=off") != c.quiet || slices.Contains(env, "GOGC=400") != c.fewGC {
				t.Errorf("got %q", env)
			}
		})
	}
}

func TestProviderLogsReachTheLogButNotACrashReport(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug})))
	output := &transcript{logging: true}
	lines := lineWriter{line: output.add}
	for _, part := range []string{`{"@level":"debug","@message":"request",`, `"body":"hush"}` + "\npanic: why\n", strings.Repeat("frame\n", 500)} {
		_, _ = lines.Write([]byte(part))
	}
	if !strings.Contains(logged.String(), `level=DEBUG msg=request provider="" body=hush`) {
		t.Errorf("logged %.200s", &logged)
	}
	if last := output.lastOutput(); strings.Contains(last, "hush") || !strings.Contains(last, "panic: why") {
		t.Errorf("kept %s", last)
	}
}

func TestEveryProcessOfASmallProviderCollectsLessOften(t *testing.T) {
	t.Setenv("GOGC", "")
	for size, want := range map[int64]bool{smallProgram - 1: true, smallProgram: false} {
		pkg := Package{Executable: filepath.Join(t.TempDir(), "provider")}
		if err := errors.Join(os.WriteFile(pkg.Executable, nil, 0o600), os.Truncate(pkg.Executable, size)); err != nil {
			t.Fatal(err)
		}
		if got := tuning(environ.Env{}, pkg, relaxedProcesses+1); slices.Contains(got, "GOGC=400") != want {
			t.Errorf("a program of %d bytes gets %q", size, got)
		}
	}
}
