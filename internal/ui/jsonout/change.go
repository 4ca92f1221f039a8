package jsonout

import (
	"encoding/json"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/base/pathtree"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
)

type resourceChange struct {
	instanceFields
	Previous string      `json:"previous_address,omitempty"`
	Deposed  string      `json:"deposed,omitempty"`
	Change   change      `json:"change"`
	Reason   plan.Reason `json:"action_reason,omitempty"`
}

type change struct {
	Actions         []plan.Action       `json:"actions"`
	Before          json.RawMessage     `json:"before"`
	After           json.RawMessage     `json:"after,omitempty"`
	Unknown         json.RawMessage     `json:"after_unknown"`
	BeforeSensitive json.RawMessage     `json:"before_sensitive"`
	AfterSensitive  json.RawMessage     `json:"after_sensitive"`
	ReplacePaths    [][]json.RawMessage `json:"replace_paths,omitempty"`
	Importing       *importing          `json:"importing,omitempty"`
	GeneratedConfig string              `json:"generated_config,omitempty"`
	BeforeIdentity  json.RawMessage     `json:"before_identity,omitempty"`
	AfterIdentity   json.RawMessage     `json:"after_identity,omitempty"`
}

type importing struct {
	ID       string          `json:"id,omitempty"`
	Identity json.RawMessage `json:"identity,omitempty"`
}

// changesOf leaves out the identities if that function is nil.
func changesOf(changes []*plan.Change, schemas schema.Set, identities func(*plan.Change) (before, after identityFields)) []resourceChange {
	entries := make([]resourceChange, 0, len(changes))
	for _, c := range changes {
		if c.Addr.Mode == addr.Data && c.Action == plan.Delete { // Dropping a stale result is no change to anything.
			continue
		}
		entry := resourceChange{instanceFields: nameOf(c.Addr.Instance, c.Provider.Provider), Deposed: c.Addr.Deposed, Reason: c.Reason}
		entry.ModuleAddress = string(c.Addr.Module)
		if c.Moved() {
			entry.Previous = c.Previous.String()
		}
		if c.Addr.Mode == addr.Ephemeral {
			entry.Change = valueChange("open", cty.NilVal, cty.NilVal, nil, nil)
		} else {
			entry.Change = objectChange(c, schemas.Resource(c.Provider.Provider, c.Addr.Resource))
		}
		if identities != nil {
			before, after := identities(c)
			entry.Change.BeforeIdentity, entry.Change.AfterIdentity = before.Identity, after.Identity
		}
		entries = append(entries, entry)
	}
	return entries
}

func objectChange(c *plan.Change, s *schema.Resource) change {
	entry := valueChange(c.Action, c.Before.Value, c.After.Value, sensitivity(c.Before, s), afterSensitivity(c, s))
	for _, path := range c.ReplacePaths {
		entry.ReplacePaths = append(entry.ReplacePaths, steps(path))
	}
	if c.Import != nil {
		entry.Importing, entry.GeneratedConfig = &importing{ID: c.Import.ID}, c.Import.Config
		if !c.Import.Identity.IsNull() {
			entry.Importing.Identity = Value(c.Import.Identity)
		}
	}
	return entry
}

func sensitivity(v plan.Value, s *schema.Resource) *pathtree.Tree {
	switch {
	case v.IsNull():
		return nil
	case s == nil:
		return pathtree.New(v.Sensitive)
	default:
		return pathtree.New(v.Sensitive, s.SensitivePaths(v.Value))
	}
}

func afterSensitivity(c *plan.Change, s *schema.Resource) *pathtree.Tree {
	if s == nil || c.After.IsNull() {
		return sensitivity(c.After, s)
	}
	return pathtree.New(c.AfterSecrets(s))
}

func valueChange(action plan.Action, before, after cty.Value, wasSensitive, isSensitive *pathtree.Tree) change {
	entry := change{
		Actions: actions(action), Before: Value(before), Unknown: json.RawMessage("{}"),
		BeforeSensitive: sensitiveShape(before, wasSensitive), AfterSensitive: sensitiveShape(after, isSensitive),
	}
	if after.IsKnown() {
		entry.After = Value(after)
	}
	if !fastcty.IsWhollyKnown(after) {
		entry.Unknown = unknownShape(after)
	}
	return entry
}

func actions(a plan.Action) []plan.Action {
	switch a {
	case plan.DeleteThenCreate:
		return []plan.Action{plan.Delete, plan.Create}
	case plan.CreateThenDelete:
		return []plan.Action{plan.Create, plan.Delete}
	case plan.ForgetThenCreate:
		return []plan.Action{plan.Forget, plan.Create}
	default:
		return []plan.Action{a}
	}
}

func outputChanges(outputs []*plan.OutputChange) map[string]change {
	entries := make(map[string]change, len(outputs))
	for _, o := range outputs {
		entry := valueChange(o.Action, o.Before, o.After, nil, nil)
		entry.BeforeSensitive = strconv.AppendBool(nil, o.Sensitive || o.WasSensitive)
		entry.AfterSensitive = entry.BeforeSensitive
		if fastcty.IsWhollyKnown(o.After) {
			entry.Unknown = json.RawMessage("false")
		}
		entries[o.Name] = entry
	}
	return entries
}
