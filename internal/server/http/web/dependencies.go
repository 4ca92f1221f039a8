package web

import (
	"maps"
	"slices"
	"strings"

	"loam/internal/server/base/store"
	"loam/internal/server/workspace/dependency"
)

// dependent is a workspace that has links, by name.
type dependent struct {
	Name    string
	Sources []dependency.Link
	// Dependents names the workspaces that depend on it.
	Dependents []string
}

func (d *dependent) sourceNames() (names []string) {
	for _, link := range d.Sources {
		names = append(names, link.SourceName)
	}
	return names
}

// dependents holds every workspace that has a link, by its name.
type dependents map[string]*dependent

func dependentsOf(links []dependency.Link) dependents {
	slices.SortFunc(links, func(a, b dependency.Link) int {
		return strings.Compare(a.SourceName+" "+a.WorkspaceName, b.SourceName+" "+b.WorkspaceName)
	})
	all := dependents{}
	for _, link := range links {
		for _, name := range []string{link.SourceName, link.WorkspaceName} {
			if all[name] == nil {
				all[name] = &dependent{Name: name}
			}
		}
		all[link.WorkspaceName].Sources = append(all[link.WorkspaceName].Sources, link)
		all[link.SourceName].Dependents = append(all[link.SourceName].Dependents, link.WorkspaceName)
	}
	return all
}

// around keeps the links on the paths that lead to a workspace or away from it.
func around(links []dependency.Link, name string) []dependency.Link {
	all := dependentsOf(links)
	above := all.reach(name, (*dependent).sourceNames)
	below := all.reach(name, func(d *dependent) []string { return d.Dependents })
	return slices.DeleteFunc(links, func(link dependency.Link) bool { return !above[link.WorkspaceName] && !below[link.SourceName] })
}

func (all dependents) reach(from string, next func(*dependent) []string) map[string]bool {
	reached := map[string]bool{}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; all[name] != nil && !reached[name] {
			reached[name], queue = true, append(queue, next(all[name])...)
		}
	}
	return reached
}

func showDependencies(v *visit) error {
	links, err := dependency.Links(v, v.site.DB, v.who, v.org)
	if err != nil {
		return err
	}
	focus := v.query("around")
	if focus != "" {
		links = around(links, focus)
	}
	all := dependentsOf(links)
	rows := store.PageOf(slices.SortedFunc(maps.Values(all), func(a, b *dependent) int { return strings.Compare(a.Name, b.Name) }), v.page())
	return v.show("dependencies", "Dependencies", struct {
		listing[*dependent]
		Tabs       []tab
		Org, Focus string
		Picture    *figure
	}{list(v, rows), overviewTabs(v), v.org, focus, drawDependencies(all, focus)})
}
