package view

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/ui/diff"
)

const (
	severityError   = "error"
	severityWarning = "warning"
)

// Diagnostic is an error or a warning with all that is shown of it, in its JSON form.
type Diagnostic struct {
	Severity string   `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	Address  string   `json:"address,omitempty"`
	Range    *span    `json:"range,omitempty"`
	Snippet  *snippet `json:"snippet,omitempty"`
	// Diff draws the two sides of a comparison that failed.
	Diff string `json:"diff,omitempty"`
}

type span struct {
	Filename string   `json:"filename"`
	Start    position `json:"start"`
	End      position `json:"end"`
}

type position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	Byte   int `json:"byte"`
}

type snippet struct {
	// Context names the enclosing block.
	Context        *string           `json:"context"`
	Code           string            `json:"code"`
	StartLine      int               `json:"start_line"`
	HighlightStart int               `json:"highlight_start_offset"`
	HighlightEnd   int               `json:"highlight_end_offset"`
	Values         []expressionValue `json:"values"`
	Call           *functionCall     `json:"function_call,omitempty"`
}

// Describe returns diagnostics in their JSON form, in the order in which they are shown.
func Describe(diags hcl.Diagnostics, opts Options) []*Diagnostic {
	described := make([]*Diagnostic, 0, len(diags))
	if len(diags) > 0 {
		files := opts.files()
		for _, d := range diag.Sorted(diags) {
			described = append(described, describe(d, files, opts))
		}
	}
	return described
}

// ValidateJSON writes the report of validate -json.
func ValidateJSON(w io.Writer, diags hcl.Diagnostics, opts Options) error {
	report := struct {
		FormatVersion string        `json:"format_version"`
		Valid         bool          `json:"valid"`
		Errors        int           `json:"error_count"`
		Warnings      int           `json:"warning_count"`
		Diagnostics   []*Diagnostic `json:"diagnostics"`
	}{FormatVersion: "1.0", Valid: !diags.HasErrors(), Diagnostics: Describe(diags, opts)}
	for _, d := range report.Diagnostics {
		if d.Severity == severityError {
			report.Errors++
		} else {
			report.Warnings++
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func describe(d *hcl.Diagnostic, files sourceFiles, opts Options) *Diagnostic {
	if relayed, ok := d.Extra.(relayedExtra); ok {
		return relayed.Diagnostic
	}
	redact := opts.redact
	if diag.AboutOf(d).FailedCondition { // Its message has no secret, unless its author released one with nonsensitive.
		redact = opts.copied().Redact
	}
	out := &Diagnostic{Severity: severityError, Summary: redact(d.Summary), Detail: redact(d.Detail), Address: diag.AboutOf(d).Address}
	if d.Severity == hcl.DiagWarning {
		out.Severity = severityWarning
	}
	if sides, ok := d.Extra.(diag.Comparison); ok {
		out.Diff = diff.Sides(sides.Left, sides.Right, opts.Copied, opts.Diff())
	}
	at := diag.RangeOf(d)
	if at == diag.Nowhere {
		return out
	}
	if at.End.Byte <= at.Start.Byte { // An empty range could not be pointed at.
		at.End = hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: at.Start.Byte + 1}
	}
	out.Range = &span{at.Filename, position(at.Start), position(at.End)}
	if file := files.byName[at.Filename]; file != nil && file.Bytes != nil && at.Start.Byte <= len(file.Bytes) {
		around := at
		if d.Context != nil && d.Context.Filename == at.Filename {
			around = hcl.RangeOver(at, *d.Context)
		}
		out.Snippet = excerpt(file, at, around)
		if context := files.context(file, at.Start.Byte); context != "" {
			out.Snippet.Context = &context
		}
		if _, narrow := d.Extra.(diag.Narrow); narrow {
			out.Snippet.narrow()
		}
		out.Snippet.Values, out.Snippet.Call = expressionValues(d, opts.copied()), callOf(d)
	}
	return out
}

// excerpt cuts out the whole lines that around touches, and highlights at.
func excerpt(file *hcl.File, at, around hcl.Range) *snippet {
	source := file.Bytes
	start := bytes.LastIndexByte(source[:around.Start.Byte], '\n') + 1
	end := max(start, min(around.End.Byte-1, len(source)))
	if n := bytes.IndexByte(source[end:], '\n'); n >= 0 {
		end += n
	} else {
		end = len(source)
	}
	s := &snippet{Code: strings.TrimSuffix(string(source[start:end]), "\r"), StartLine: around.Start.Line}
	s.HighlightStart = min(at.Start.Byte-start, len(s.Code))
	s.HighlightEnd = min(at.End.Byte-start, len(s.Code))
	return s
}

// narrow leaves only the highlighted code.
func (s *snippet) narrow() {
	const gap = "... "
	highlighted := s.Code[s.HighlightStart:s.HighlightEnd]
	s.Code, s.HighlightStart, s.HighlightEnd = gap+highlighted+" ...", len(gap), len(gap)+len(highlighted)
}
