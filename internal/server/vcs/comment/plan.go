package comment

import (
	"slices"
	"strings"

	"loam/internal/base/addr"
	"loam/internal/model/plan"
	"loam/internal/ops/explain"
	"loam/internal/ui/diff"
	"loam/internal/ui/explanation"
	"loam/internal/ui/jsonout"
)

// What a Plan keeps of a large one.
const (
	maxChanges   = 1000
	maxDiffBytes = 60_000
)

// Plan is what a comment shows of one. The server stores it.
type Plan struct {
	Counts diff.Counts `json:"counts"`
	// Losses is what is destroyed or replaced, and Others the other changes and those of outputs. Their Omitted are only counted.
	Losses        []Change `json:"losses"`
	OmittedLosses int      `json:"omitted_losses"`
	Others        []Change `json:"others"`
	OmittedOthers int      `json:"omitted_others"`
	// ChangesOutputs is set if other workspaces may see a difference.
	ChangesOutputs bool `json:"changes_outputs"`
	// Deferred counts the blocks that cannot be planned until other workspaces have been applied.
	Deferred int    `json:"deferred"`
	Diff     string `json:"diff"`
	// DiffIsCut is set if Diff lacks its end.
	DiffIsCut bool `json:"diff_is_cut"`
}

// Change is one line of a list.
type Change struct {
	Verb    string `json:"verb"`
	Address string `json:"address"`
	Cause   string `json:"cause,omitzero"`
}

// ReadPlan takes the forms of a plan that hold no secret of its own workspace. All text passes through hide too.
// It gives nil if the plan cannot be read.
func ReadPlan(redacted, why []byte, hide func(string) string) *Plan {
	p, diags := jsonout.ReadRedactedPlan(redacted)
	if diags.HasErrors() {
		return nil
	}
	// Such a read says only that another workspace's outputs are not known yet.
	p.Changes = slices.DeleteFunc(p.Changes, func(c *plan.Change) bool { return !diff.IsShown(c) || c.Addr.IsRemoteState() })
	shown := &Plan{Counts: diff.Count(p), Deferred: len(p.Deferred)}
	causes := explanation.ReadWhy(why)
	describe := func(verb, address string) Change {
		return Change{verb, hide(address), hide(cause(causes, verb, address))}
	}
	var losses, others []*plan.Change
	for _, c := range p.Changes {
		if c.Action == plan.Delete || c.Action.IsReplace() {
			losses, shown.Losses = append(losses, c), append(shown.Losses, describe(diff.Verb(c), c.Addr.String()))
		} else {
			others, shown.Others = append(others, c), append(shown.Others, describe(diff.Verb(c), c.Addr.String()))
		}
	}
	for _, invocation := range p.Invocations {
		shown.Others = append(shown.Others, describe("invoke", invocation.Action.String()))
	}
	for _, o := range p.Outputs {
		if o.Action != plan.NoOp {
			shown.ChangesOutputs, shown.Others = true, append(shown.Others, describe(string(o.Action), "output."+o.Name))
		}
	}
	shown.Losses, shown.OmittedLosses = firstChanges(shown.Losses)
	shown.Others, shown.OmittedOthers = firstChanges(shown.Others)
	shown.draw(p, slices.Concat(losses, others), hide)
	return shown
}

// cause ends at the line that was edited, or at the output of another workspace. A block that is simply new needs none.
func cause(causes explanation.StoredWhy, verb, address string) string {
	chain := causes.Chain(address)
	if len(chain) == 0 {
		return ""
	}
	if i := slices.IndexFunc(chain, readsOtherState); i > 0 {
		return chain[0].Phrase(address) + " ← " + chain[i].Address
	}
	switch root := chain[len(chain)-1]; {
	case root.Cause != explain.Edit || root.Location == "":
		return causes.Hint(address)
	case len(chain) == 1 && verb == string(plan.Create):
		return ""
	default:
		return causes.Hint(address) + " (" + root.Location + ")"
	}
}

func readsOtherState(step *explanation.JSONStep) bool {
	at, err := addr.ParseInstance(step.Object)
	return err == nil && at.IsRemoteState()
}

// HasChanges reports whether there is anything to show.
func (p *Plan) HasChanges() bool { return len(p.Losses)+len(p.Others)+p.Deferred > 0 }

func firstChanges(all []Change) (kept []Change, omitted int) {
	kept = all[:min(len(all), maxChanges)]
	return kept, len(all) - len(kept)
}

func (p *Plan) draw(whole *plan.Plan, changes []*plan.Change, hide func(string) string) {
	pieces := diff.OfRedacted(whole, diff.Options{})
	var b strings.Builder
	for _, c := range changes {
		if b.Len() <= maxDiffBytes {
			b.WriteString(pieces.Change(c) + "\n\n")
		}
	}
	if p.ChangesOutputs {
		b.WriteString("Changes to outputs:\n" + pieces.Outputs())
	}
	p.Diff = strings.TrimRight(hide(b.String()), "\n")
	if p.DiffIsCut = len(p.Diff) > maxDiffBytes; p.DiffIsCut {
		p.Diff = p.Diff[:strings.LastIndexByte(p.Diff[:maxDiffBytes], '\n')+1]
	}
}
