package e2e

import (
	"flag"
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
)

var draw = flag.Bool("draw", false, "rewrite docs/performance.svg from the first table of docs/performance.md")

func TestChartShowsTheTable(t *testing.T) {
	const path = "../docs/performance.svg"
	page, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	want := chart(firstTable(string(page)))
	if *draw {
		err = os.WriteFile(path, []byte(want), 0o644)
	}
	if got, _ := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r", "") != want {
		t.Fatalf("the chart does not show the table; run this test with -draw (%v)", err)
	}
}

// firstTable returns the cells of a Markdown table, with its heading as the first row.
func firstTable(page string) (rows [][]string) {
	for line := range strings.Lines(regexp.MustCompile(`(?m)(^\|.*\n)+`).FindString(page)) {
		if cells := strings.Split(strings.Trim(strings.ReplaceAll(line, "`", ""), "| \r\n"), "|"); !strings.Contains(cells[0], "---") {
			rows = append(rows, cells)
		}
	}
	return rows
}

// The chart has no background, and colours that show on both white and black.
const (
	chartGrey, chartBlue                       = "#767d86", "#2f81f7"
	chartLeft, chartTop                        = 90, 56
	chartColumn, chartRow, chartBar, chartLine = 190, 40, 105, 14
)

// chart draws a pair of bars for each cell of the form "1.18 / 4.6 (3.9×)", and leaves out the others.
func chart(rows [][]string) string {
	var body strings.Builder
	text := func(x, y int, style, words string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, style, html.EscapeString(strings.TrimSpace(words)))
	}
	bar := func(x, y, length int, colour, words string) {
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="11" rx="2" fill="%s"/>`+"\n", x, y, length, colour)
		text(x+length+5, y+10, ` fill="`+colour+`"`, words)
	}
	const bold = ` font-weight="bold"`
	bar(chartLeft, 6, 20, chartBlue, "Loam")
	bar(chartLeft+80, 6, 20, chartGrey, "OpenTofu")
	text(chartLeft+chartColumn, 16, "", "Wall seconds; shorter is faster. Each pair has a scale of its own.")
	columns := 0
	for r, row := range rows[1:] {
		y := chartTop + r*chartRow
		text(4, y+chartLine+2, bold, row[0])
		for c, cell := range row[1:] {
			var ours, theirs, times float64
			if _, err := fmt.Sscanf(cell, "%f / %f (%f×)", &ours, &theirs, &times); err != nil {
				continue
			}
			x, scale, written := chartLeft+c*chartColumn, chartBar/max(ours, theirs), strings.Fields(cell)
			bar(x, y, max(2, int(ours*scale+0.5)), chartBlue, written[0]+" "+written[3])
			bar(x, y+chartLine, max(2, int(theirs*scale+0.5)), chartGrey, written[2])
			columns = max(columns, c+1)
		}
	}
	for c := range columns {
		text(chartLeft+c*chartColumn, chartTop-10, bold, rows[0][c+1])
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="%s">
<title>Wall seconds of Loam and OpenTofu</title>
%s</svg>
`, chartLeft+columns*chartColumn, chartTop+(len(rows)-1)*chartRow, chartGrey, body.String())
}
