package diff

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/base/addr"
	"loam/internal/model/plan"
	"loam/internal/ui/term"
)

// canvas collects drawn text.
type canvas struct {
	bytes.Buffer
	color         term.Color
	showSensitive bool
	// bare leaves out the column of symbols, where nothing changes.
	bare bool
	// full draws long values as short ones are drawn.
	full bool
	// unpacked is set within a text that was compressed.
	unpacked bool
}

// blank returns an empty canvas that draws as c does.
func (c *canvas) blank() *canvas {
	blank := *c
	blank.Buffer = bytes.Buffer{}
	return &blank
}

// drawOptions is how one node is drawn.
type drawOptions struct {
	depth int
	// all shows the parts that do not change.
	all bool
	// quietNull leaves out "-> null", where the surroundings imply it.
	quietNull bool
	// forces is whether to say "# forces replacement". It is set from the node, and not passed down.
	forces bool
}

// inside gives the options for a part.
func (p drawOptions) inside(child *node, quietNull bool) drawOptions {
	return drawOptions{depth: p.depth + 1, all: p.all, quietNull: quietNull, forces: child.forces}
}

func (c *canvas) write(texts ...string) {
	for _, text := range texts {
		c.WriteString(text)
	}
}

func (c *canvas) pad(n int) {
	for range n {
		c.WriteByte(' ')
	}
}

// symbol is three columns wide.
func (c *canvas) symbol(action plan.Action) string {
	plus, minus, dot := c.color.Paint(term.Green, "+"), c.color.Paint(term.Red, "-"), c.color.Paint(term.Red, ".")
	switch action {
	case plan.Create:
		return "  " + plus
	case plan.Delete:
		return "  " + minus
	case plan.Update:
		return "  " + c.color.Paint(term.Yellow, "~")
	case plan.Read:
		return " " + c.color.Paint(term.Cyan, "<=")
	case plan.Forget:
		return "  " + dot
	case plan.DeleteThenCreate:
		return minus + "/" + plus
	case plan.CreateThenDelete:
		return plus + "/" + minus
	case plan.ForgetThenCreate:
		return dot + "/" + plus
	default:
		return "   "
	}
}

// line begins a line with its indentation and its symbol.
func (c *canvas) line(depth int, action plan.Action) {
	c.WriteByte('\n')
	c.pad(4 * depth)
	if !c.bare {
		c.write(c.symbol(action), " ")
	}
}

// comment writes a line whose # stands in the column of symbols.
func (c *canvas) comment(depth int, text string) {
	c.WriteByte('\n')
	c.pad(4 * depth)
	c.write("  # ", text)
}

func (c *canvas) hidden(depth, count int, noun string) {
	if count > 0 {
		c.line(depth, plan.NoOp)
		c.write(c.color.Paint(term.Gray, "# ("+term.Count(count, "unchanged "+noun)+" hidden)"))
	}
}

func (c *canvas) arrow() { c.write(" ", c.color.Paint(term.Yellow, "->"), " ") }

func (c *canvas) toNull(n *node, p drawOptions) {
	if n.action == plan.Delete && !p.quietNull {
		c.write(" ", c.color.Paint(term.Gray, "-> null"))
	}
}

func (c *canvas) forces(p drawOptions) {
	if p.forces {
		c.write(" ", c.color.Paint(term.Red, "# forces replacement"))
	}
}

// finish ends a value that is drawn on one line.
func (c *canvas) finish(n *node, p drawOptions) {
	c.toNull(n, p)
	c.forces(p)
}

// draw writes n from the middle of one line to the middle of the same or a later one.
func (c *canvas) draw(n *node, p drawOptions) {
	switch n.form {
	case leafForm:
		c.leaf(n, p)
	case unknownForm:
		if n.inner != nil {
			c.former(n.inner, drawOptions{depth: p.depth, all: p.all, quietNull: true, forces: n.inner.forces})
			c.arrow()
		}
		c.write("(known after apply)")
		c.forces(p)
	case sensitiveForm:
		c.sensitive(n, p)
	case writeOnlyForm:
		c.write("(write-only attribute)")
		c.finish(n, p)
	case retypedForm:
		c.retyped(n.parts[0].node, n.parts[1].node, p)
	case objectForm:
		c.bracketed(n, p, "{}", c.attributes)
	case mapForm:
		c.bracketed(n, p, "{}", c.entries)
	case listForm, setForm:
		c.bracketed(n, p, "[]", c.elements)
	case blockForm:
		c.bracketed(n, p, "{}", c.body)
	}
}

func (c *canvas) retyped(goes, comes *node, p drawOptions) {
	p.quietNull, p.forces = true, false
	c.draw(goes, p)
	c.arrow()
	c.draw(comes, p)
}

func (c *canvas) sensitive(n *node, p drawOptions) {
	switch {
	case c.showSensitive:
		c.draw(n.inner, p)
	case n.inner.form == blockForm:
		c.write("{")
		c.forces(p)
		for _, text := range []string{"At least one attribute in this block is (or was) sensitive,", "so its contents will not be displayed."} {
			c.line(p.depth, plan.NoOp)
			c.write("  # ", text)
		}
		c.line(p.depth, plan.NoOp)
		c.write("}")
	default:
		c.write("(sensitive value)")
		c.finish(n, p)
	}
}

