// Package comment writes the one comment that a pull request gets. It is a pure function of what has been planned.
package comment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loam/internal/ui/diff"
	"loam/internal/ui/term"
)

// Review is all that a comment says.
type Review struct {
	// Marker is a hidden first line, by which the comment is found again.
	Marker string
	// Commit is the one that has been planned, and URL the request's page on the server.
	Commit, URL string
	// Planning is set while plans are to come. Headline, unless it is empty, stands in place of the totals.
	Planning bool
	Headline string
	Notices  []Phrase
	// Workspaces are in the order in which they would be applied.
	Workspaces []Workspace
}

// Workspace is what the commit does to one.
type Workspace struct {
	Name, URL string
	// Status is how its plan stands. Apply is how the apply does, if there is one, and ApplyURL is where.
	Status, Apply Phrase
	ApplyURL      string
	Failed        bool
	// Upstream names the workspaces whose planned outputs it was planned against.
	Upstream []string
	// Plan is nil until there is one.
	Plan *Plan
	// Unreviewed is why its apply waits, if it does.
	Unreviewed []Change
	// Findings is its errors, and what policies and run tasks have said.
	Findings []Phrase
}

const (
	maxNotices = 10
	// cutNoteRoom is kept for the line that ends a list which is too long.
	cutNoteRoom = 40
	// listShare keeps one part in so many of a comment from each list, for those that follow it.
	listShare = 8
)

// Write gives Markdown of at most limit bytes, which must be some thousands.
// What is destroyed gets its room first, and the diffs get theirs last.
func Write(r Review, limit int) string {
	var b strings.Builder
	add := func(title string, items []string, omitted int) {
		room := limit - b.Len()
		b.WriteString(list(title, items, omitted, room-room/listShare))
	}
	fmt.Fprintf(&b, "<!-- %s -->\n### %s\n\nCommit %s · %s\n", r.Marker, r.headline(), code(r.Commit), link("Open in Loam", r.URL))
	for _, notice := range r.Notices[:min(len(r.Notices), maxNotices)] {
		if line := "\n> " + notice.markdown() + "\n"; b.Len()+len(line) < limit/2 {
			b.WriteString(line)
		}
	}
	add("\n**Not in the reviewed plan, so the apply waits for approval**\n\n", r.unreviewed(), 0)
	losses, omitted := r.losses(true)
	if room := limit - b.Len(); size(losses) > room/2 { // Another address is worth more than a cause.
		losses, omitted = r.losses(false)
	}
	add("\n**Destroyed or replaced**\n\n", losses, omitted)
	title, rows := r.table()
	add(title, rows, 0)
	add("\n**Errors and checks**\n\n", r.findings(), 0)
	b.WriteString(r.details(limit - b.Len()))
	return b.String()
}

func (r Review) headline() string {
	var total diff.Counts
	changing, failed := 0, 0
	for _, w := range r.Workspaces {
		if w.Failed {
			failed++
		}
		if w.Plan != nil && w.Plan.HasChanges() {
			total, changing = total.Plus(w.Plan.Counts), changing+1
		}
	}
	totals := "No changes"
	if changing > 0 {
		totals = fmt.Sprintf("Plan: %s, in %s", strings.TrimSuffix(total.String(), "."), term.Count(changing, "workspace"))
	}
	switch {
	case r.Headline != "":
		return r.Headline
	case r.Planning:
		return "Planning…"
	case failed > 0 && changing == 0:
		return "Failed in " + term.Count(failed, "workspace")
	case failed > 0:
		return "Failed in " + term.Count(failed, "workspace") + ". " + totals
	}
	return totals
}

func (r Review) losses(withCauses bool) (items []string, omitted int) {
	for _, w := range r.Workspaces {
		if w.Plan == nil {
			continue
		}
		omitted += w.Plan.OmittedLosses
		for _, c := range w.Plan.Losses {
			if !withCauses {
				c.Cause = ""
			}
			items = append(items, w.lossItem(c))
		}
	}
	return items, omitted
}

func (r Review) unreviewed() (items []string) {
	for _, w := range r.Workspaces {
		for _, c := range w.Unreviewed {
			items = append(items, w.lossItem(c))
		}
	}
	return items
}

