package explanation

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"loam/internal/ui/term"
)

// maxChain bounds the way to a root cause, since a damaged document may have a cycle.
const maxChain = 60

// StoredWhy is a WhyDocument that has been read back.
type StoredWhy struct {
	byAddress map[string]*JSONStep
	// byID holds each step where it is written out. Elsewhere it is only referred to.
	byID map[int]*JSONStep
}

// ReadWhy explains nothing if the document is missing or broken: the plan stands without it.
func ReadWhy(document []byte) StoredWhy {
	var doc WhyDocument
	_ = json.Unmarshal(document, &doc)
	w := StoredWhy{map[string]*JSONStep{}, map[int]*JSONStep{}}
	w.index(doc.Changes)
	for i, step := range doc.Changes {
		w.byAddress[step.Address] = w.Resolve(&doc.Changes[i])
	}
	return w
}

func (w StoredWhy) index(steps []JSONStep) {
	for i, step := range steps {
		if !step.Repeated {
			w.byID[step.ID] = &steps[i]
			w.index(step.Because)
		}
	}
}

// Step gives that of the change at an address, or nil.
func (w StoredWhy) Step(address string) *JSONStep { return w.byAddress[address] }

// Resolve gives the step that a repeated one stands for.
func (w StoredWhy) Resolve(step *JSONStep) *JSONStep { return cmp.Or(w.byID[step.ID], step) }

// Chain leads from the change at an address to its first cause, and on to the first cause of each.
func (w StoredWhy) Chain(address string) (chain []*JSONStep) {
	for step := w.Step(address); step != nil && len(step.Because) > 0 && len(chain) < maxChain; {
		step = w.Resolve(&step.Because[0])
		chain = append(chain, step)
	}
	return chain
}

// Hint is the first thing that leads to the change at an address, and the root cause below that.
func (w StoredWhy) Hint(address string) string {
	chain := w.Chain(address)
	if len(chain) == 0 {
		return ""
	}
	text := chain[0].Phrase(address)
	if root := chain[len(chain)-1]; root != chain[0] && root.Cause != "" {
		text += " ← " + root.Phrase(address)
	}
	return text
}

// Phrase is one line, without the address of the object that it is said of.
func (s *JSONStep) Phrase(object string) string {
	return term.CleanLine(strings.TrimSpace(strings.TrimPrefix(s.Address, object+".") + " " + s.Text))
}
