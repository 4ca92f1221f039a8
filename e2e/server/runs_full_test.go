//go:build full

package server

import "testing"

func TestEveryOtherClientThroughRuns(t *testing.T) {
	s := startRunner(t)
	for _, engine := range []string{"loam", "tofu", "terraform"} {
		for name, block := range map[string]string{"cloud": cloudBlock, "remote": remoteBlock} {
			if engine != "loam" || block != cloudBlock {
				t.Run(engine+" "+name, func(t *testing.T) {
					t.Parallel()
					lifeOfAWorkspace(t, s.in(t), engine, block)
				})
			}
		}
	}
}

// in is the same server, for a subtest.
func (s server) in(t testing.TB) *server {
	s.t = t
	return &s
}
