//go:build !unix

package cachefile

import (
	"io/fs"
	"os"
)

const readFlags = os.O_RDONLY

// isTrusted leaves it to the folder's access list who can write a file.
func isTrusted(fs.FileInfo) bool { return true }
