package twins_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"loam/internal/base/addr"
	"loam/internal/model/plan"
	"loam/internal/testing/enginetest"
)

// Lists lose, gain and swap elements at random. A second resource refers to the first, and a module has one object for each element.
func TestAfterTheStateMovesOnlyWhatWasRemovedIsDestroyed(t *testing.T) {
	config := func(names []string) string {
		return `locals { names = split(",", "` + strings.Join(names, ",") + "\") }\n" +
			thing("a", "count = length(local.names)", `name = "a"`, "key = local.names[count.index]") +
			thing("b", "count = length(local.names)", `name = "b"`, "key = fake_thing.a[count.index].id") +
			thing("c", `for_each = { for i, name in local.names : "k${i}" => name }`, `name = "c"`, "key = each.value") +
			"module \"child\" {\nsource = \"./child\"\ncount = length(local.names)\nkey = local.names[count.index]\n}\n"
	}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 5))
		before := []string{"p", "q", "r", "s", "t"}
		removed, added := random.IntN(3), random.IntN(2)
		after := slices.Clone(before)
		for range removed {
			i := random.IntN(len(after))
			after = slices.Delete(after, i, i+1)
		}
		if added == 1 {
			after = slices.Insert(after, random.IntN(len(after)), "new")
		}
		if seed%3 == 0 {
			random.Shuffle(len(after), func(i, j int) { after[i], after[j] = after[j], after[i] })
		}
		h := enginetest.New(t)
		h.Child = "variable \"key\" {}\n" + thing("d", `name = "d"`, "key = var.key")
		h.Converge(config(before))
		p, diags := h.Plan(config(after), plan.Options{})
		h.Check(diags)
		for _, move := range p.Twins.StateMoves {
			from, _ := addr.ParseTarget(move.From)
			to, _ := addr.ParseTarget(move.To)
			if _, err := h.State.MoveTo(h.State, from, to); err != nil {
				t.Fatalf("%q: %s: %v", after, move.Command(), err)
			}
		}
		p, diags = h.Plan(config(after), plan.Options{})
		h.Check(diags)
		var destroyed, created int
		for _, c := range p.Changes {
			if c.Action.Deletes() {
				destroyed++
				if c.Addr.Name != "b" && slices.Contains(after, c.Before.GetAttr("key").AsString()) {
					t.Errorf("%q: %s is destroyed", after, c.Addr)
				}
			}
			if c.Action == plan.Create || c.Action.IsReplace() {
				created++
			}
		}
		if got, want := fmt.Sprint(destroyed, created), fmt.Sprint(4*removed, 4*added); got != want {
			t.Errorf("%q: the plan destroys and creates %s, not %s: %s", after, got, want, describe(p.Twins))
		}
		h.Check(h.Apply(p))
	}
}
