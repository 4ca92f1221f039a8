package testenv

import (
	"os"
	"testing"
)

// SSHD returns the path of OpenSSH's server, ready to be run without its service.
func SSHD(t testing.TB) string {
	t.Helper()
	program := Program(t, "sshd")
	if os.Geteuid() == 0 {
		// As root, Debian's build drops every connection without this folder, which its service would make.
		_ = os.MkdirAll("/run/sshd", 0o755)
	}
	return program
}
