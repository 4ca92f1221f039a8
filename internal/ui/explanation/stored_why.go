package explanation

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"loam/internal/ui/term"
)

// maxHintDepth bounds the way to a root cause, since a damaged document may have a cycle.
const maxHintDepth = 60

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

// Hint is the first thing that leads to the change at an address, and the root cause below that.
func (w StoredWhy) Hint(address string) string {
	step := w.Step(address)
	if step == nil || len(step.Because) == 0 {
		return ""
	}
	first := w.Resolve(&step.Because[0])
	root := first
	for depth := 0; len(root.Because) > 0 && depth < maxHintDepth; depth++ {
		root = w.Resolve(&root.Because[0])
	}
	text := hintPhrase(first, step.Address)
	if root != first && root.Cause != "" {
		text += " ← " + hintPhrase(root, step.Address)
	}
	return text
}

// hintPhrase leaves out the address of the object that it is said of.
func hintPhrase(step *JSONStep, object string) string {
	return term.CleanLine(strings.TrimSpace(strings.TrimPrefix(step.Address, object+".") + " " + step.Text))
}
