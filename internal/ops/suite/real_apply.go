package suite

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
	"loam/internal/ops/suite/result"
)

// applyOnce is for a block that changes something real. It may plan in both dialects, but applies only one plan.
func (b *blockRun) applyOnce(ctx context.Context) *attempt {
	t := b.planIn(ctx, b.dialects[0])
	if len(b.dialects) > 1 && ctx.Err() == nil {
		t = b.betterPlan(ctx, t)
		b.follow(t)
	}
	t.finish(ctx)
	return t
}

// betterPlan returns first, unless a plan in the other dialect is likelier to pass.
func (b *blockRun) betterPlan(ctx context.Context, first *attempt) *attempt {
	if first.status == result.Error {
		if second := b.planIn(ctx, b.dialects[1]); second.status != result.Error {
			return second
		}
		return first
	}
	if !b.dialectsMayDiffer() && !first.hasSensitiveInput {
		return first
	}
	ours := first.forecast(ctx)
	if ours.refuted() == 0 && b.settled {
		return first
	}
	second := b.planIn(ctx, b.dialects[1])
	if second.status == result.Error {
		b.settled = true
		return first
	}
	theirs, sameActions := second.forecast(ctx), haveSameActions(first.plan, second.plan)
	switch {
	case theirs.refuted() < ours.refuted():
		return second
	case theirs.refuted() > ours.refuted():
		b.settled = true
	case b.settled:
	case !sameActions && theirs[holds] > ours[holds]: // The second keeps an object, say, which the first replaces.
		return second
	case b.guessed == nil && (!sameActions || b.variablesDiffer(first, second)):
		b.guessed = b.block
	}
	return first
}

// forecast tests on the plan what will be tested after the apply. A failed check block counts as a false assertion.
func (t *attempt) forecast(ctx context.Context) tally {
	values, _ := t.engine.Inspect(context.WithoutCancel(ctx), t.plan.Prior, t.plan, t.inputs)
	if values == nil { // The apply reports why.
		return tally{}
	}
	defer values.Close()
	counted, _ := t.assert(values, t.variables, t.declaredOutputs(t.plan.Prior, t.plan.Outputs))
	unexpected, missing := t.expectFailures(t.planDiags)
	counted[isFalse] += len(errorsOf(unexpected))
	counted[holds] += len(t.block.Expected) - len(missing)
	return counted
}

// variablesDiffer reports whether the dialects give the module or its providers different values.
func (b *blockRun) variablesDiffer(first, second *attempt) bool {
	return !maps.EqualFunc(first.inputs, second.inputs, isSameInput) || slices.ContainsFunc(providerReferences(b.file), func(reference hcl.Traversal) bool {
		name, ok := nameAfter("var", reference)
		return ok && b.readsDifferently(func(v *variables) (config.Input, hcl.Diagnostics) { return v.inProvider(name) })
	})
}

func haveSameActions(a, b *plan.Plan) bool {
	managed := func(p *plan.Plan) []*plan.Change {
		return slices.DeleteFunc(slices.Clone(p.Changes), func(c *plan.Change) bool { return c.Addr.Mode != addr.Managed })
	}
	return slices.EqualFunc(managed(a), managed(b), func(x, y *plan.Change) bool { return x.Addr == y.Addr && x.Action == y.Action })
}

// warnOfGuess is for a run that has failed.
func (b *blockRun) warnOfGuess() hcl.Diagnostics {
	if b.guessed == nil {
		return nil
	}
	return diag.Warningf(b.guessed.Range, "The file may be meant for the other engine",
		"Terraform and OpenTofu would make different real objects in the run %q, and nothing before its apply showed which is meant. "+
			"To choose Terraform's way, add an empty test {} block to the file. To choose OpenTofu's, name the file *.tofutest.hcl.", b.guessed.Name)
}
