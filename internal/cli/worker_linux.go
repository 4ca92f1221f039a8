package cli

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// replaceProcess keeps the process tied to its parent's life. That tie belongs to
// a thread, and only the first has it, while any of them may be the one that goes on.
func replaceProcess(args, env []string) error {
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	return unix.Exec(args[0], args, env)
}
