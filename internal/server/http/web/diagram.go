package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"loam/internal/base/addr"
	"loam/internal/ui/diagram"
	"loam/internal/ui/term"
)

// maxBoxes is how many blocks a picture has at most. More could not be read.
const maxBoxes = 40

// The measures of a picture, in pixels. Its font has a fixed width.
const (
	boxHeight, laneHeight = 42, 4
	rowGap, columnGap     = 12, 44
	boxPadding            = 10
	letterWidth           = 7.3
	maxLabel              = 34
)

// figure is a picture of what depends on what, from left to right.
type figure struct {
	Width, Height int
	Boxes         []*box
	// Arrows holds the paths, in SVG's notation.
	Arrows []string
	// Omitted counts the connected blocks that there was no room for.
	Omitted int
}

// box is a block, some workspaces or, without a Name, a lane by which an arrow passes a column.
type box struct {
	Address, Name, Caption, Verb string
	// Link, unless empty, is where a click leads.
	Link                string
	X, Y, Width, Height int
	column              int
	uses                []*box
	// lane is the one that leads on from here into the next column.
	lane *box
}

// drawOutline gives nil unless the document, from loam graph, has changes that depend on each other.
func drawOutline(document []byte) *figure {
	var outline diagram.Outline
	_ = json.Unmarshal(document, &outline) // The plan stands without a picture.
	d := &figure{}
	d.Boxes, d.Omitted = chooseBoxes(outline.Blocks)
	if len(d.Boxes) == 0 {
		return nil
	}
	d.layOut()
	return d
}

// layOut places the boxes, and draws the arrows from those that each uses.
func (d *figure) layOut() {
	columns := intoColumns(d.Boxes)
	for _, column := range columns {
		d.place(column)
	}
	d.Width -= columnGap
	for _, b := range slices.Concat(columns...) {
		for _, used := range b.uses {
			d.Arrows = append(d.Arrows, arrow(used, b))
		}
	}
}

// chooseBoxes takes the most destructive of the connected blocks, each with what it is connected to, until the picture is full.
func chooseBoxes(blocks []diagram.Block) (chosen []*box, omitted int) {
	neighbours := make([][]int, len(blocks))
	var connected []int
	for i := range blocks {
		blocks[i].Uses = slices.DeleteFunc(blocks[i].Uses, func(used int) bool { return used < 0 || used >= len(blocks) || used == i })
		for _, used := range blocks[i].Uses {
			neighbours[i], neighbours[used] = append(neighbours[i], used), append(neighbours[used], i)
		}
	}
	boxes := make([]*box, len(blocks))
	for i, block := range blocks {
		boxes[i] = newBox(block)
		if len(neighbours[i]) > 0 {
			connected = append(connected, i)
		}
	}
	slices.SortStableFunc(connected, func(a, b int) int { return cmp.Compare(severity(boxes[a].Verb), severity(boxes[b].Verb)) })
	taken := map[int]bool{}
	for _, i := range connected {
		for _, j := range append([]int{i}, neighbours[i]...) {
			if len(taken) < maxBoxes {
				taken[j] = true
			}
		}
	}
	for i, b := range boxes {
		if !taken[i] {
			continue
		}
		chosen = append(chosen, b)
		for _, used := range blocks[i].Uses {
			if taken[used] {
				b.uses = append(b.uses, boxes[used])
			}
		}
	}
	return chosen, len(connected) - len(chosen)
}

func newBox(block diagram.Block) *box {
	b := &box{Address: term.CleanLine(block.Address), Verb: "read"}
	var captions []string
	for i, t := range tallies(block.Actions) {
		if i == 0 {
			b.Verb = t.Verb
		}
		if t.Count > 1 {
			t.Verb += fmt.Sprintf(" ×%d", t.Count)
		}
		captions = append(captions, t.Verb)
	}
	b.Name, b.Caption = b.Address, strings.Join(captions, ", ")
	if at, err := addr.ParseInstance(block.Address); err == nil && at.Module != "" {
		b.Name, b.Caption = at.Resource.String(), b.Caption+" in "+strings.ReplaceAll(string(at.Module), "module.", "")
	}
	b.label(b.Name, b.Caption)
	return b
}

// label gives a box its two lines, and the size for them.
func (b *box) label(name, caption string) {
	b.Name, b.Caption, b.Height = clip(name, maxLabel), clip(caption, maxLabel), boxHeight
	b.Width = 2*boxPadding + int(letterWidth*float64(max(utf8.RuneCountInString(b.Name), utf8.RuneCountInString(b.Caption))))
}

// intoColumns puts each box to the right of all that it uses, and adds lanes so that every arrow joins neighbouring columns.
func intoColumns(boxes []*box) [][]*box {
	columns := make([][]*box, len(boxes))
	state := map[*box]string{}
	var rank func(b *box)
	rank = func(b *box) {
		if state[b] != "" {
			return
		}
		state[b] = "open"
		// What a state remembers of removed blocks can close a cycle.
		b.uses = slices.DeleteFunc(b.uses, func(used *box) bool { return state[used] == "open" })
		for _, used := range b.uses {
			rank(used)
			b.column = max(b.column, used.column+1)
		}
		for i, used := range b.uses {
			for ; used.column+1 < b.column; used = used.lane {
				if used.lane == nil {
					used.lane = &box{Height: laneHeight, column: used.column + 1, uses: []*box{used}}
					columns[used.lane.column] = append(columns[used.lane.column], used.lane)
				}
			}
			b.uses[i] = used
		}
		state[b], columns[b.column] = "done", append(columns[b.column], b)
	}
	for _, b := range boxes {
		rank(b)
	}
	return slices.DeleteFunc(columns, func(column []*box) bool { return column == nil })
}

// place adds a column on the right, with each box as level with those that it uses as there is room for.
func (d *figure) place(column []*box) {
	level := func(b *box) (y int) {
		for _, used := range b.uses {
			y += used.middle()
		}
		return y / max(1, len(b.uses))
	}
	slices.SortStableFunc(column, func(a, b *box) int { return cmp.Compare(level(a), level(b)) })
	width := slices.MaxFunc(column, func(a, b *box) int { return cmp.Compare(a.Width, b.Width) }).Width
	top := 1 // An outline is drawn on both sides of its edge.
	for _, b := range column {
		b.X, b.Y, b.Width = d.Width+1, max(top, level(b)-b.Height/2), width
		top, d.Height = b.Y+b.Height+rowGap, max(d.Height, b.Y+b.Height+1)
	}
	d.Width += width + 2 + columnGap
}

func (b *box) middle() int { return b.Y + b.Height/2 }

// arrow runs through a lane to its far end, where the arrows that leave the lane begin.
func arrow(from, to *box) string {
	start := from.X + from.Width
	path := fmt.Sprintf("M%d %dC%d %[2]d %[3]d %d %d %[4]d", start, from.middle(), (start+to.X)/2, to.middle(), to.X-6)
	if to.Name == "" {
		return path + fmt.Sprintf("H%d", to.X+to.Width)
	}
	return path + "h6m-5 -3.5l5 3.5l-5 3.5"
}
