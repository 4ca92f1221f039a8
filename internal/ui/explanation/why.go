// Package explanation writes what the why and drift commands find, as text and as JSON.
package explanation

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/model/attrpath"
	"loam/internal/ops/explain"
	"loam/internal/secret"
	"loam/internal/ui/literal"
	"loam/internal/ui/term"
)

const (
	formatVersion = "1.0"
	// maxValueWidth is the longest value that is shown: the plan has the rest.
	maxValueWidth = 60
	// maxBranches is how many steps are drawn below any but the first.
	maxBranches = 25
	// maxIndent keeps a chain of thousands of resources from taking the square of that in spaces.
	maxIndent = 240
)

// Options says how to write.
type Options struct {
	Color         term.Color
	ShowSensitive bool
	FullDiff      bool
	// Copied is the secrets without a mark to hide. It may be nil.
	Copied *secret.Copied
}

// Why draws a tree for each step.
func Why(steps []*explain.Step, opts Options) string {
	t := tree{Options: opts}
	t.drawn = map[*explain.Step]bool{}
	for i, s := range steps {
		if i > 0 {
			t.WriteString("\n")
		}
		t.draw(s, "", "")
	}
	return t.String()
}

type tree struct {
	strings.Builder
	Options
	drawn map[*explain.Step]bool
}

func (t *tree) draw(s *explain.Step, branch, indent string) {
	line := t.line(s)
	if branch == "" || s.Cause != "" {
		line = t.Color.Paint(term.Bold, line)
	}
	if t.WriteString(branch + line); t.drawn[s] && len(s.Because) > 0 {
		t.WriteString(", see above\n")
		return
	}
	t.drawn[s] = true
	t.WriteString("\n")
	indent = indent[:strings.LastIndexByte(indent[:min(len(indent), maxIndent)], ' ')+1]
	for i, below := range s.Because {
		switch left := len(s.Because) - i; {
		case i == maxBranches && branch != "":
			fmt.Fprintf(t, "%s└─ and %d more, which -json lists\n", indent, left)
			return
		case left == 1:
			t.draw(below, indent+"└─ ", indent+"   ")
		default:
			t.draw(below, indent+"├─ ", indent+"│  ")
		}
	}
}

func (o Options) line(s *explain.Step) string {
	line := s.Address
	if s.Text != "" {
		line = strings.TrimSpace(line + " " + s.Text)
	}
	if values := o.values(s.Before, s.After); values != "" {
		line += ": " + values
	}
	if at := place(s.Range); at != "" {
		line += "  (" + at + ")"
	}
	return term.CleanLine(line)
}

// values is "OLD -> NEW", as far as those are known and short.
func (o Options) values(before, after cty.Value) string {
	was, is := o.brief(before), o.brief(after)
	switch {
	case is == "" || was == "..." && is == was:
		return ""
	case was == "":
		return "now " + is
	default:
		return was + " -> " + is
	}
}

func (o Options) brief(v cty.Value) string {
	text := o.format(v)
	if v != cty.NilVal && v.Type() != cty.String {
		text = strings.NewReplacer("[ ", "[", ", ]", "]").Replace(strings.Join(strings.Fields(text), " "))
	}
	if len(text) > maxValueWidth || strings.Contains(text, "\n") {
		return "..."
	}
	return text
}

// format writes a value in the language's syntax, with its secrets hidden. It is empty for cty.NilVal.
func (o Options) format(v cty.Value) string {
	if v == cty.NilVal {
		return ""
	}
	v = o.Copied.Mark(v)
	if o.ShowSensitive {
		v, _ = v.UnmarkDeep()
	}
	if v.IsNull() && !v.IsMarked() {
		return "null"
	}
	return literal.Format(v)
}

func place(at hcl.Range) string {
	if at.Filename == "" {
		return ""
	}
	return diag.Place(at)
}

// WhyDocument is what why -json prints.
type WhyDocument struct {
	FormatVersion string     `json:"format_version"`
	Changes       []JSONStep `json:"changes"`
}

// JSONStep is an explain.Step whose values are written out, with their secrets hidden.
type JSONStep struct {
	ID      int    `json:"id"`
	Address string `json:"address,omitempty"`
	// Object and Attribute are the parts of Address, in a step about a resource instance or a data source.
	Object    string `json:"object,omitempty"`
	Attribute string `json:"attribute,omitempty"`
	// Variable names the root variable, and File the file, that a root cause is about.
	Variable string        `json:"variable,omitempty"`
	File     string        `json:"file,omitempty"`
	Root     string        `json:"root,omitempty"`
	Text     string        `json:"text,omitempty"`
	Location string        `json:"location,omitempty"`
	Cause    explain.Cause `json:"root_cause,omitempty"`
	May      bool          `json:"may,omitempty"`
	Before   string        `json:"before,omitempty"`
	After    string        `json:"after,omitempty"`
	// Repeated stands for the causes that an earlier step with this id lists.
	Repeated bool       `json:"repeated,omitempty"`
	Because  []JSONStep `json:"because,omitempty"`
}

// WhyJSON writes the same as Why in one document.
func WhyJSON(steps []*explain.Step, opts Options) string {
	ids := map[*explain.Step]int{}
	var convert func([]*explain.Step) []JSONStep
	convert = func(steps []*explain.Step) (all []JSONStep) {
		for _, s := range steps {
			one := JSONStep{ID: ids[s], Address: s.Address, Text: s.Text, Location: place(s.Range), Cause: s.Cause, May: s.Maybe}
			one.Variable, one.File, one.Root, one.Repeated = s.Variable, s.File, s.Root, one.ID != 0
			if s.Object != (addr.Instance{}) {
				one.Object, one.Attribute = s.Object.String(), strings.TrimPrefix(attrpath.Format(s.Path), ".")
			}
			if !one.Repeated {
				one.ID = len(ids) + 1
				ids[s] = one.ID
				one.Before, one.After, one.Because = opts.format(s.Before), opts.format(s.After), convert(s.Because)
			}
			all = append(all, one)
		}
		return all
	}
	return encode(WhyDocument{formatVersion, convert(steps)})
}

func encode(document any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(document) // It holds only texts and numbers.
	return b.String()
}