// passesForcing reports whether the parts of n, not n, are said to force a replacement.
func (n *node) passesForcing() bool { return n.nested && (n.form == setForm || n.form == mapForm) }

func (c *canvas) bracketed(n *node, p drawOptions, brackets string, contents func(*node, drawOptions)) {
	own := p
	own.quietNull = p.quietNull || n.form == blockForm
	if len(n.parts) == 0 && !n.takesBlocks {
		c.write(brackets)
		c.finish(n, own)
		return
	}
	c.write(brackets[:1])
	if !n.passesForcing() {
		c.forces(p)
	}
	contents(n, p)
	c.line(p.depth, plan.NoOp)
	c.write(brackets[1:])
	c.toNull(n, own)
}

// member draws a part on a line of its own, after its name and any remarks.
func (c *canvas) member(name string, width int, n *node, p drawOptions) {
	c.remarks(n, p.depth)
	c.line(p.depth, n.action)
	if name != "" {
		c.write(name)
		c.pad(width - utf8.RuneCountInString(name))
		c.write(" = ")
	}
	c.draw(n, p)
}

// names spells the keys of parts, and measures the longest.
func names(parts []part, spell func(string) string) (spelt []string, width int) {
	spelt = make([]string, len(parts))
	for i, part := range parts {
		spelt[i] = spell(part.key)
		width = max(width, len(spelt[i]))
	}
	return spelt, width
}

// attributeName quotes a key that is no identifier. Most are settled without the costly scanner.
func attributeName(key string) string {
	if key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") == "" || hclsyntax.ValidIdentifier(key) {
		return key
	}
	return strconv.Quote(key)
}

// identifying lists the attributes that are shown in full even when they do not change.
var identifying = []string{"id", "name", "tags"}

func (c *canvas) attributes(n *node, p drawOptions) {
	quietNull := n.form == objectForm && !n.nested || n.form == blockForm && p.quietNull
	spelt, width := names(n.parts, attributeName)
	unchanged := 0
	for i, part := range n.parts {
		inner := p.inside(part.node, quietNull)
		inner.all = inner.all || part.identifies || slices.Contains(identifying, part.key)
		if part.action == plan.NoOp && !inner.all {
			unchanged++
			continue
		}
		c.member(spelt[i], width, part.node, inner)
	}
	c.hidden(p.depth+1, unchanged, "attribute")
}

func (c *canvas) entries(n *node, p drawOptions) {
	spelt, width := names(n.parts, strconv.Quote)
	if n.nested {
		width = 0
	}
	unchanged := 0
	for i, part := range n.parts {
		if part.action == plan.NoOp && !p.all && !part.identifies {
			unchanged++
			continue
		}
		inner := p.inside(part.node, n.nested || n.action == plan.Delete)
		inner.forces = inner.forces || p.forces && n.passesForcing()
		c.member(spelt[i], width, part.node, inner)
		if part.form == objectForm {
			c.write(",")
		}
	}
	c.hidden(p.depth+1, unchanged, "element")
}

// elements shows, in a list, the unchanged neighbours of each change, since they say where it is.
func (c *canvas) elements(n *node, p drawOptions) {
	ordered := n.form == listForm && !n.nested
	changes := func(i int) bool { return i >= 0 && i < len(n.parts) && n.parts[i].action != plan.NoOp }
	unchanged := 0
	for i, part := range n.parts {
		inner := p.inside(part.node, true)
		inner.forces = inner.forces || p.forces && n.passesForcing()
		if !changes(i) {
			inner.all = p.all || ordered && !part.bulky && (changes(i-1) || changes(i+1))
			if !inner.all {
				unchanged++
				continue
			}
		}
		if ordered {
			c.hidden(p.depth+1, unchanged, "element")
			unchanged = 0
		}
		c.member("", 0, part.node, inner)
		c.write(",")
	}
	c.hidden(p.depth+1, unchanged, "element")
}

func (c *canvas) body(n *node, p drawOptions) {
	c.attributes(n, p)
	unchanged, previous := 0, ""
	for _, block := range n.blocks {
		if block.action == plan.NoOp && !p.all {
			unchanged++
			continue
		}
		if block.key != previous && len(n.parts) > 0 {
			c.WriteByte('\n')
		}
		previous = block.key
		c.remarks(block.node, p.depth+1)
		c.line(p.depth+1, block.action)
		c.write(attributeName(block.key), block.label, " ")
		c.draw(block.node, p.inside(block.node, p.quietNull))
	}
	if unchanged > 0 {
		c.WriteByte('\n')
		c.hidden(p.depth+1, unchanged, "block")
	}
}

// opening is how the block of a resource begins.
func opening(r addr.Resource) string {
	keyword := "resource"
	if r.Mode != addr.Managed {
		keyword = r.Mode.String()
	}
	return keyword + " " + strconv.Quote(r.Type) + " " + strconv.Quote(r.Name) + " "
}
