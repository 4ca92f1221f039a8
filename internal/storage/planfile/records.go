package planfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// storedPlan is a Plan without its states and schemas, which are members of their own.
type storedPlan struct {
	Mode            plan.Mode                      `json:"mode"`
	Targets         []string                       `json:"targets,omitempty"`
	Excludes        []string                       `json:"excludes,omitempty"`
	TargetPatterns  []string                       `json:"target_patterns,omitempty"`
	ExcludePatterns []string                       `json:"exclude_patterns,omitempty"`
	IgnoreChanges   []storedRule                   `json:"ignore_changes,omitempty"`
	Replace         []string                       `json:"replace,omitempty"`
	SkipRefresh     bool                           `json:"skip_refresh,omitempty"`
	RefreshChanged  bool                           `json:"refresh_changed,omitempty"`
	Unread          int                            `json:"unread,omitempty"`
	Timestamp       time.Time                      `json:"timestamp"`
	Errored         bool                           `json:"errored,omitempty"`
	Variables       map[string]*storedValue        `json:"variables,omitempty"`
	Ephemeral       []string                       `json:"ephemeral,omitempty"`
	Changes         []storedChange                 `json:"changes,omitempty"`
	Drift           []storedChange                 `json:"drift,omitempty"`
	Ignored         []storedChange                 `json:"ignored_drift,omitempty"`
	Outputs         []storedOutput                 `json:"outputs,omitempty"`
	Relevant        []storedAttribute              `json:"relevant,omitempty"`
	Checks          []state.Check                  `json:"checks,omitempty"`
	AllowDeferral   bool                           `json:"allow_deferral,omitempty"`
	Deferred        map[string]plan.DeferralReason `json:"deferred,omitempty"`
	Held            []storedObject                 `json:"held,omitempty"`
	Files           []plan.FileRead                `json:"files,omitempty"`
	Twins           plan.Twins                     `json:"twins,omitzero"`
	Invoke          []string                       `json:"invoke,omitempty"`
	Invocations     []storedInvocation             `json:"invocations,omitempty"`
	Inputs          *plan.Inputs                   `json:"inputs,omitempty"`
	Types           []json.RawMessage              `json:"types"`
}

type storedObject struct {
	Address string `json:"address"`
	Deposed string `json:"deposed,omitempty"`
}

type storedChange struct {
	Address string `json:"address"`
	Deposed string `json:"deposed,omitempty"`
	// Previous is set only for an object that moved.
	Previous string       `json:"previous,omitempty"`
	Provider string       `json:"provider"`
	Action   plan.Action  `json:"action"`
	Reason   plan.Reason  `json:"reason,omitempty"`
	Before   *storedValue `json:"before,omitempty"`
	After    *storedValue `json:"after,omitempty"`
	// Same stands in for an After that equals Before, as most do.
	Same            bool           `json:"same,omitempty"`
	BeforeSensitive [][]storedStep `json:"before_sensitive,omitempty"`
	AfterSensitive  [][]storedStep `json:"after_sensitive,omitempty"`
	SchemaOnly      [][]storedStep `json:"schema_only,omitempty"`
	ReplacePaths    [][]storedStep `json:"replace_paths,omitempty"`
	Identity        *storedValue   `json:"identity,omitempty"`
	Private         []byte         `json:"private,omitempty"`
	Import          *storedImport  `json:"import,omitempty"`
	Secrets         []string       `json:"secrets,omitempty"`
}

type storedImport struct {
	ID        string       `json:"id,omitempty"`
	Identity  *storedValue `json:"identity,omitempty"`
	Config    string       `json:"config,omitempty"`
	Sensitive bool         `json:"sensitive,omitempty"`
}

type storedOutput struct {
	Name         string       `json:"name"`
	Action       plan.Action  `json:"action"`
	Before       *storedValue `json:"before,omitempty"`
	After        *storedValue `json:"after,omitempty"`
	Sensitive    bool         `json:"sensitive,omitempty"`
	WasSensitive bool         `json:"was_sensitive,omitempty"`
}

type storedAttribute struct {
	Instance string       `json:"instance"`
	Path     []storedStep `json:"path,omitempty"`
}

// encodePlan stores each change only when it is written. The types come last, once all are known.
func encodePlan(out io.Writer, p *plan.Plan) error {
	w := newValueWriter()
	err := writeJSON(out, struct {
		*storedPlan
		Changes changeList         `json:"changes"`
		Types   *[]json.RawMessage `json:"types"`
	}{storePlan(w, p), changeList{w, p.Changes}, &w.types})
	return cmp.Or(w.err, err)
}

type changeList struct {
	writer  *valueWriter
	changes []*plan.Change
}

