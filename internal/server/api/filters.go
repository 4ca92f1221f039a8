package api

import (
	"maps"
	"slices"
	"strings"

	"loam/internal/server/fault"
	"loam/internal/server/store"
)

// filtered refuses the filters, searches and orders of a list that begin with none of known, since ignoring one would list too much.
func filtered(list func(*call) error, known ...string) func(*call) error {
	return func(c *call) error {
		for _, name := range slices.Sorted(maps.Keys(c.r.URL.Query())) {
			begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
			if c.query(name) != "" && slices.ContainsFunc([]string{"filter[", "search[", "sort"}, begins) && !slices.ContainsFunc(known, begins) {
				return fault.Invalid.Errorf("this server does not support the parameter %q here", name)
			}
		}
		return list(c)
	}
}

// nameFilter reads a search, and the list of exact names in a parameter.
func (c *call) nameFilter(parameter string) store.NameFilter {
	return store.NameFilter{Search: c.query("q"), Names: c.commaList(parameter)}
}
