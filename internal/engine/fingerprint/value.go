package fingerprint

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/model/plan"
)

// addValue writes a value without its type. It fails if any part is unknown, marked, or a text with the name of a secret.
func (o *outline) addValue(v cty.Value) (public bool) {
	switch {
	case v.IsMarked() || !v.IsKnown():
		return false
	case v.IsNull() || v.Type().IsPrimitiveType():
		o.addPrimitive(v, false)
		return true
	case !v.CanIterateElements():
		return false
	}
	o.form = append(o.form, '[')
	for key, element := range fastcty.Elements(v) {
		if fastcty.IsMapLike(v.Type()) {
			if !element.IsNull() && isSecretName(key.AsString()) {
				return false
			}
			o.form = appendText(o.form, key.AsString())
		}
		if !o.addValue(element) {
			return false
		}
	}
	o.form = append(o.form, ']')
	return true
}

func draftOfValue(key Key, v cty.Value) (_ plan.Draft, public bool) {
	var o outline
	public = o.addValue(v)
	return o.draft(key), public
}

// hasEntries reports whether a value is a map or an object whose entries can be listed.
func hasEntries(v cty.Value) bool {
	return !v.IsMarked() && v.IsKnown() && !v.IsNull() && fastcty.IsMapLike(v.Type())
}

// defaultsValue holds the defaults of all the optional attributes in a type.
func defaultsValue(defaults *typeexpr.Defaults) cty.Value {
	all := []cty.Value{cty.ObjectVal(defaults.DefaultValues)}
	for _, name := range slices.Sorted(maps.Keys(defaults.Children)) {
		all = append(all, cty.StringVal(name), defaultsValue(defaults.Children[name]))
	}
	return cty.TupleVal(all)
}
