package diff

import (
	"fmt"
	"strconv"
	"strings"

	"loam/internal/model/plan"
	"loam/internal/ui/term"
)

// twinsListed is how many entries each list of twins has, unless the full form is asked for.
const twinsListed = 10

// twinList is one thing that a plan says of its twins.
type twinList struct {
	title, advice string
	// commands follow the advice.
	entries, commands []string
}

// twinLists has address and command write each of those.
func twinLists(twins plan.Twins, full bool, address, command func(string) string) (lists []twinList) {
	movable := twinList{
		title:  "This plan destroys objects only to create them again, unchanged, at other addresses:",
		advice: "To keep them, write moved blocks with " + command("loam plan -generate-moves-out=moves.tf") + ", and plan again.",
	}
	shifted := twinList{
		title:  "These objects would be made again at other addresses, but no moved block can keep them:",
		advice: "A moved block needs an old address that is no longer declared and a new one that is free. Apply the other moves first, or key the block with for_each.",
	}
	if len(twins.StateMoves) > twinsListed && !full {
		shifted.advice = command("loam plan -generate-moves-out=moves.tf") + " writes the " + command("loam state mv") + " commands that keep them."
	} else if len(twins.StateMoves) > 0 {
		shifted.advice = "To keep them, run these commands in this order, and plan again:"
		for _, move := range twins.StateMoves {
			shifted.commands = append(shifted.commands, address(move.Command()))
		}
	}
	ambiguous := twinList{
		title:  "These moves are ambiguous, since the objects that are destroyed and created are all equal:",
		advice: "Loam does not choose among them. Write their moved blocks yourself.",
	}
	guessed := twinList{
		title:  "These objects could be moved instead of destroyed. Several are equal, so the pairs are ambiguous, and were chosen by their addresses:",
		advice: command("loam plan -generate-moves-out=moves.tf") + " writes their moved blocks. Check them before you keep them.",
	}
	for _, pair := range twins.Pairs {
		list := &movable
		if !pair.Movable {
			list = &shifted
		} else if pair.ByAddress {
			list = &guessed
		}
		list.entries = append(list.entries, address(pair.From)+" to "+address(pair.To))
	}
	several := func(addresses []string) string {
		var written []string
		for _, at := range addresses {
			written = append(written, address(at))
		}
		return strings.Join(shortened(written, full), ", ")
	}
	for _, equal := range twins.Ambiguous {
		ambiguous.entries = append(ambiguous.entries, several(equal.Destroyed)+" to "+several(equal.Created))
	}
	for _, list := range []twinList{movable, guessed, shifted, ambiguous} {
		if list.entries = shortened(list.entries, full); len(list.entries) > 0 {
			lists = append(lists, list)
		}
	}
	return lists
}

func shortened(entries []string, full bool) []string {
	if full || len(entries) <= twinsListed {
		return entries
	}
	return append(entries[:twinsListed:twinsListed], fmt.Sprintf("and %d more", len(entries)-twinsListed))
}

// twins says which objects a plan need not destroy. No line begins with # or a symbol of the diff.
func (g *page) twins(p *plan.Plan) {
	for _, list := range twinLists(p.Twins, g.opts.Full, term.CleanLine, strconv.Quote) {
		g.paragraph(g.color.Paint(term.Bold, list.title))
		for _, entry := range list.entries {
			g.write("  ", entry, "\n")
		}
		g.write(term.Wrap(list.advice, g.opts.Width), "\n")
		for _, command := range list.commands {
			g.write("  ", command, "\n")
		}
	}
}

// writeTwins leaves a list that is too long for a comment to the plan in full.
func writeTwins(b *strings.Builder, twins plan.Twins) {
	room := maxTwinsBytes
	for _, list := range twinLists(twins, false, codeSpan, codeSpan) {
		text := fmt.Sprintf("\n%s\n\n- %s\n\n%s\n", list.title, strings.Join(list.entries, "\n- "), list.advice)
		if len(list.commands) > 0 {
			text += "\n1. " + strings.Join(list.commands, "\n1. ") + "\n"
		}
		if len(text) <= room {
			b.WriteString(text)
			room -= len(text)
		}
	}
}

// Twins draws what the plan says of the objects that it destroys and creates again.
func (s *Pieces) Twins() string { return s.capture(func() { s.page.twins(s.Plan) }) }
