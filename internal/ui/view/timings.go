package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"loam/internal/base/timing"
	"loam/internal/ui/term"
)

// shownSteps is how much of a critical path a person is shown.
const shownSteps = 20

func (h *human) Timings(r *timing.Report, traceFile string) {
	var b strings.Builder
	heading := func(title string) { b.WriteString("\n" + h.color.Paint(term.Bold, title) + "\n") }
	row := func(took time.Duration, text string) {
		fmt.Fprintf(&b, "%10s  %s\n", seconds(took), term.CleanLine(text))
	}

	heading("Timings: " + seconds(r.Total) + " in all")
	for _, share := range r.Shares {
		if share.Owner == timing.Engine || share.Owner == timing.Person {
			row(share.Busy, string(share.Owner))
		} else {
			row(share.Busy, fmt.Sprintf("%s (calls: %d, adding up to %s)", share.Owner, share.Calls, seconds(share.Sum)))
		}
	}
	heading("Phases:")
	for _, phase := range r.Phases {
		row(phase.Took, phase.Name)
	}
	if len(r.Paces) > 0 {
		heading("Pace of reads:")
	}
	for _, pace := range r.Paces {
		fmt.Fprintf(&b, "%10d  at once for %s (reads: %d, repeated calls: %d, limit at the end: %d)\n",
			pace.Peak, term.CleanLine(pace.Provider), pace.Reads, pace.Repeats, pace.Limit)
	}
	heading("Slowest calls:")
	for _, call := range r.Slowest {
		row(call.Took, string(call.Owner)+": "+call.Title())
	}
	if len(r.Path) > shownSteps {
		heading(fmt.Sprintf("Critical path (the %d longest of %d steps):", shownSteps, len(r.Path)))
	} else if len(r.Path) > 0 {
		heading("Critical path:")
	}
	for _, step := range longestSteps(r.Path) {
		row(step.Took, fmt.Sprintf("%s (from %s)", step.Title(), seconds(step.Start)))
	}
	if traceFile != "" {
		b.WriteString("\nThe trace is in " + term.CleanLine(traceFile) + ". Open it in Perfetto.\n")
	}
	h.print(b.String())
}

func longestSteps(path []timing.Span) []timing.Span {
	steps := slices.SortedFunc(slices.Values(path), func(a, b timing.Span) int { return cmp.Compare(b.Took, a.Took) })
	steps = steps[:min(len(steps), shownSteps)]
	slices.SortFunc(steps, func(a, b timing.Span) int { return cmp.Compare(a.Start, b.Start) })
	return steps
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3fs", d.Seconds()) }

type jsonTimings struct {
	Total     float64       `json:"total_seconds"`
	Shares    []jsonShare   `json:"shares"`
	Phases    []jsonSpan    `json:"phases"`
	Slowest   []jsonSpan    `json:"slowest_calls"`
	Path      []jsonSpan    `json:"critical_path"`
	Paces     []timing.Pace `json:"read_pace,omitempty"`
	TraceFile string        `json:"trace_file,omitempty"`
}

type jsonShare struct {
	Owner timing.Owner `json:"owner"`
	Calls int          `json:"calls"`
	Busy  float64      `json:"busy_seconds"`
	Sum   float64      `json:"sum_seconds"`
}

type jsonSpan struct {
	Owner   timing.Owner `json:"owner,omitempty"`
	Name    string       `json:"name"`
	Address string       `json:"address,omitempty"`
	Start   float64      `json:"start_seconds"`
	Took    float64      `json:"seconds"`
}

func (j *jsonView) Timings(r *timing.Report, traceFile string) {
	timings := &jsonTimings{
		Total: r.Total.Seconds(), Phases: jsonSpans(r.Phases), Slowest: jsonSpans(r.Slowest), Path: jsonSpans(r.Path), Paces: r.Paces,
		TraceFile: traceFile,
	}
	for _, share := range r.Shares {
		timings.Shares = append(timings.Shares, jsonShare{share.Owner, share.Calls, share.Busy.Seconds(), share.Sum.Seconds()})
	}
	j.send(message{Type: "timings", Text: "Timings: " + seconds(r.Total) + " in all", Timings: timings})
}

// report reads back what a server's run has sent.
func (t *jsonTimings) report() *timing.Report {
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	spans := func(sent []jsonSpan) (read []timing.Span) {
		for _, s := range sent {
			read = append(read, timing.Span{Owner: s.Owner, Name: s.Name, Subject: s.Address, Start: duration(s.Start), Took: duration(s.Took)})
		}
		return read
	}
	r := &timing.Report{Total: duration(t.Total), Phases: spans(t.Phases), Slowest: spans(t.Slowest), Path: spans(t.Path), Paces: t.Paces}
	for _, share := range t.Shares {
		r.Shares = append(r.Shares, timing.Share{Owner: share.Owner, Calls: share.Calls, Busy: duration(share.Busy), Sum: duration(share.Sum)})
	}
	return r
}

func jsonSpans(spans []timing.Span) []jsonSpan {
	converted := make([]jsonSpan, len(spans))
	for i, s := range spans {
		converted[i] = jsonSpan{s.Owner, s.Name, s.Subject, s.Start.Seconds(), s.Took.Seconds()}
	}
	return converted
}

func (t tee) Timings(r *timing.Report, file string) { t.a.Timings(r, file); t.b.Timings(r, file) }
