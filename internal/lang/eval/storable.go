package eval

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
)

// CheckStorable refuses a value that state could not hold, before anything is built on it.
func CheckStorable(value cty.Value, place func(cty.Path) hcl.Range) hcl.Diagnostics {
	if !mayHoldNumbers(value.Type()) || !fastcty.AnyPart(value, isInfinite) {
		return nil
	}
	err := cty.Walk(value, func(path cty.Path, v cty.Value) (bool, error) {
		if isInfinite(v) {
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

func isInfinite(v cty.Value) bool {
	v, _ = v.Unmark()
	return v.Type() == cty.Number && fastcty.IsPresent(v) && v.AsBigFloat().IsInf()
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
