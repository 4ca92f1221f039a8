//go:build full && unix

package server

import "testing"

func TestEveryOtherClientKeepsItsStateOnTheServer(t *testing.T) {
	for _, engine := range []string{"loam", "tofu", "terraform"} {
		for name, block := range map[string]string{"cloud": cloudBlock, "remote": remoteBlock, "http": httpBlock} {
			if engine != "loam" || block != cloudBlock {
				t.Run(engine+" "+name, func(t *testing.T) { lifeOfAState(t, engine, block) })
			}
		}
	}
}

func TestOpenTofuWaitsForAnEncryptedJournal(t *testing.T) {
	s := startApply(t, encrypted)
	s.vanish()
	s.awaitFree()
	tofu := s.laptop(t, "tofu", cloudBlock, "app", chain+encrypted)
	tofu.run("apply", "-auto-approve").exits(1, "interrupted apply")
	s.elsewhere().run("plan").exits(0, "Recovered the work")
	s.finish()
	tofu.run("apply", "-auto-approve").exits(0, "2 added")
	s.elsewhere().run("plan", "-detailed-exitcode").exits(0)
}
