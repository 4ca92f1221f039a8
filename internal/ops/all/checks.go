package all

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/analysis"
	"loam/internal/engine/crossroot"
	"loam/internal/engine/planeval"
	"loam/internal/engine/twins"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/project/roots"
)

// checkNoDependentRemains refuses a destroy while a root that is left out has objects, and depends on one that is destroyed.
func (r *Run) checkNoDependentRemains(ctx context.Context, destroyed []*roots.Root) (diags hcl.Diagnostics) {
	stored := newStoredStates(r)
	leftOut := slices.DeleteFunc(slices.Clone(r.Estate.Roots), func(root *roots.Root) bool { return slices.Contains(r.Roots, root) })
	for _, root := range leftOut {
		if len(root.Unresolved) > 0 {
			r.addStoredNeeds(ctx, root, stored)
		}
	}
	for _, root := range roots.WithDependents(destroyed, r.Estate.Roots) {
		if !slices.Contains(leftOut, root) {
			continue
		}
		s, unread := stored.of(ctx, root)
		if !unread.HasErrors() && !hasObjects(s) {
			continue
		}
		used := slices.DeleteFunc(roots.WithUpstream([]*roots.Root{root}), func(other *roots.Root) bool { return !slices.Contains(destroyed, other) })
		why := "It still has objects."
		if unread.HasErrors() {
			why = "Its state cannot be read, so it may still have objects: " + unread[0].Detail
		}
		diags = append(diags, diag.Errorf(diag.Nowhere, "A root that is left out depends on this",
			"The root %s depends on %s. %s Name it too, or destroy it first.", root.Name, names(used), why)...)
	}
	return diags
}

// addStoredNeeds gives a root the needs that its state shows, if that can be read.
func (r *Run) addStoredNeeds(ctx context.Context, root *roots.Root, stored *storedStates) {
	if s, diags := stored.of(ctx, root); !diags.HasErrors() {
		for at, keeper := range r.rootsReadBy(root, s) {
			root.AddNeed(roots.Need{Root: keeper, Source: at.Config(), Range: root.Unresolved[0]})
		}
	}
}

func hasObjects(s *state.State) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.Objects)), func(at addr.Object) bool { return at.Mode == addr.Managed })
}

// gatherSelectionWarnings takes from the members their warnings about -target, -exclude and -replace, and returns those that all
// of them have. So an address is said to match nothing only if it does so in every root.
func (g *group) gatherSelectionWarnings() (diags hcl.Diagnostics) {
	counts, planned := map[string]int{}, 0
	for _, m := range g.members {
		if m.Subject.Plan != nil {
			planned++
		}
		m.Diags = slices.DeleteFunc(m.Diags, func(d *hcl.Diagnostic) bool {
			if !analysis.IsSelectionWarning(d) {
				return false
			}
			if counts[d.Summary]++; counts[d.Summary] == 1 {
				diags = append(diags, d)
			}
			return true
		})
	}
	return slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return counts[d.Summary] < planned })
}

// warnOfLeftOut names the roots that are not planned, although they follow one whose outputs change.
func (g *group) warnOfLeftOut() hcl.Diagnostics {
	affected := slices.DeleteFunc(slices.Clone(g.Estate.Roots), func(root *roots.Root) bool {
		return slices.Contains(g.Roots, root) || !slices.ContainsFunc(root.Follows(), func(upstream *roots.Root) bool {
			return g.byRoot[upstream] != nil && changesOutputs(g.byRoot[upstream].node.Plan)
		})
	})
	if len(affected) == 0 {
		return nil
	}
	return diag.Warningf(diag.Nowhere, "The plan does not show the whole effect",
		"These roots are left out, but follow one whose outputs change: %s. Name them too, to see what that does to them.", names(affected))
}

// warnOfTwins points out each object that one root destroys and another creates again.
func (g *group) warnOfTwins() hcl.Diagnostics {
	var changes []*plan.Change
	owners, schemas := map[*plan.Change]*roots.Root{}, schema.Set{}
	for _, m := range g.planned() {
		maps.Copy(schemas, m.node.Plan.Schemas)
		for _, change := range m.node.Plan.Changes {
			if change.Action == plan.Create || change.Action == plan.Delete {
				changes, owners[change] = append(changes, change), m.Root
			}
		}
	}
	var moves strings.Builder
	found := twins.Find(changes, changes, schemas)
	found.Pairs = g.withReferringTwins(found.Pairs, changes, owners)
	for _, pair := range found.Pairs {
		if from, to := owners[pair.Destroyed], owners[pair.Created]; from != to {
			fmt.Fprintf(&moves, "    %s\n", moveCommand(from.Name, pair.Destroyed.Addr.Instance.String(), to.Name, pair.Created.Addr.Instance.String()))
		}
	}
	var diags hcl.Diagnostics
	if moves.Len() > 0 {
		diags = diag.Warningf(diag.Nowhere, "One root destroys what another creates",
			"Each of these objects would be destroyed, and its twin created in another root. Nothing orders the two. To keep them instead, run:\n%s", moves.String())
	}
	for _, group := range found.Ambiguous {
		describe := func(changes []*plan.Change) (list []string) {
			for _, change := range changes {
				list = append(list, change.Addr.String()+" in "+owners[change].Name)
			}
			return list
		}
		if slices.ContainsFunc(group.Created, func(c *plan.Change) bool { return owners[c] != owners[group.Destroyed[0]] }) {
			diags = append(diags, diag.Warningf(diag.Nowhere, "One root destroys what another creates",
				"The plan destroys %s, and creates the equal %s. Loam cannot tell which stands for which. To keep them, use \"loam all move\".",
				strings.Join(describe(group.Destroyed), ", "), strings.Join(describe(group.Created), ", "))...)
		}
	}
	return diags
}

// withReferringTwins adds to some twins those that refer to them, which only their root's configuration shows to be equal.
func (g *group) withReferringTwins(pairs []twins.Pair, changes []*plan.Change, owners map[*plan.Change]*roots.Root) []twins.Pair {
	paired, gains := map[*plan.Change]bool{}, map[*roots.Root]bool{}
	for _, pair := range pairs {
		paired[pair.Destroyed], paired[pair.Created] = true, true
		if to := owners[pair.Created]; to != owners[pair.Destroyed] {
			gains[to] = true
		}
	}
	for _, m := range g.planned() {
		if !gains[m.Root] {
			continue
		}
		options := eval.Options{Env: m.Subject.Env, Workspace: m.Subject.Workspace, Cwd: m.Subject.Cwd}
		for _, pair := range twins.Follow(planeval.NewIndex(m.node.Plan, m.node.Program(), options), changes).Pairs {
			if !paired[pair.Destroyed] && !paired[pair.Created] && owners[pair.Created] != nil {
				pairs, paired[pair.Destroyed] = append(pairs, pair), true
			}
		}
	}
	return pairs
}

// checkImportsSurvive refuses a plan in which one root imports an object that another destroys.
func checkImportsSurvive(nodes []*crossroot.Root) (diags hcl.Diagnostics) {
	for _, d := range crossroot.DestroyedImports(nodes) {
		diags = append(diags, diag.Errorf(diag.Nowhere, "One root destroys what another imports",
			"The root %s would destroy %s, which the root %s imports as %s. To keep it, use a removed block with destroy = false, or run:\n    %s",
			d.Destroyer.Name, d.Destroy.Addr, d.Importer.Name, d.Import.Addr,
			moveCommand(d.Destroyer.Name, d.Destroy.Addr.Instance.String(), d.Importer.Name, d.Import.Addr.Instance.String()))...)
	}
	return diags
}
