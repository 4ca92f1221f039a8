package compare

import (
	"slices"
	"strings"
	"testing"
)

// Without drift there is no news, so it must not matter which objects are read.
func TestRefreshChangedEqualsTheFullPlanWithoutDrift(t *testing.T) {
	l := newLab(t)
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		var before world
		for i, s := range generate(seed).Steps {
			s.Drift, s.Direct = nil, false
			s.Flags = slices.DeleteFunc(s.Flags, func(flag string) bool { return flag == "-destroy" || strings.HasPrefix(flag, "-refresh") })
			full := l.run(l.loam, s, before)
			s.Flags = append(s.Flags, "-refresh=changed")
			changed := l.run(l.loam, s, before)
			walk(nil, resultsOf(full), resultsOf(changed), func(path []string, want, got any) {
				// Reading a sim_nested drops its private data.
				if last := path[len(path)-1]; last != "unread_objects" && (last != "private" || want != nothing) {
					t.Errorf("seed %d, step %d, %s: got %.400s, not %.400s", seed, i, strings.Join(path, "."), toJSON(got), toJSON(want))
				}
			})
			before = full.world
		}
	}
}

func resultsOf(o outcome) map[string]any {
	return map[string]any{"exits": o.Exits, "plan": parse(o.Plan), "state": parse(o.State), "cloud": cloudOf(o)}
}
