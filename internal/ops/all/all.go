// Package all holds the operations on several root modules: "loam all".
//
// Those that treat each root alone are in each.go. A plan (plan.go) gives each root the planned outputs of those
// before it (outputs.go), and an apply (apply.go) runs the steps of all roots in one order. Package crossroot has the rules for both.
package all

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/graph"
	"loam/internal/engine"
	"loam/internal/ops"
	"loam/internal/project"
	"loam/internal/project/roots"
)

// Run is one command on some roots of an estate.
type Run struct {
	Estate *roots.Estate
	// Roots holds the chosen roots, each after those that it follows.
	Roots []*roots.Root
	// Parallel is how many roots are at work at once. At zero, that depends on the size of their providers.
	Parallel int
	Host     Host

	// optional holds the roots that are chosen only because they follow a changed one.
	optional map[*roots.Root]bool
}

// Host is the caller of a run. Its methods must be safe for concurrent use.
type Host interface {
	// Open returns a new project for a root, and where its progress is shown. The host closes the project.
	Open(r *roots.Root) (*project.Project, ops.Progress)
	// Working announces work on some roots, such as "Planning". For each it is then told when that begins and ends.
	Working(verb string, roots int) (begin func(*roots.Root) (end func()))
	// ShowPlans shows the plans of the roots, before any question about them.
	ShowPlans(results []*Result, diags hcl.Diagnostics)
	// Applying announces that the plans are now carried out.
	Applying(results []*Result) (end func())
	// Attend shows a root's progress as it comes, and lets it ask questions, until leave is called.
	Attend(r *roots.Root) (leave func())
	// Approve asks whether to go on, and returns an error unless the answer is yes.
	Approve(ctx context.Context, question string) hcl.Diagnostics
	Log(message string)
}

// Choose picks the roots with some names, or all below the current folder. With a Git revision, it keeps
// only those that have changed since, and those that follow them.
func (r *Run) Choose(ctx context.Context, names []string, changedSince string) hcl.Diagnostics {
	chosen, diags := r.Estate.Choose(names)
	if diags.HasErrors() {
		return diags
	}
	if diags := r.Estate.CheckVariables(chosen); diags.HasErrors() {
		return diags
	}
	r.optional = map[*roots.Root]bool{}
	if changedSince != "" {
		var changed []*roots.Root
		changed, diags = r.Estate.Changed(ctx, chosen, changedSince)
		if diags.HasErrors() {
			return diags
		}
		chosen = roots.WithDependents(changed, chosen)
		for _, root := range chosen {
			r.optional[root] = true
		}
		for _, root := range changed {
			delete(r.optional, root)
		}
	}
	sorted, cycles := roots.Sort(chosen)
	r.Roots = sorted
	return append(diags, cycles...)
}

// IsOptional reports whether a root is chosen only because it follows a changed one.
func (r *Run) IsOptional(root *roots.Root) bool { return r.optional[root] }

// The default bounds on the roots that are at work at once.
const (
	maxRootsAtOnce    = 16
	megabytesPerCore  = 400
	maxTotalMegabytes = 4000
)

// room bounds the roots at work, given the megabytes that the providers of each take.
func (r *Run) room(megabytes []int) graph.Groups {
	if r.Parallel > 0 {
		return graph.Groups{Costs: slices.Repeat([]int{1}, len(megabytes)), Budget: r.Parallel, Workers: 1}
	}
	room := graph.Groups{Budget: min(megabytesPerCore*max(2, runtime.GOMAXPROCS(0)), maxTotalMegabytes, engine.ProviderMegabytes()), Workers: 1}
	for _, size := range megabytes {
		room.Costs = append(room.Costs, max(size, room.Budget/maxRootsAtOnce))
	}
	return room
}

// runEach visits each node of a graph of roots within the room.
func (r *Run) runEach(g *graph.Graph, megabytes []int, visit func(root int)) {
	room := r.room(megabytes)
	room.Of = func(node int) int { return node }
	g.RunGroups(room, visit)
}

// loadEach does, for every item, work that starts no provider but may wait for a backend.
func loadEach[T any](items []T, load func(T)) {
	graph.Each(maxRootsAtOnce, items, func(item T) bool {
		load(item)
		return true
	})
}

// megabytesOf loads a project's configuration and finds its providers. Whatever needs those reports their errors.
func megabytesOf(ctx context.Context, proj *project.Project) int {
	tree, diags := proj.Tree(ctx)
	if diags.HasErrors() {
		return 0
	}
	_, _ = proj.Providers.Factories(ctx, project.Requirements(tree, nil))
	return proj.Providers.Megabytes(tree)
}

// checkStatesDiffer refuses two roots that keep one state, since each would destroy the other's objects.
func checkStatesDiffer(estate *roots.Estate, chosen []*roots.Root) (diags hcl.Diagnostics) {
	for _, root := range chosen {
		if keepers := estate.Keepers(root.State); len(keepers) > 1 {
			diags = append(diags, diag.Errorf(diag.Nowhere, "Roots share a state",
				"The roots %s all keep their state in %s, so each would destroy the objects of the others. Give each a state of its own.",
				names(keepers), root.State)...)
		}
	}
	return diag.Distinct(diags)
}

func names(list []*roots.Root) string {
	all := make([]string, len(list))
	for i, root := range list {
		all[i] = root.Name
	}
	return strings.Join(all, ", ")
}