// MarshalJSONTo implements jsonv2.MarshalerTo.
func (l changeList) MarshalJSONTo(out *jsontext.Encoder) error {
	err := out.WriteToken(jsontext.BeginArray)
	for _, c := range l.changes {
		err = cmp.Or(err, jsonv2.MarshalEncode(out, new(l.writer.change(c))))
	}
	return cmp.Or(err, out.WriteToken(jsontext.EndArray))
}

// storePlan leaves the changes and the types to encodePlan.
func storePlan(w *valueWriter, p *plan.Plan) *storedPlan {
	stored := &storedPlan{
		Mode:            p.Mode,
		Targets:         mapSlice(p.Targets, addr.Target.String),
		Excludes:        mapSlice(p.Excludes, addr.Target.String),
		TargetPatterns:  mapSlice(p.TargetPatterns, addr.Pattern.String),
		ExcludePatterns: mapSlice(p.ExcludePatterns, addr.Pattern.String),
		IgnoreChanges:   mapSlice(p.IgnoreChanges, storeRule),
		Replace:         mapSlice(p.Replace, addr.Instance.String),
		SkipRefresh:     p.SkipRefresh,
		RefreshChanged:  p.RefreshChanged,
		Unread:          p.Unread,
		Timestamp:       p.Timestamp,
		Errored:         p.Errored,
		Variables:       map[string]*storedValue{},
		Ephemeral:       p.Ephemeral,
		Drift:           mapSlice(p.Drift, w.change),
		Ignored:         mapSlice(p.Ignored, w.change),
		Outputs: mapSlice(p.Outputs, func(o *plan.OutputChange) storedOutput {
			return storedOutput{o.Name, o.Action, w.value("", o.Before), w.value("", o.After), o.Sensitive, o.WasSensitive}
		}),
		Relevant: mapSlice(p.Relevant, func(a plan.Attribute) storedAttribute {
			return storedAttribute{a.Instance.String(), w.path(a.Path)}
		}),
		Invoke:        mapSlice(p.Invoke, addr.Target.String),
		Invocations:   mapSlice(p.Invocations, w.invocation),
		Checks:        p.Checks,
		Files:         p.Files,
		Twins:         p.Twins,
		Inputs:        p.Inputs,
		AllowDeferral: p.AllowDeferral,
		Deferred:      map[string]plan.DeferralReason{},
		Held:          mapSlice(p.Held, func(at addr.Object) storedObject { return storedObject{at.Instance.String(), at.Deposed} }),
	}
	for resource, reason := range p.Deferred {
		stored.Deferred[resource.String()] = reason
	}
	for _, name := range slices.Sorted(maps.Keys(p.Variables)) {
		stored.Variables[name] = w.value("", p.Variables[name])
	}
	return stored
}

func (w *valueWriter) change(c *plan.Change) storedChange {
	stored := storedChange{
		Address:         c.Addr.Instance.String(),
		Deposed:         c.Addr.Deposed,
		Provider:        c.Provider.String(),
		Action:          c.Action,
		Reason:          c.Reason,
		Before:          w.value("before "+c.Addr.Type, c.Before.Value),
		After:           w.value("after "+c.Addr.Type, c.After.Value),
		BeforeSensitive: w.paths(c.Before.Sensitive),
		AfterSensitive:  w.paths(c.After.Sensitive),
		SchemaOnly:      w.paths(c.SchemaOnly),
		ReplacePaths:    w.paths(c.ReplacePaths),
		Identity:        w.value("identity "+c.Addr.Type, c.Identity),
		Private:         c.Private,
	}
	stored.Secrets = c.Secrets
	if c.Moved() {
		stored.Previous = c.Previous.String()
	}
	if before, after := stored.Before, stored.After; before != nil && after != nil && before.Type == after.Type && bytes.Equal(before.Data, after.Data) {
		stored.After, stored.Same = nil, true
	}
	if c.Import != nil {
		stored.Import = &storedImport{c.Import.ID, w.value("identity "+c.Addr.Type, c.Import.Identity), c.Import.Config, c.Import.Sensitive}
	}
	return stored
}

// planReader rebuilds a Plan.
type planReader struct {
	valueReader
	// providers remembers parsed addresses: there are few, and parsing one is slow.
	providers map[string]addr.ProviderInstance
	pool      fastcty.Pool
}

