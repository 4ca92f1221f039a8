package suite

import (
	"context"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/lang/config"
	"loam/internal/ops/suite/result"
)

// dialectOrder is what is known of the engine that a file was written for. It changes
// only in a file with two dialects, whose runs are never parallel, and so needs no lock.
type dialectOrder struct {
	// dialects is in the order in which to try them.
	dialects []config.Dialect
	// settled is set once something has shown that the first does better than the second.
	settled bool
	// guessed is the first run whose real apply differed between the dialects, with nothing to choose by.
	guessed *config.TestRun
}

// dialectsOf puts Terraform's dialect first in a folder whose providers Terraform installed.
func (r *Runner) dialectsOf(file *config.TestFile) []config.Dialect {
	for source := range r.Engine.Providers {
		if source.Host == addr.TerraformHost && len(file.Dialects) > 1 {
			return []config.Dialect{config.Terraform, config.OpenTofu}
		}
	}
	return file.Dialects
}

func (o *dialectOrder) settleOn(dialect config.Dialect) {
	o.dialects, o.settled = []config.Dialect{dialect, otherDialect(dialect)}, true
}

func otherDialect(than config.Dialect) config.Dialect {
	if than == config.Terraform {
		return config.OpenTofu
	}
	return config.Terraform
}

// follow puts the dialect of an attempt first, if it had to be preferred to the first.
func (o *dialectOrder) follow(t *attempt) {
	if t.dialect != o.dialects[0] {
		o.settleOn(t.dialect)
	}
}

// runInBestDialect allows for a run that fails only because an earlier one passed in the other dialect, and left
// it other outputs or another state. A file is repeated for that, or rehearsed if it would change something real.
func (f *fileRun) runInBestDialect(ctx context.Context) *result.File {
	if !f.dialectsMayDiffer() {
		return f.run(ctx)
	}
	if slices.ContainsFunc(f.blocks, (*blockRun).appliesForReal) {
		f.settleByRehearsal(ctx)
		return f.run(ctx)
	}
	again := newFileRun(f.runner, f.file)
	again.dialects = f.dialects[1:]
	outcome := f.run(ctx)
	if outcome.Status() == result.Pass || outcome.Runs[0].Status != result.Pass {
		return outcome
	}
	if second := again.run(ctx); result.Count(second)[result.Pass] > result.Count(outcome)[result.Pass] {
		return second
	}
	return outcome
}

// dialectsMayDiffer reports whether the dialects could give a module of the file different values.
func (f *fileRun) dialectsMayDiffer() bool {
	return len(f.dialects) > 1 && (namesVariable(fileReferences(f.file)) || slices.ContainsFunc(f.blocks, (*blockRun).dependsOnDialect))
}

func (b *blockRun) dependsOnDialect() bool {
	for name := range b.block.Tree.Variables {
		if b.readsDifferently(func(v *variables) (config.Input, hcl.Diagnostics) { return v.outsideFile(name) }) {
			return true
		}
	}
	mocksResource := slices.ContainsFunc(b.overrides, func(o *config.Override) bool { return !o.Target.IsModule() && o.Target.Resource.Mode == addr.Managed })
	return len(b.mocked) > 0 || mocksResource || namesVariable(slices.Concat(attributeReferences(b.block.Variables), overrideReferences(b.block.Overrides)))
}

// readsDifferently reports whether a lookup of a variable gives another value in each dialect.
func (b *blockRun) readsDifferently(find func(*variables) (config.Input, hcl.Diagnostics)) bool {
	// The attempts report any errors.
	first, _ := find(b.variablesIn(config.OpenTofu))
	second, _ := find(b.variablesIn(config.Terraform))
	return !isSameInput(first, second)
}

func isSameInput(a, b config.Input) bool {
	if a.Value == cty.NilVal || b.Value == cty.NilVal {
		return a.Value == cty.NilVal && b.Value == cty.NilVal
	}
	return a.Value.RawEquals(b.Value)
}

func namesVariable(references []hcl.Traversal) bool {
	return slices.ContainsFunc(references, func(t hcl.Traversal) bool { return t.RootName() == "var" })
}

// tryEachDialect is for a block that changes nothing real. It returns the first attempt that passes, or else the best.
func (b *blockRun) tryEachDialect(ctx context.Context) (best *attempt) {
	for _, dialect := range b.dialects {
		t := b.planIn(ctx, dialect)
		if t.finish(ctx); best == nil || t.status < best.status {
			best = t
		}
		if t.status == result.Pass || ctx.Err() != nil {
			break
		}
	}
	b.follow(best)
	return best
}
