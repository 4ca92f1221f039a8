package suite

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"loam/internal/base/diag"
	"loam/internal/lang/ast"
	"loam/internal/lang/config"
	"loam/internal/lang/funcs"
	"loam/internal/ops/suite/result"
)

// fileRun is one test file as it is run.
type fileRun struct {
	runner *Runner
	file   *config.TestFile
	blocks []*blockRun
	dialectOrder
	// isRehearsal is set if all that is real is mocked.
	isRehearsal bool
	// matched holds the overrides that have covered an instance so far.
	matched   sync.Map
	functions map[string]function.Function
	evaluated evaluatedVariables
	states    liveStates
}

func newFileRun(r *Runner, file *config.TestFile) *fileRun {
	f := &fileRun{runner: r, file: file, dialectOrder: dialectOrder{dialects: r.dialectsOf(file)}, functions: funcs.Table(funcs.Options{Env: r.Engine.Env, PlanTime: time.Now().UTC()})}
	for i, block := range file.Runs {
		f.blocks = append(f.blocks, newBlockRun(f, block, i))
	}
	fromFile := runsNamed(fileReferences(file))
	for _, b := range f.blocks {
		named := runsNamed(blockReferences(b.block))
		for _, other := range f.blocks {
			together := b.block.Parallel && other.block.Parallel
			follows := !together || b.block.StateKey == other.block.StateKey || fromFile[other.block.Name]
			if other.index < b.index && follows || other != b && together && named[other.block.Name] {
				b.needs = append(b.needs, other)
			}
		}
	}
	return f
}

// run carries out the blocks, each once those that it needs have ended.
// It is skipped if one of those had an error or was skipped, or once ctx is cancelled.
func (f *fileRun) run(ctx context.Context) *result.File {
	pending, running := slices.Clone(f.blocks), 0
	ended, outputs := make(chan *blockRun), map[string]cty.Value{}
	for len(pending) > 0 || running > 0 {
		next := slices.IndexFunc(pending, (*blockRun).isReady)
		if running == 0 {
			next = max(next, 0) // If runs need each other, the first reports the output that it lacks.
		}
		if next < 0 || running == f.runner.Engine.Slots() {
			b := <-ended
			b.ended, outputs[b.block.Name] = true, b.outputs
			running--
			continue
		}
		b := pending[next]
		pending = slices.Delete(pending, next, next+1)
		if ctx.Err() != nil || slices.ContainsFunc(b.needs, (*blockRun).haltsOthers) {
			b.ended = true
			continue
		}
		b.finished = maps.Clone(outputs)
		running++
		go func() {
			b.run(ctx)
			ended <- b
		}()
	}
	return f.outcome()
}

func (b *blockRun) isReady() bool {
	return !slices.ContainsFunc(b.needs, func(needed *blockRun) bool { return !needed.ended })
}

// haltsOthers never holds in a rehearsal, where an error may only be due to a made-up value.
func (b *blockRun) haltsOthers() bool {
	return b.ended && !b.isRehearsal && (b.result.Status == result.Error || b.result.Status == result.Skip)
}

// outcome shows a warning only in the first run that has it.
func (f *fileRun) outcome() *result.File {
	type warning struct {
		summary, detail string
		place           hcl.Range
	}
	outcome, shown := &result.File{Path: f.file.Path}, map[warning]bool{}
	for _, b := range f.blocks {
		b.result.Diags = slices.DeleteFunc(b.result.Diags, func(d *hcl.Diagnostic) bool {
			key := warning{d.Summary, d.Detail, diag.RangeOf(d)}
			repeated := shown[key]
			shown[key] = d.Severity == hcl.DiagWarning
			return repeated && d.Severity == hcl.DiagWarning
		})
		outcome.Runs = append(outcome.Runs, new(b.result))
	}
	return outcome
}

func runsNamed(references []hcl.Traversal) map[string]bool {
	names := map[string]bool{}
	for _, traversal := range references {
		if name, ok := nameAfter("run", traversal); ok {
			names[name] = true
		}
	}
	return names
}

func blockReferences(block *config.TestRun) []hcl.Traversal {
	all := slices.Concat(attributeReferences(block.Variables), overrideReferences(block.Overrides))
	for _, assertion := range block.Asserts {
		all = slices.Concat(all, assertion.Test.Variables(), assertion.Message.Variables())
	}
	return all
}

// fileReferences lists the references outside the run blocks, which any run may need.
func fileReferences(file *config.TestFile) []hcl.Traversal {
	return slices.Concat(attributeReferences(file.Variables), overrideReferences(file.Overrides), providerReferences(file))
}

func providerReferences(file *config.TestFile) (all []hcl.Traversal) {
	for _, block := range file.Providers {
		if block.ForEach != nil {
			all = append(all, block.ForEach.Variables()...)
		}
		if block.Mock != nil {
			all = slices.Concat(all, overrideReferences(block.Mock.Overrides), overrideReferences(slices.Collect(maps.Values(block.Mock.Defaults))))
		} else if body, native := block.Body.(*hclsyntax.Body); native {
			ast.VisitNode(body, func(e *hclsyntax.ScopeTraversalExpr) { all = append(all, e.Traversal) })
		} else {
			attrs, _ := block.Body.JustAttributes() // In JSON, nested blocks read as attributes too.
			all = append(all, attributeReferences(attrs)...)
		}
	}
	return all
}

func attributeReferences(attrs hcl.Attributes) (all []hcl.Traversal) {
	for _, attr := range attrs {
		all = append(all, attr.Expr.Variables()...)
	}
	return all
}

func overrideReferences(overrides config.Overrides) (all []hcl.Traversal) {
	for _, o := range overrides {
		if o.Values != nil {
			all = append(all, o.Values.Variables()...)
		}
	}
	return all
}
