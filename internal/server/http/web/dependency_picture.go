package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"loam/internal/ui/term"
)

// mostUnmerged is how many workspaces a picture has before those with the same links share a box.
const mostUnmerged = 20

// drawDependencies gives nil for no workspaces. With too many boxes it keeps those nearest to the focus, or else to the best connected.
func drawDependencies(all dependents, focus string) *figure {
	if len(all) == 0 {
		return nil
	}
	groupOf := all.merge(focus)
	boxes := map[string]*box{} // by the name of a group's first workspace
	d := &figure{Omitted: len(all)}
	for _, name := range all.nearestFirst(focus) {
		if group := groupOf[name]; boxes[group[0]] == nil && len(boxes) < maxBoxes {
			boxes[group[0]] = workspaceBox(all[group[0]], group, focus)
			d.Boxes, d.Omitted = append(d.Boxes, boxes[group[0]]), d.Omitted-len(group)
		}
	}
	for name, b := range boxes {
		for _, source := range all[name].sourceNames() {
			if used := boxes[groupOf[source][0]]; used != nil && !slices.Contains(b.uses, used) {
				b.uses = append(b.uses, used)
			}
		}
	}
	d.layOut()
	return d
}

// merge gives each workspace the sorted names of those that share its box.
func (all dependents) merge(focus string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		key := name
		if len(all) > mostUnmerged && name != focus {
			key = fmt.Sprint(all[name].sourceNames(), all[name].Dependents)
		}
		groups[key] = append(groups[key], name)
	}
	groupOf := map[string][]string{}
	for _, group := range groups {
		for _, name := range group {
			groupOf[name] = group
		}
	}
	return groupOf
}

// nearestFirst lists every workspace, so that each start of the list is made of connected parts.
func (all dependents) nearestFirst(focus string) (order []string) {
	links := func(name string) int { return len(all[name].Sources) + len(all[name].Dependents) }
	bestConnected := func(a, b string) int { return cmp.Or(cmp.Compare(links(b), links(a)), strings.Compare(a, b)) }
	listed := map[string]bool{}
	for _, start := range append([]string{focus}, slices.SortedFunc(maps.Keys(all), bestConnected)...) {
		for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
			if name := queue[0]; all[name] != nil && !listed[name] {
				listed[name], order = true, append(order, name)
				queue = append(append(queue, all[name].sourceNames()...), slices.SortedFunc(slices.Values(all[name].Dependents), bestConnected)...)
			}
		}
	}
	return order
}

func workspaceBox(first *dependent, group []string, focus string) *box {
	b := &box{Address: clip(strings.Join(group, ", "), 400), Verb: "idle", Link: "?" + url.Values{"around": {first.Name}}.Encode()}
	caption := term.Count(len(first.Dependents), "dependent")
	if len(group) > 1 {
		b.Verb, caption = "busy", fmt.Sprintf("and %d more like it", len(group)-1)
	} else if first.Name == focus {
		b.Verb = "good"
	}
	b.label(first.Name, caption)
	return b
}
