//go:build full

package forge_test

import (
	"testing"

	"loam/internal/server/vcs/forge"
	"loam/internal/testing/forgetest"
)

func TestGitea(t *testing.T) {
	t.Parallel()
	f := forgetest.Start(t, forge.Gitea)
	runContract(t, f, forgetest.Bot, func() forge.Client { return newClient(t, f, f.Token) })
}