func (w Workspace) lossItem(c Change) string {
	return "- **" + c.verb() + "** " + code(c.Address) + " in " + code(w.Name) + c.because() + "\n"
}

// verb does not trust a plan, which the configuration's own code could have written.
func (c Change) verb() string {
	if strings.ContainsFunc(c.Verb, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return code(c.Verb)
	}
	return c.Verb
}

func (c Change) because() string {
	if c.Cause == "" {
		return ""
	}
	return ": " + code(c.Cause)
}

// table has a column for applies once there is one.
func (r Review) table() (title string, rows []string) {
	applies := slices.ContainsFunc(r.Workspaces, func(w Workspace) bool { return w.Apply.Format != "" })
	for _, w := range r.Workspaces {
		status := w.Status.markdown()
		for i, name := range w.Upstream {
			status += map[bool]string{true: ", against the planned outputs of ", false: ", "}[i == 0] + code(name)
		}
		row := "| " + cell(link(code(w.Name), w.URL)) + " | " + cell(status) + " |"
		if applies {
			row += " " + cell(link(w.Apply.markdown(), w.ApplyURL)) + " |"
		}
		rows = append(rows, row+"\n")
	}
	if applies {
		return "\n| Workspace | Plan | Apply |\n| --- | --- | --- |\n", rows
	}
	return "\n| Workspace | Plan |\n| --- | --- |\n", rows
}

func (r Review) findings() (items []string) {
	for _, w := range r.Workspaces {
		for _, finding := range w.Findings {
			items = append(items, "- "+code(w.Name)+": "+finding.markdown()+"\n")
		}
	}
	return items
}

// list is a title with as many items as there is room for, or nothing.
func list(title string, items []string, omitted, room int) string {
	room -= len(title) + cutNoteRoom
	if len(items) == 0 || room < 0 {
		return ""
	}
	kept := fitting(items, room)
	text := title + strings.Join(kept, "")
	if omitted += len(items) - len(kept); omitted > 0 {
		text += fmt.Sprintf("\n… and %d more.\n", omitted)
	}
	return text
}

func fitting(lines []string, room int) []string {
	for i, line := range lines {
		if room -= len(line); room < 0 {
			return lines[:i]
		}
	}
	return lines
}

func size(lines []string) (total int) {
	for _, line := range lines {
		total += len(line)
	}
	return total
}

// details shares the room among the workspaces that have changes. What a short one leaves goes to the longer ones.
func (r Review) details(room int) string {
	var order []int
	for i, w := range r.Workspaces {
		if w.Plan != nil && w.Plan.HasChanges() {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(r.Workspaces[a].Plan.Diff), len(r.Workspaces[b].Plan.Diff)) })
	folds := make([]string, len(r.Workspaces))
	for done, i := range order {
		folds[i] = r.Workspaces[i].fold(room / (len(order) - done))
		room -= len(folds[i])
	}
	return strings.Join(folds, "")
}

// fold is the changes that lose nothing, with their causes, and then the whole diff.
func (w Workspace) fold(room int) string {
	const end, cut = "\n</details>\n", "\nThe end is left out. The run's page has all of it.\n"
	start := "\n<details><summary>Changes in <code>" + inHTML(w.Name) + "</code></summary>\n"
	fence := backticks(w.Plan.Diff, 3)
	open, shut := "\n"+fence+"diff\n", fence+"\n"
	if room -= len(start + open + shut + cut + end); room <= 0 {
		return ""
	}
	var items []string
	for _, c := range w.Plan.Others {
		items = append(items, "- "+c.verb()+" "+code(c.Address)+c.because()+"\n")
	}
	text := list("\n", items, w.Plan.OmittedOthers, room/2)
	lines := diffLines(w.Plan.Diff)
	kept := fitting(lines, room-len(text))
	if len(kept) > 0 {
		text += open + strings.Join(kept, "") + shut
	}
	if len(kept) < len(lines) || w.Plan.DiffIsCut {
		text += cut
	}
	return start + text + end
}

// inHTML keeps only the characters that a workspace's name may have.
func inHTML(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_.", r) || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}
