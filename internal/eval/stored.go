package eval

import (
	"encoding/json"
	"errors"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/fast"
	"loam/internal/mark"
	"loam/internal/schema"
	"loam/internal/state"
)

// StoredValue makes what it can of a record that no provider has upgraded:
// attributes that the schema lacks are dropped, and what still does not fit is unknown.
func StoredValue(shape *schema.Resource, record *state.Object) cty.Value {
	value, err := fast.Unmarshal(record.Attributes, shape.Type())
	var attributes map[string]json.RawMessage
	if err != nil && json.Unmarshal(record.Attributes, &attributes) == nil {
		maps.DeleteFunc(attributes, func(name string, _ json.RawMessage) bool { return !shape.Type().HasAttribute(name) })
		var trimmed []byte
		if trimmed, err = json.Marshal(attributes); err == nil {
			value, err = fast.Unmarshal(trimmed, shape.Type())
		}
	}
	if err != nil {
		return cty.UnknownVal(shape.Type())
	}
	return mark.Sensitive.At(value, mark.Union(shape.SensitivePaths(value), record.Sensitive))
}

// CheckStorable refuses a value that state could not hold, before anything is built on it.
func CheckStorable(value cty.Value, place func(cty.Path) hcl.Range) hcl.Diagnostics {
	if !mayHoldNumbers(value.Type()) {
		return nil
	}
	err := cty.Walk(value, func(path cty.Path, v cty.Value) (bool, error) {
		v, _ = v.Unmark()
		if v.Type() == cty.Number && v.IsKnown() && !v.IsNull() && v.AsBigFloat().IsInf() {
			return false, path.NewErrorf("infinite")
		}
		return mayHoldNumbers(v.Type()), nil
	})
	if found, ok := errors.AsType[cty.PathError](err); ok {
		return diag.Errorf(place(found.Path), "Value cannot be stored",
			"The value%s is infinite, as after a division by zero. State can hold only finite numbers.", placeWithin(found.Path))
	}
	return nil
}

func placeWithin(path cty.Path) string {
	if len(path) == 0 {
		return ""
	}
	return " at " + addr.FormatPath(path)
}

func mayHoldNumbers(t cty.Type) bool {
	if t.IsCollectionType() {
		return mayHoldNumbers(t.ElementType())
	}
	return t == cty.Number || t.IsObjectType() || t.IsTupleType()
}
