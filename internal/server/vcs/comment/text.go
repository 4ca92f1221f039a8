package comment

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"loam/internal/ui/term"
)

// Whatever a user has chosen stands in a code span or a fenced block, where a forge sees no markup, mention or link.
// It never begins a line either, since GitLab finds its quick actions, and the ends of blocks, without a Markdown parser.

// maxSpan is the most characters in a code span.
const maxSpan = 300

// Phrase is Loam's own words around those of users.
type Phrase struct {
	// Format has a %s for each of Args. It is taken for Markdown.
	Format string   `json:"format"`
	Args   []string `json:"args"`
}

// Say makes a phrase. Only args may hold what a user has chosen.
func Say(format string, args ...string) Phrase { return Phrase{format, args} }

// String is the phrase as plain text.
func (p Phrase) String() string { return p.with(term.CleanLine) }

func (p Phrase) markdown() string { return p.with(code) }

func (p Phrase) with(quote func(string) string) string {
	args := make([]any, len(p.Args))
	for i, arg := range p.Args {
		args[i] = quote(arg)
	}
	return fmt.Sprintf(p.Format, args...)
}

// lineBreaks are those that term.Clean may leave, and that some reader of Markdown ends a line at.
var lineBreaks = strings.NewReplacer("\r", "␍", "\u0085", " ", "\u2028", " ", "\u2029", " ")

func code(text string) string {
	text = lineBreaks.Replace(term.CleanLine(text))
	if utf8.RuneCountInString(text) > maxSpan {
		text = string([]rune(text)[:maxSpan]) + "…"
	}
	quote := backticks(text, 1)
	if len(quote) > 1 || text == "" {
		text = " " + text + " "
	}
	return quote + text + quote
}

// cell is a line of Markdown for a table, in which a bar would end a code span.
func cell(markdown string) string { return strings.ReplaceAll(markdown, "|", "¦") }

// backticks is a run of at least so many, and longer than any in text.
func backticks(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// link takes an address that the server has made.
func link(text, address string) string {
	if address == "" {
		return text
	}
	return "[" + text + "](" + address + ")"
}

// diffLines begins each line with the symbol of its change, by which forges colour it, or else with a space.
func diffLines(diff string) (lines []string) {
	for line := range strings.Lines(lineBreaks.Replace(term.Clean(diff))) {
		line = strings.TrimSuffix(line, "\n")
		text := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(text)]
		if strings.HasPrefix(text, "+ ") || strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "~ ") {
			lines = append(lines, text[:1]+indent+" "+text[1:]+"\n")
		} else {
			lines = append(lines, " "+line+"\n")
		}
	}
	return lines
}
