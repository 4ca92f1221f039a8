//go:build unix

package cachefile

import (
	"io/fs"
	"os"
	"syscall"
)

// readFlags keeps a pipe in a file's place from blocking the command.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// isTrusted reports whether only this user and root can have written a file.
func isTrusted(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && (stat.Uid == 0 || int(stat.Uid) == os.Geteuid()) && info.Mode()&0o022 == 0
}
