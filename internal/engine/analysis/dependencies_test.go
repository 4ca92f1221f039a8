package analysis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"loam/internal/base/addr"
	"loam/internal/lang/eval"
)

// randomProgram has resources, actions and other nodes, each of which needs a few earlier ones.
func randomProgram(random *rand.Rand, size int) *eval.Program {
	program := &eval.Program{Resources: map[addr.ConfigResource]*eval.Resource{}}
	for _, name := range random.Perm(size) {
		id := program.Graph.Add()
		for range random.IntN(min(id, 3) + 1) {
			program.Graph.Need(id, random.IntN(id))
		}
		r := new(eval.Resource)
		r.ID = id
		r.Addr.Resource = addr.Resource{Mode: []addr.Mode{addr.Managed, addr.Managed, addr.Action}[random.IntN(3)], Type: "t", Name: fmt.Sprint("r", name)}
		program.Nodes = append(program.Nodes, r)
		if random.IntN(3) > 0 {
			program.Resources[r.Addr] = r
		}
	}
	return program
}

func TestDependenciesAreTheResourcesThatANodeReaches(t *testing.T) {
	const size = 25
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		program := randomProgram(random, size)
		found := newDependencies(program)
		for _, id := range random.Perm(size) {
			reached := program.Graph.Closure(program.Graph.Needs(id))
			var want, got []string
			for at, r := range program.Resources {
				if reached[r.ID] && at.Mode != addr.Action {
					want = append(want, at.String())
				}
			}
			for _, at := range found.addresses(id) {
				got = append(got, at.String())
			}
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Fatalf("seed %d: node %d depends on %v, want %v", seed, id, got, want)
			}
		}
	}
}
