// Package sandbox runs loam on code that nobody has vouched for. Under bubblewrap a command sees the system's
// programs, the folders that the operator names, its own box and the network, and nothing else of the machine.
package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// Sandbox is how commands are confined.
type Sandbox struct {
	// Engine is the path of loam.
	Engine string
	// Unconfined runs commands with all the rights of this process.
	Unconfined bool
	// Mounts are seen at their own paths.
	Mounts []Mount
	// Hidden files and folders are not seen, even if a mount or a system folder holds them.
	Hidden []string
}

// Mount is a file or a folder of the machine.
type Mount struct {
	Path     string
	Writable bool
}

// Box is a folder for one command after another. They can change all that is in Dir, so what they
// leave there is to be opened only through an os.Root, and only while none is running.
type Box struct {
	*Sandbox
	// Dir is the commands' own.
	Dir string
	// outer holds Dir, and what commands must not be able to replace.
	outer string
}

// NewBox makes a box in a folder that must not exist.
func (s *Sandbox) NewBox(folder string) (*Box, error) {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	b := &Box{s, filepath.Join(folder, "box"), folder}
	return b, cmp.Or(os.Mkdir(b.Dir, 0o700), b.writeAccounts())
}

// Path is what commands call a path within Dir.
func (b *Box) Path(name string) string {
	if b.Unconfined {
		return filepath.Join(b.Dir, name)
	}
	return path.Join(boxPath, name)
}

// Remove deletes a box's folder, even if commands have taken away the right to.
func Remove(folder string) error {
	if os.RemoveAll(folder) == nil {
		return nil
	}
	_ = filepath.WalkDir(folder, func(name string, entry os.DirEntry, err error) error { // RemoveAll says what is left
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(folder)
}

// Command is one use of loam.
type Command struct {
	Args []string
	// Dir is within the box.
	Dir string
	// Env is all of its environment.
	Env            []string
	Stdout, Stderr io.Writer
	// Interrupt and Kill are closed to end it, gently or at once.
	Interrupt, Kill <-chan struct{}
}

// Run returns a command's exit status. Under bubblewrap, every process that it started has ended by then.
func (b *Box) Run(c Command) (status int, err error) {
	// The sandbox dies with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := b.startConfined
	if b.Unconfined {
		start = b.startUnconfined
	}
	cmd, engine, err := start(c)
	if err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	defer close(ended)
	go c.relaySignals(engine, ended)
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

func (c Command) relaySignals(engine *os.Process, ended <-chan struct{}) {
	for {
		select {
		case <-c.Interrupt:
			if c.Interrupt = nil; engine.Signal(os.Interrupt) != nil { // Windows has no such signal.
				_ = engine.Kill()
			}
		case <-c.Kill:
			c.Kill = nil
			_ = engine.Kill() // it may have ended
		case <-ended:
			return
		}
	}
}

func (c Command) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = c.Stdout, c.Stderr, 5*time.Second, ownGroup()
	return cmd
}

func (b *Box) startUnconfined(c Command) (*exec.Cmd, *os.Process, error) {
	cmd := c.command(b.Engine, c.Args...)
	cmd.Dir, cmd.Env = b.Path(c.Dir), append([]string{}, c.Env...) // nil would be this process's
	err := cmd.Start()
	return cmd, cmd.Process, err
}

// Check runs loam once, in a box in a folder that must not exist, and says why it could not.
func (s *Sandbox) Check(folder string) error {
	defer func() { _ = Remove(folder) }() // it holds nothing of worth
	b, err := s.NewBox(folder)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	status, err := b.Run(Command{Args: []string{"version"}, Stdout: &out, Stderr: &out})
	if said := strings.TrimSpace(out.String()); status != 0 || err != nil && said != "" {
		return fmt.Errorf("%s", cmp.Or(said, "loam failed"))
	}
	return err
}
