//go:build !linux

package cli

import "errors"

func replaceProcess(_, _ []string) error {
	return errors.New("only Linux has the sandbox that this is for")
}
