// Package planoptions declares each option of a plan once. The same declaration gives the command
// line its flag, loam-server its API attribute and stored form, and the server's worker its argument.
//
// To add an option, add a field to Options and a row to table, and pass it to the engine in Parse.
package planoptions

import (
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"

	"loam/internal/base/addr"
)

// Options is what a user asks of a plan, as text. The JSON names are the attributes of a run
// in the server's API, and are stored in its database.
type Options struct {
	Destroy     bool     `json:"is-destroy"`
	RefreshOnly bool     `json:"refresh-only"`
	SkipRefresh bool     `json:"skip-refresh,omitzero"`
	Targets     []string `json:"target-addrs,omitempty"`
	Replace     []string `json:"replace-addrs,omitempty"`
	Invoke      []string `json:"invoke-action-addrs,omitempty"`

	// Only loam-server knows these attributes.
	Excludes       []string `json:"exclude-addrs,omitempty"`
	RefreshChanged bool     `json:"refresh-changed,omitzero"`
	AllowDeferral  bool     `json:"allow-deferral,omitzero"`
	// Parallelism is zero for the default.
	Parallelism          int  `json:"parallelism,omitzero"`
	Timings              bool `json:"timings,omitzero"`
	SuppressForgetErrors bool `json:"suppress-forget-errors,omitzero"`

	// These name files where the command runs, so they never reach a server.
	TargetFiles  []string `json:"-"`
	ExcludeFiles []string `json:"-"`
	// TraceFile is empty for DefaultTraceFile.
	TraceFile string `json:"-"`
}

// DefaultTraceFile is where -timings writes its trace, and NoTraceFile the name that makes it write none.
const (
	DefaultTraceFile = "loam-trace.json"
	NoTraceFile      = "-"
)

// option is one flag.
type option struct {
	name, usage string
	// isSwitch is set if the flag may be given without a value.
	isSwitch bool
	// atApply is set if the flag also affects the apply of a saved plan.
	atApply bool
	set     func(value string) error
	// values is what to give the flag, once for each, to repeat these options in another process.
	values []string
}

// table has a row for each flag. Those that decide what kind of run it is always have a value,
// so that TF_CLI_ARGS in a workspace cannot turn a run into another kind.
func (o *Options) table() []option {
	const fromFile = " from a `file`, one a line. Lines that begin with # are comments."
	return []option{
		{
			name: "destroy", usage: "Plan to destroy every managed object.",
			isSwitch: true, set: setBool(&o.Destroy), values: []string{strconv.FormatBool(o.Destroy)},
		},
		{
			name: "refresh-only", usage: "Plan only to record what has changed outside Loam.",
			isSwitch: true, set: setBool(&o.RefreshOnly), values: []string{strconv.FormatBool(o.RefreshOnly)},
		},
		{
			name: "refresh", usage: "Trust the state instead of reading each object. This is faster, and misses drift. " +
				"With -refresh=changed, read only the objects that would change and those that they refer to.",
			isSwitch: true, set: o.setRefresh, values: []string{o.refresh()},
		},
		{
			name: "target", usage: "Plan only this module, resource or instance `address`, and what it depends on. A * matches any text. May be repeated.",
			set: appendTo(&o.Targets), values: o.Targets,
		},
		{name: "target-file", usage: "Read addresses for -target" + fromFile, set: appendTo(&o.TargetFiles)},
		{
			name: "exclude", usage: "Leave out this module, resource or instance `address`, and what depends on it. A * matches any text. May be repeated.",
			set: appendTo(&o.Excludes), values: o.Excludes,
		},
		{name: "exclude-file", usage: "Read addresses for -exclude" + fromFile, set: appendTo(&o.ExcludeFiles)},
		{
			name: "replace", usage: "Replace the instance at this `address` even if it needs no change. May be repeated.",
			set: appendTo(&o.Replace), values: o.Replace,
		},
		{
			name: "invoke", usage: "Plan nothing but to run the action at this `address`.",
			set: appendTo(&o.Invoke), values: o.Invoke,
		},
		{
			name: "allow-deferral", usage: "Leave for a later round the resources whose count, for_each or provider is not known until apply.",
			isSwitch: true, set: setBool(&o.AllowDeferral), values: valueIf(o.AllowDeferral, "true"),
		},
		{
			name: "parallelism", usage: "Run at most `n` provider operations at once. The default is 10, and more for reads while the cloud keeps up.",
			atApply: true, set: o.setParallelism, values: valueIf(o.Parallelism > 0, strconv.Itoa(o.Parallelism)),
		},
		{
			name: "suppress-forget-errors", usage: "Let a destroy succeed although it forgets objects that have destroy = false.",
			isSwitch: true, atApply: true, set: setBool(&o.SuppressForgetErrors), values: valueIf(o.SuppressForgetErrors, "true"),
		},
		{
			name: "timings", usage: "Show where the time went, and write a trace for Perfetto to " + DefaultTraceFile +
				". -timings=FILE names another file, and -timings=- writes none.",
			isSwitch: true, atApply: true, set: o.setTimings, values: valueIf(o.Timings, NoTraceFile),
		},
	}
}

