package web

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"loam/internal/server/workspace/dependency"
	"loam/internal/ui/diagram"
)

// The outlines have cycles too, and the last block of each is the only one that destroys.
func TestPicturesAreBoundedAndTheirBoxesKeepApart(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		outline := diagram.Outline{Blocks: make([]diagram.Block, 2+random.IntN(100))}
		last := len(outline.Blocks) - 1
		for i := range outline.Blocks {
			outline.Blocks[i] = diagram.Block{Address: fmt.Sprintf("module.m.a.b%d", i), Actions: map[string]int{"update": 1 + i%3}}
			for range random.IntN(4) {
				outline.Blocks[i].Uses = append(outline.Blocks[i].Uses, random.IntN(last))
			}
		}
		outline.Blocks[last].Actions["destroy"], outline.Blocks[last].Uses = 1, []int{0}

		f := drawOutline([]byte(outline.JSON()))
		if len(f.Boxes) > maxBoxes || !slices.ContainsFunc(f.Boxes, func(b *box) bool { return b.Verb == "destroy" && len(b.uses) == 1 }) {
			t.Fatalf("seed %d: %d boxes, or none that destroys", seed, len(f.Boxes))
		}
		for _, a := range f.Boxes {
			overlaps := func(b *box) bool { return a != b && a.X == b.X && a.Y <= b.Y && b.Y < a.Y+a.Height }
			behind := func(used *box) bool { return used.X+used.Width >= a.X || used.column+1 != a.column }
			if a.X+a.Width > f.Width || a.Y+a.Height > f.Height || slices.ContainsFunc(f.Boxes, overlaps) || slices.ContainsFunc(a.uses, behind) {
				t.Fatalf("seed %d: %+v is out of place", seed, *a)
			}
		}
	}
}

func TestAPictureOfHundredsOfWorkspacesIsBoundedAndKeepsItsFocus(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		name := func() string { return fmt.Sprint("w", random.IntN(300)) }
		var links []dependency.Link
		for range 500 {
			if link := (dependency.Link{SourceName: name(), WorkspaceName: name()}); link.SourceName != link.WorkspaceName {
				links = append(links, link)
			}
		}
		focus := links[0].WorkspaceName
		all := dependentsOf(around(links, focus))
		f := drawDependencies(all, focus)
		if first := f.Boxes[0]; len(f.Boxes) > maxBoxes || first.Name != focus || f.Omitted < 0 || f.Omitted > len(all)-len(f.Boxes) {
			t.Fatalf("seed %d: %d boxes from %s, and %d of %d left out", seed, len(f.Boxes), first.Name, f.Omitted, len(all))
		}
	}
}
