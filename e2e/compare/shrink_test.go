package compare

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

// shrink leaves out one thing after another, for as long as a difference of the first kind remains.
func (l *lab) shrink(r record, found []difference, tries int) (record, []difference) {
	kind := found[0].kind()
	tried := map[string]bool{}
	for shrunk := true; shrunk; {
		shrunk = false
		for name, smaller := range r.smaller() {
			if tried[name] || len(tried) == tries {
				continue
			}
			tried[name] = true
			candidate := l.record(smaller)
			if now, _ := l.replay(candidate); slices.ContainsFunc(now, func(d difference) bool { return d.kind() == kind }) {
				r, found, shrunk = candidate, now, true
				break
			}
		}
	}
	return r, found
}

// smaller yields the histories that lack one thing, under a name for that thing, the greatest cuts first.
func (h history) smaller() iter.Seq2[string, history] {
	return func(yield func(string, history) bool) {
		for i, s := range slices.Backward(h.Steps) {
			without, calm, plain := h, h, h
			without.Steps = slices.Delete(slices.Clone(h.Steps), i, i+1)
			calm.Steps, plain.Steps = slices.Clone(h.Steps), slices.Clone(h.Steps)
			calm.Steps[i].Drift, plain.Steps[i].Flags = nil, nil
			if name := fmt.Sprint(i, " of ", len(h.Steps)); len(h.Steps) > 1 && !yield("step "+name, without) ||
				s.Drift != nil && !yield("drift "+name, calm) || s.Flags != nil && !yield("flags "+name, plain) {
				return
			}
		}
		for _, place := range h.places() {
			if smaller := h.without(place); !smaller.mentions(place) && !yield(strings.Join(place, "/"), smaller) {
				return
			}
		}
	}
}

// places lists the items of all steps, each as its folder and the names that lead to it. Users come before what they use.
func (h history) places() (all [][]string) {
	var visit func([]string, []item)
	visit = func(parent []string, items []item) {
		for _, i := range slices.Backward(items) {
			if !slices.Contains([]string{"terraform", "source", "name", "prefix", "default", "from", "to", "error_message"}, i.Name) {
				all = append(all, append(slices.Clone(parent), i.Name))
				visit(all[len(all)-1], i.Body)
			}
		}
	}
	for _, s := range slices.Backward(h.Steps) {
		for _, dir := range slices.Sorted(maps.Keys(s.Modules)) {
			visit([]string{dir}, s.Modules[dir])
		}
	}
	slices.SortStableFunc(all, func(a, b []string) int { return cmp.Compare(len(a), len(b)) })
	return all
}

func (h history) without(place []string) history {
	h.Steps = slices.Clone(h.Steps)
	for i, s := range h.Steps {
		h.Steps[i].Modules = maps.Clone(s.Modules)
		h.Steps[i].Modules[place[0]] = cut(s.Modules[place[0]], place[1:])
		if label, ok := strings.CutPrefix(place[len(place)-1], `module "`); ok && !strings.Contains(source(h.Steps[i].Modules[place[0]]), `"./`+label[:1]) {
			maps.DeleteFunc(h.Steps[i].Modules, func(dir string, _ []item) bool { return strings.HasPrefix(dir, path.Join(place[0], label[:1])) })
		}
	}
	return h
}

func cut(items []item, names []string) (kept []item) {
	for _, i := range items {
		if i.Name == names[0] && len(names) == 1 {
			continue
		} else if i.Name == names[0] {
			i.Body = cut(i.Body, names[1:])
		}
		kept = append(kept, i)
	}
	return kept
}

// mentions reports whether something still refers to the block at a place, which makes a try pointless.
func (h history) mentions(place []string) bool {
	address := strings.NewReplacer(`resource "`, "", `variable "`, "var.", `" "`, ".", ` "`, ".", `"`, "").Replace(place[1])
	return len(place) == 2 && strings.Contains(address, ".") &&
		slices.ContainsFunc(h.Steps, func(s step) bool { return strings.Contains(source(s.Modules[place[0]]), address) })
}

// script writes a history in the format of e2e/testdata/script, with OpenTofu's exit codes, and the differences as comments.
func (r record) script(found []difference) string {
	var commands, files []string
	for i, s := range r.Steps {
		for _, name := range slices.Sorted(maps.Keys(s.files())) {
			if content := s.files()[name]; path.Ext(name) == ".tf" && (i == 0 || content != r.Steps[i-1].files()[name]) {
				files = append(files, fmt.Sprintf("-- %s.%d --\n%s", name, i, hclwrite.Format([]byte(content))))
				commands = append(commands, fmt.Sprintf("cp %s.%d %s", name, i, name))
			}
		}
		_, drift := r.before(i).disturbed(s)
		commands = append(append(commands, drift...), "loam init")
		exits, flags := r.Outcomes[i].Exits, strings.Join(s.Flags, " ")
		if s.Direct {
			commands = append(commands, fmt.Sprintf("exits %d loam apply -auto-approve %s", exits[0], flags))
		} else if commands = append(commands, fmt.Sprintf("exits %d loam plan -detailed-exitcode -out=plan %s", exits[0], flags)); len(exits) > 1 {
			commands = append(commands, "loam show -json plan", fmt.Sprintf("exits %d loam apply plan", exits[2]))
		}
		for _, d := range found {
			if d.step == i {
				commands = append(commands, "# "+d.String())
			}
		}
		commands = append(commands, "")
	}
	return strings.Join(commands, "\n") + "\n" + strings.Join(files, "")
}
