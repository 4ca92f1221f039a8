package sandbox

import "syscall"

// ownGroup keeps a Ctrl-C that is meant for the server from reaching its runs.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
