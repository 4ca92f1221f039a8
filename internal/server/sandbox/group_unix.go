//go:build unix

package sandbox

import "syscall"

// ownGroup keeps a Ctrl-C that is meant for the server from reaching its runs.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
