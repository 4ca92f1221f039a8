package web

import (
	"strings"
	"unicode/utf8"

	"loam/internal/model/plan"
	"loam/internal/ui/explanation"
	"loam/internal/ui/term"
)

const (
	// maxReasons bounds the tree of one change, since a chain of causes can run through a whole plan.
	maxReasons = 60
	// maxReasonValue is the longest value that a reason shows until it is unfolded.
	maxReasonValue = 80
)

// causes is what loam why says of every change of a plan.
type causes struct{ explanation.StoredWhy }

func readCauses(document []byte) causes { return causes{explanation.ReadWhy(document)} }

// reason is a step as it is drawn.
type reason struct {
	Address, Text, Location, Cause string
	Values                         valueChange
	Because                        []reason
}

// of is the tree below a change.
func (c causes) of(change *plan.Change) []reason {
	step := c.Step(change.Addr.String())
	if step == nil {
		return nil
	}
	return c.reasons(step.Because, map[int]bool{})
}

func (c causes) reasons(steps []explanation.JSONStep, drawn map[int]bool) (all []reason) {
	for i := range steps {
		if len(drawn) >= maxReasons || len(all) >= maxReasons {
			return append(all, reason{Text: "and more, which loam why lists"})
		}
		step := c.Resolve(&steps[i])
		r := reason{
			Address: term.CleanLine(step.Address), Text: term.CleanLine(step.Text), Values: transition(step.Before, step.After),
			Location: term.CleanLine(step.Location), Cause: strings.ReplaceAll(string(step.Cause), "_", " "),
		}
		if !drawn[step.ID] {
			drawn[step.ID] = true
			r.Because = c.reasons(step.Because, drawn)
		} else if len(step.Because) > 0 {
			r.Text += " (see above)"
		}
		all = append(all, r)
	}
	return all
}

// valueChange is a value before and after, as far as those are known.
type valueChange struct{ Before, After string }

func transition(before, after string) valueChange {
	return valueChange{term.CleanLine(before), term.CleanLine(after)}
}

// Brief is "OLD → NEW".
func (c valueChange) Brief() string {
	switch {
	case c.After == "":
		return ""
	case c.Before == "":
		return "now " + clip(c.After, maxReasonValue)
	}
	return clip(c.Before, maxReasonValue) + " → " + clip(c.After, maxReasonValue)
}

// Clipped reports whether Brief leaves something out.
func (c valueChange) Clipped() bool {
	return c.After != "" && max(utf8.RuneCountInString(c.Before), utf8.RuneCountInString(c.After)) > maxReasonValue
}
