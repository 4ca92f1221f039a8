package suite

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
)

// checkTargets reports the overrides whose targets no module declares: that of the run for its own, and that of
// any run for the file's. It is an error if the block would really apply something that one may be meant for.
func (b *blockRun) checkTargets() (diags hcl.Diagnostics) {
	for _, o := range b.overrides {
		runs := b.file.Runs
		if slices.Contains(b.block.Overrides, o) {
			runs = []*config.TestRun{b.block}
		}
		if slices.ContainsFunc(runs, func(run *config.TestRun) bool { return declares(run.Tree, o.Target) }) {
			continue
		}
		if i := slices.IndexFunc(b.realBlocks, func(r addr.ConfigResource) bool { return mayBeMeantBy(o.Target, r) }); i >= 0 && b.appliesForReal() {
			diags = append(diags, absentTargetError(o, b.realBlocks[i].String())...)
		} else {
			diags = append(diags, diag.Warningf(o.Range, absentTargetSummary(o), "No module that this block applies to declares it, so the block has no effect.")...)
		}
	}
	return diags
}

// mayBeMeantBy reports whether a target that does not exist could be a misspelling or a former name of a block, or of its module.
func mayBeMeantBy(target addr.Target, block addr.ConfigResource) bool {
	if target.IsModule() {
		return block.Module != addr.Root
	}
	meant, has := target.Resource, block.Resource
	return meant.Name == has.Name || meant.Mode == has.Mode && meant.Type == has.Type || diag.Nearest(meant.String(), slices.Values([]string{has.String()})) != ""
}

// checkTargetKeys refuses a plan that really changes an instance, if an override names another
// instance of the same block or module that does not exist. The key is then likely to be wrong.
func (t *attempt) checkTargetKeys(ctx context.Context) (diags hcl.Diagnostics) {
	if !t.appliesForReal() || len(t.block.Targets) > 0 {
		return nil
	}
	var rehearsal *fileRun
	for _, o := range t.overrides {
		if t.hasMatched(o) || o.Target.Resource.Mode == addr.Data || !declares(t.block.Tree, o.Target) {
			continue
		}
		i := slices.IndexFunc(t.plan.Changes, func(c *plan.Change) bool { return o.Target.Touches(c.Addr.Config()) && t.writesForReal(c) })
		if i < 0 {
			continue
		}
		if rehearsal == nil { // A later run may have the instance.
			rehearsal = t.rehearse(ctx, t.dialect)
		}
		if !rehearsal.hasMatched(o) {
			diags = append(diags, absentTargetError(o, t.plan.Changes[i].Addr.String())...)
		}
	}
	return diags
}

func (t *attempt) writesForReal(c *plan.Change) bool {
	_, mocked := t.sourceOfValues(c.Provider.ProviderConfig, targetOf(c.Addr.Instance))
	return !mocked && c.Addr.Mode == addr.Managed && (c.Action == plan.Create || c.Action.IsReplace()) && slices.Contains(t.realBlocks, c.Addr.Config())
}

// noteMatches records the overrides that cover an instance of a resource or a module.
func (b *blockRun) noteMatches(instance addr.Target) {
	for _, o := range b.overrides {
		if (config.Overrides{o}).For(instance) != nil {
			b.matched.Store(o, true)
		}
	}
}

func (f *fileRun) hasMatched(o *config.Override) bool {
	_, matched := f.matched.Load(o)
	return matched
}

func absentTargetSummary(o *config.Override) string {
	return "Override target not found: " + o.Target.String()
}

func absentTargetError(o *config.Override, leftReal string) hcl.Diagnostics {
	return diag.Errorf(o.Range, absentTargetSummary(o),
		"This block mocks nothing, and %s would be real, so the run was not applied. Correct the target, or remove the block.", leftReal)
}