func restorePlan(stored *storedPlan) (*plan.Plan, error) {
	r := &planReader{providers: map[string]addr.ProviderInstance{}}
	r.types = mapSlice(stored.Types, func(encoded json.RawMessage) (t cty.Type) {
		r.fail(t.UnmarshalJSON(encoded))
		return t
	})
	if r.err != nil {
		return nil, r.err
	}
	p := &plan.Plan{
		Options: plan.Options{
			Mode:            oneOf(r, stored.Mode, plan.Normal, plan.Destroy, plan.RefreshOnly),
			Targets:         mapSlice(stored.Targets, r.target),
			Excludes:        mapSlice(stored.Excludes, r.target),
			TargetPatterns:  mapSlice(stored.TargetPatterns, r.pattern),
			ExcludePatterns: mapSlice(stored.ExcludePatterns, r.pattern),
			Replace:         mapSlice(stored.Replace, r.instance),
			SkipRefresh:     stored.SkipRefresh,
			RefreshChanged:  stored.RefreshChanged,
			AllowDeferral:   stored.AllowDeferral,
			Invoke:          mapSlice(stored.Invoke, func(s string) addr.Target { return r.actionAddress(s).Target() }),
		},
		Timestamp:     stored.Timestamp,
		Errored:       stored.Errored,
		Unread:        stored.Unread,
		Variables:     map[string]cty.Value{},
		Ephemeral:     stored.Ephemeral,
		IgnoreChanges: mapSlice(stored.IgnoreChanges, r.ignoreChanges),
		Changes:       r.takeChanges(stored.Changes),
		Drift:         mapSlice(stored.Drift, r.change),
		Ignored:       mapSlice(stored.Ignored, r.change),
		Outputs: mapSlice(stored.Outputs, func(o storedOutput) *plan.OutputChange {
			return &plan.OutputChange{
				Name: o.Name, Action: r.action(o.Action), Before: r.value(o.Before), After: r.value(o.After),
				Sensitive: o.Sensitive, WasSensitive: o.WasSensitive,
			}
		}),
		Relevant: mapSlice(stored.Relevant, func(a storedAttribute) plan.Attribute {
			return plan.Attribute{Instance: r.instance(a.Instance), Path: r.path(a.Path)}
		}),
		Checks:      stored.Checks,
		Files:       stored.Files,
		Inputs:      stored.Inputs,
		Twins:       stored.Twins,
		Invocations: mapSlice(stored.Invocations, r.invocation),
		Held: mapSlice(stored.Held, func(o storedObject) addr.Object {
			return addr.Object{Instance: r.instance(o.Address), Deposed: o.Deposed}
		}),
	}
	for resource, reason := range stored.Deferred {
		p.Defer(r.instance(resource).Config(), oneOf(r, reason, plan.DeferralReasons...))
	}
	for name, value := range stored.Variables {
		p.Variables[name] = r.value(value)
	}
	return p, r.err
}

// takeChanges lets go of each stored change once it is read.
func (r *planReader) takeChanges(stored []storedChange) (changes []*plan.Change) {
	for i := range stored {
		changes = append(changes, r.change(stored[i]))
		stored[i] = storedChange{}
	}
	return changes
}

func (r *planReader) change(stored storedChange) *plan.Change {
	c := &plan.Change{
		Addr:         addr.Object{Instance: r.instance(stored.Address), Deposed: stored.Deposed},
		Provider:     r.provider(stored.Provider),
		Action:       r.action(stored.Action),
		Reason:       stored.Reason,
		Before:       plan.Value{Value: r.value(stored.Before), Sensitive: r.paths(stored.BeforeSensitive)},
		After:        plan.Value{Value: r.value(stored.After), Sensitive: r.paths(stored.AfterSensitive)},
		SchemaOnly:   r.paths(stored.SchemaOnly),
		ReplacePaths: r.paths(stored.ReplacePaths),
		Identity:     r.value(stored.Identity),
		Private:      stored.Private,
		Secrets:      stored.Secrets,
	}
	c.Previous = c.Addr.Instance
	if stored.Previous != "" {
		c.Previous = r.instance(stored.Previous)
	}
	if stored.Before != nil && r.err == nil {
		c.Before.Value = r.pool.Share(c.Addr.Type, c.Before.Value, len(stored.Before.Data))
	}
	if stored.Same {
		c.After.Value = c.Before.Value
	}
	if imported := stored.Import; imported != nil {
		c.Import = &plan.Import{ID: imported.ID, Identity: r.value(imported.Identity), Sensitive: imported.Sensitive, Config: imported.Config}
	}
	return c
}

func (r *planReader) action(a plan.Action) plan.Action {
	return oneOf(r, a, plan.NoOp, plan.Create, plan.Read, plan.Update, plan.Delete, plan.Forget, plan.DeleteThenCreate, plan.CreateThenDelete, plan.ForgetThenCreate)
}

func oneOf[T ~string](r *planReader, word T, known ...T) T {
	if !slices.Contains(known, word) {
		r.fail(fmt.Errorf("%q is not a known mode or action", word))
	}
	return word
}

func (r *planReader) instance(s string) addr.Instance {
	instance, err := addr.ParseInstance(s)
	r.fail(err)
	return instance
}

func (r *planReader) target(s string) addr.Target {
	target, err := addr.ParseTarget(s)
	r.fail(err)
	return target
}

func (r *planReader) provider(s string) addr.ProviderInstance {
	provider, ok := r.providers[s]
	if !ok {
		var err error
		provider, err = addr.ParseProviderInstance(s)
		r.fail(err)
		r.providers[s] = provider
	}
	return provider
}
