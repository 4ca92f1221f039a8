package term

import "testing"

func TestCleanLeavesNothingThatMovesTheCursor(t *testing.T) {
	for text, want := range map[string]string{
		"päron\tplum\n":   "päron\tplum\n",
		"a\r\nb\rc":       "a\nb␍c",
		"\x1b[2J\b\x7f":   "␛[2J␈␡",
		"\u009b2J\u202ex": `\u009b2J\u202ex`,
		"\x9b2J":          "\ufffd2J",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestWrapSparesIndentedLines(t *testing.T) {
	got := Wrap("one two three four\n\n  five six seven\nunbreakableword", 9)
	if want := "one two\nthree\nfour\n\n  five six seven\nunbreakableword"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKeepLetsOnlyColoursThrough(t *testing.T) {
	const foreign = "\x1b[1;31mred\x1b[8m seen\x1b[2Jm\x1b[?25l\r"
	if got, want := Color(true).Keep(foreign), "\x1b[1;31mred seen␛[2Jm␛[?25l␍\x1b[0m"; got != want {
		t.Errorf("in colour, got %q, not %q", got, want)
	}
	if got, want := Color(false).Keep(foreign), "red seen␛[2Jm␛[?25l␍"; got != want {
		t.Errorf("without colour, got %q, not %q", got, want)
	}
}
