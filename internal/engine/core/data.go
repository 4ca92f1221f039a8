package core

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
	"loam/internal/lang/eval"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/provider"
)

// dataRead is what a data source returned, with the digests and paths of the sensitive outputs if it is another state.
type dataRead struct {
	object  Object
	secrets []string
	hidden  []cty.Path
}

// ReadData reads a data source whose configuration is known, and returns its record too.
// In a check block a failure is only a warning, and stores nothing but the arguments.
// A result with unknown values, which are the planned outputs of another root module, has no record.
func (inst *Instance) ReadData(config plan.Value) (Object, *state.Object, hcl.Diagnostics) {
	read, diags := Cached(inst.Block.walk.Cache, inst.Client, "read", inst.At.Current(), func() (dataRead, hcl.Diagnostics) {
		return inst.fetchData(config)
	}, config)
	if read.secrets != nil {
		inst.Secrets = read.secrets
	}
	diags = inst.Locate(diags)
	result := read.object
	if !diags.HasErrors() && !fastcty.IsWhollyKnown(result.Value) {
		inst.SensitiveOutputs = read.hidden
		return result, nil, diags
	}
	if diags.HasErrors() {
		if inst.Check == nil {
			return Object{}, nil, diags
		}
		cause := diags[slices.IndexFunc(diags, func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagError })]
		inst.Block.walk.Table.Checks.Fail(inst.Check, inst.Check.In(inst.At.Module), cause.Summary+": "+cause.Detail)
		diags = diag.AsWarnings(diags)
		result = inst.Pending(config)
	}
	// The state of a data source does not repeat what its schema calls sensitive.
	record, more := Object{read.object.Object, config.Sensitive}.Encode(inst.At.Current(), inst.Schema, inst.BaseRecord(nil))
	return result, record, append(diags, more...)
}

func (inst *Instance) fetchData(config plan.Value) (dataRead, hcl.Diagnostics) {
	s := inst.Block.walk.Session
	defer s.Limit(inst.Client.Reading(inst.Addr.Type))()
	end := s.Track(event.Read, inst.At.Current(), Object{})
	value, diags := inst.Client.ReadData(provider.WithSubject(s.ctx, inst.At), inst.Addr.Type, config.Value, inst.Meta)
	// The built-in provider may give the planned outputs of another root module.
	mayBeUnknown := inst.Client.Addr.Provider == addr.Builtin && inst.Block.walk.Table.Phase == eval.Planning
	if !diags.HasErrors() && (value.IsNull() || !fastcty.IsWhollyKnown(value) && !mayBeUnknown) {
		diags = append(diags, ProviderFault(inst.Client, "Provider produced invalid object", inst.At.Current(),
			errors.New("what it read is null or holds unknown values"))...)
	}
	if diags.HasErrors() {
		value = config.Value
	}
	var secrets []string
	var hidden []cty.Path
	if inst.Client.Addr.Provider == addr.Builtin {
		secrets = s.registerUnmarked(mark.Sensitive.Parts(value)...)
		value, hidden, _ = mark.Split(value)
	}
	result := NewObject(inst.Schema, provider.Object{Type: inst.Addr.Type, Value: nullAt(value, inst.ephemeralSettings)}, config.Sensitive)
	end(!diags.HasErrors(), result)
	return dataRead{result, secrets, hidden}, diags
}

// Pending is what is known of a data source or ephemeral resource before it is read.
func (inst *Instance) Pending(config plan.Value) Object {
	known := inst.Schema.Pending(nullAt(config.Value, inst.ephemeralSettings))
	return NewObject(inst.Schema, provider.Object{Value: known}, config.Sensitive)
}

// isBackendSetting reports whether a path is among the settings of a terraform_remote_state. Like
// a write-only argument, such a setting may be ephemeral: it is needed only to read, and is stored as null.
func isBackendSetting(r *eval.Resource, path cty.Path) bool {
	return r.Provider.Addr.Provider == addr.Builtin && r.Addr.Mode == addr.Data &&
		(path.HasPrefix(cty.GetAttrPath("config")) || path.HasPrefix(cty.GetAttrPath("workspace")))
}

// nullAt is v, which has no marks, with null at some paths.
func nullAt(v cty.Value, paths []cty.Path) cty.Value {
	if len(paths) == 0 {
		return v
	}
	result, _ := cty.Transform(mark.Ephemeral.At(v, paths), func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.IsMarked() {
			return cty.NullVal(part.Type()), nil
		}
		return part, nil
	}) // It fails only if its callback does.
	return result
}
