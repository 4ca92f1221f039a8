package eval

import (
	"encoding/json"
	"maps"

	"github.com/zclconf/go-cty/cty"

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
