package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"loam/internal/addr"
	"loam/internal/plan"
	"loam/internal/server/store"
	"loam/internal/view/diff"
	"loam/internal/view/term"
)

const (
	// rowsShown is how many changes of a module stand before the fold that holds the rest.
	rowsShown = 40
	// rowsUnfolded is about how many rows a page opens with.
	rowsUnfolded = 120
)

// drawing is how diffs are drawn for screen.
var drawing = diff.Options{Color: true}

// verbs lists what a change can do, the gravest first. Each is a tone in the stylesheet.
var verbs = []string{"destroy", "replace", "forget", "update", "import", "move", "create", "read"}

func gravity(verb string) int { return slices.Index(verbs, verb) }

// tally is how many changes do one thing.
type tally struct {
	Verb  string
	Count int
}

// Done is the verb's participle.
func (t tally) Done() string {
	return cmp.Or(map[string]string{"forget": "forgotten", "read": "read"}[t.Verb], strings.TrimSuffix(t.Verb, "e")+"ed")
}

func tallies(counts map[string]int) (all []tally) {
	for _, verb := range verbs {
		if counts[verb] > 0 {
			all = append(all, tally{verb, counts[verb]})
		}
	}
	return all
}

// changeRow is a folded change. Its Link leads to the details.
type changeRow struct{ Verb, Address, Hint, Link string }

type module struct {
	Name       string
	Tallies    []tally
	Rows, More []changeRow
	Open       bool
}

// changeList is the changes of a plan, or between two states, by module and with the gravest first.
type changeList struct {
	Tallies []tally
	Modules []module
}

// foldChanges leaves out the changes to which describe gives no link.
func foldChanges(changes []*plan.Change, describe func(position int, c *plan.Change) (link, hint string)) changeList {
	var modules []module
	positions, total := map[addr.ModuleInstance]int{}, map[string]int{}
	for i, c := range changes {
		link, hint := describe(i, c)
		if link == "" {
			continue
		}
		if _, seen := positions[c.Addr.Module]; !seen {
			positions[c.Addr.Module] = len(modules)
			modules = append(modules, module{Name: term.CleanLine(string(c.Addr.Module))})
		}
		m, verb := &modules[positions[c.Addr.Module]], diff.Verb(c)
		address := strings.TrimPrefix(strings.TrimPrefix(c.Addr.String(), string(c.Addr.Module)), ".")
		m.Rows = append(m.Rows, changeRow{verb, term.CleanLine(address), hint, link})
		total[verb]++
	}
	for i := range modules {
		modules[i].arrange()
	}
	slices.SortStableFunc(modules, func(a, b module) int { return graverRow(a.Rows[0], b.Rows[0]) })
	for i, rows := 0, 0; i < len(modules) && rows < rowsUnfolded; i++ {
		modules[i].Open, rows = true, rows+len(modules[i].Rows)
	}
	return changeList{tallies(total), modules}
}

func graverRow(a, b changeRow) int { return cmp.Compare(gravity(a.Verb), gravity(b.Verb)) }

func (m *module) arrange() {
	slices.SortStableFunc(m.Rows, graverRow)
	counts := map[string]int{}
	for _, row := range m.Rows {
		counts[row.Verb]++
	}
	cut := min(len(m.Rows), rowsShown)
	m.Tallies, m.Rows, m.More = tallies(counts), m.Rows[:cut], m.Rows[cut:]
}

// changeDetail is the page of one change, which the script also loads into its row.
type changeDetail struct {
	Verb, Address string
	// Back is the page of all the changes.
	Back string
	Diff []span
	Why  []reason
	// Withheld is set if the diff has only names.
	Withheld bool
}

// position is that of the change which the path names.
func (v *visit) position() int {
	if position, err := strconv.Atoi(v.param("position")); err == nil {
		return position
	}
	return -1
}

func (v *visit) changeIn(p *plan.Plan) (*plan.Change, error) {
	if position := v.position(); position >= 0 && position < len(p.Changes) {
		return p.Changes[position], nil
	}
	return nil, store.ErrNotFound
}

func (v *visit) showChange(c *plan.Change, detail changeDetail) error {
	detail.Verb, detail.Address = diff.Verb(c), term.CleanLine(c.Addr.String())
	return v.show("change", detail.Address, detail)
}