// Names lists the flags.
func Names() (names []string) {
	for _, option := range new(Options).table() {
		names = append(names, option.name)
	}
	return names
}

// Declare adds the named flags to a flag set, which then parses into o.
func (o *Options) Declare(flags *flag.FlagSet, names ...string) {
	for _, option := range o.table() {
		switch {
		case !slices.Contains(names, option.name):
		case option.isSwitch:
			flags.BoolFunc(option.name, option.usage, option.set)
			flags.Lookup(option.name).DefValue = strings.Join(option.values, "") // Help shows how to turn off one that is on.
		default:
			flags.Func(option.name, option.usage, option.set)
		}
	}
}

// PlanArgs is the arguments with which "loam plan" has these options.
func (o Options) PlanArgs() []string { return o.args(false) }

// ApplyArgs is the part of PlanArgs that also affects "loam apply" of the saved plan.
func (o Options) ApplyArgs() []string { return o.args(true) }

func (o Options) args(atApply bool) (args []string) {
	for _, option := range o.table() {
		if atApply && !option.atApply {
			continue
		}
		for _, value := range option.values {
			args = append(args, "-"+option.name+"="+value)
		}
	}
	return args
}

// LoamOnly names the flags whose values no server but loam-server understands.
func (o Options) LoamOnly() (names []string) {
	standard := Options{Destroy: o.Destroy, RefreshOnly: o.RefreshOnly, SkipRefresh: o.SkipRefresh, Replace: o.Replace, Invoke: o.Invoke}
	standard.Targets = slices.DeleteFunc(slices.Clone(o.Targets), addr.IsPattern)
	understood := standard.table()
	for i, option := range o.table() {
		if !slices.Equal(option.values, understood[i].values) {
			names = append(names, option.name)
		}
	}
	return names
}

func valueIf(isSet bool, value string) []string {
	if !isSet {
		return nil
	}
	return []string{value}
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func setBool(field *bool) func(string) error {
	return func(value string) error {
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("it must be true or false")
		}
		*field = on
		return nil
	}
}

func (o *Options) refresh() string {
	if o.RefreshChanged {
		return "changed"
	}
	return strconv.FormatBool(!o.SkipRefresh)
}

func (o *Options) setRefresh(value string) error {
	on, err := strconv.ParseBool(value)
	if err != nil && value != "changed" {
		return errors.New("it must be true, false or changed")
	}
	o.RefreshChanged = value == "changed"
	o.SkipRefresh = !on && !o.RefreshChanged
	return nil
}

func (o *Options) setParallelism(value string) error {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return errors.New("it must be a whole number, at least 1")
	}
	o.Parallelism = n
	return nil
}

func (o *Options) setTimings(value string) error {
	if value == "" {
		return errors.New("it must be true, false or the name of a file")
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		o.Timings, o.TraceFile = true, value
	} else {
		o.Timings, o.TraceFile = on, ""
	}
	return nil
}
