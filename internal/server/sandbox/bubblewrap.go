package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Where things are inside. They are the same on every worker, since a plan may hold absolute paths.
const (
	boxPath    = "/loam/run"
	enginePath = "/loam/bin/loam"
	// SearchPath is a PATH for the system's programs and loam.
	SearchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/loam/bin"
)

// system is what programs need of the machine. Of /etc, that is only what holds no secret.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release",
	"/etc/hosts", "/etc/nsswitch.conf", "/etc/protocols", "/etc/resolv.conf", "/etc/services", "/etc/ssh/ssh_known_hosts",
	"/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs",
	"/etc/ssl/cert.pem", "/etc/ssl/certs", "/etc/ssl/openssl.cnf",
}

var confinement = []string{
	"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
	"--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--hostname", "localhost",
	"--die-with-parent", "--new-session",
	// With loam as the first process, it can be signalled, and the kernel ends all others before it counts as ended.
	"--as-pid-1",
	"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
}

// Home is the folder within a box that its user has as a home.
const Home = "home"

// writeAccounts gives the user a name, without which ssh and git do not start.
func (b *Box) writeAccounts() error {
	return errors.Join(
		os.Mkdir(filepath.Join(b.Dir, Home), 0o700),
		os.WriteFile(filepath.Join(b.outer, "passwd"), []byte("loam:x:1000:1000::"+b.Path(Home)+":/bin/sh\n"), 0o600),
		os.WriteFile(filepath.Join(b.outer, "group"), []byte("loam:x:1000:\n"), 0o600),
	)
}

// startConfined also returns loam's own process. The command's environment goes
// to that through its input: bubblewrap has none, and no argument holds a secret.
func (b *Box) startConfined(c Command) (*exec.Cmd, *os.Process, error) {
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer info.Close()
	cmd := c.command("bwrap", slices.Concat(confinement, b.mounts(), []string{
		"--remount-ro", "/", "--chdir", b.Path(c.Dir), "--info-fd", "3", "--", enginePath, "worker-enter", "--",
	}, c.Args)...)
	cmd.Env, cmd.Stdin, cmd.ExtraFiles = []string{}, strings.NewReader(strings.Join(c.Env, "\x00")), []*os.File{infoEnd}
	if err := errors.Join(cmd.Start(), infoEnd.Close()); err != nil {
		return nil, nil, err
	}
	var started struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(info).Decode(&started); err != nil || started.PID <= 0 {
		return nil, nil, fmt.Errorf("bubblewrap did not start: %w", errors.Join(err, cmd.Wait()))
	}
	engine, err := os.FindProcess(started.PID)
	return cmd, engine, err
}

// mounts never has a source or a place to mount on that an earlier command could have changed.
func (b *Box) mounts() (args []string) {
	var masks []string
	for _, name := range system {
		args, masks = append(args, "--ro-bind-try", name, name), append(masks, b.masksIn(name)...)
	}
	outerFirst := func(a, b Mount) int { return strings.Compare(a.Path, b.Path) }
	for _, m := range slices.SortedStableFunc(slices.Values(b.Mounts), outerFirst) {
		option := "--ro-bind"
		if m.Writable {
			option = "--bind"
		}
		args, masks = append(args, option, m.Path, m.Path), append(masks, b.masksIn(m.Path)...)
	}
	return slices.Concat(args, masks, []string{
		"--ro-bind", filepath.Join(b.outer, "passwd"), "/etc/passwd", "--ro-bind", filepath.Join(b.outer, "group"), "/etc/group",
		"--ro-bind", b.Engine, enginePath, "--bind", b.Dir, boxPath,
	})
}

// masksIn covers what a mount would show of Hidden.
func (s *Sandbox) masksIn(mount string) (args []string) {
	source, err := filepath.EvalSymlinks(mount)
	if err != nil {
		return nil
	}
	hidden := s.resolveHidden()
	for i, name := range hidden {
		within, shown := relative(source, name)
		covered := slices.ContainsFunc(hidden[:i], func(outer string) bool {
			_, masked := relative(source, outer)
			_, holds := relative(outer, name)
			return masked && holds
		})
		if !shown || covered {
			continue
		}
		at := filepath.Join(mount, within)
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			args = append(args, "--tmpfs", at, "--remount-ro", at)
		} else {
			args = append(args, "--ro-bind", os.DevNull, at)
		}
	}
	return args
}

// resolveHidden gives the real paths of those that exist, each after any folder that holds it.
func (s *Sandbox) resolveHidden() (names []string) {
	for _, name := range s.Hidden {
		absolute, _ := filepath.Abs(name) // only a missing working directory fails, and then so does the next step
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil && name != "" {
			names = append(names, resolved)
		}
	}
	slices.Sort(names)
	return names
}

func relative(folder, name string) (within string, isWithin bool) {
	within, err := filepath.Rel(folder, name)
	return within, err == nil && filepath.IsLocal(within)
}
