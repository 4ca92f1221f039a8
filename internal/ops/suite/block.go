package suite

import (
	"context"
	"time"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/lang/config"
	"loam/internal/ops/suite/result"
)

// blockRun is one run block of a file.
type blockRun struct {
	*fileRun
	block *config.TestRun
	index int
	mocks
	effects

	needs []*blockRun
	ended bool
	// finished holds, by name, the outputs of the runs that had ended when this one started.
	finished map[string]cty.Value

	result  result.Run
	outputs cty.Value
	// held is the number of its assertions that were true.
	held int
}

func newBlockRun(f *fileRun, block *config.TestRun, index int) *blockRun {
	b := &blockRun{fileRun: f, block: block, index: index, mocks: mocksOf(f.file, block), result: result.Run{Name: block.Name}}
	b.effects = b.findEffects(block.Tree)
	return b
}

// run carries out the block, and keeps its outcome.
func (b *blockRun) run(ctx context.Context) {
	started := time.Now()
	var t *attempt
	if b.isReal() {
		t = b.applyOnce(ctx)
	} else {
		t = b.tryEachDialect(ctx)
	}
	if t.applied != nil && !t.applied.real {
		b.states.put(t.applied)
	}
	if t.status != result.Pass {
		t.diags = append(t.diags, b.warnOfGuess()...)
	}
	b.outputs, b.held = t.outputs, t.tally[holds]
	b.result = result.Run{
		Name: b.block.Name, Status: t.status, Diags: diag.Sorted(t.diags), Verbose: t.verbose,
		Started: started, Elapsed: time.Since(started),
	}
}

// isReal reports whether the block applies, and could change anything but the state.
func (b *blockRun) isReal() bool {
	earlier := b.states.get(b.block.StateKey)
	return b.appliesForReal() || !b.block.PlanOnly && earlier != nil && earlier.real
}
