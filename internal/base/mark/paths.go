package mark

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

// At marks the parts of v at paths. A path that v lacks is passed over.
// Unlike MarkWithPaths, it does not hold every path against every part.
func (m Mark) At(v cty.Value, paths []cty.Path) cty.Value {
	if len(paths) == 0 {
		return v
	}
	below := map[string][]cty.Path{}
	for _, path := range paths {
		if len(path) == 0 {
			v = v.Mark(m)
		} else {
			key := stepKey(path[0])
			below[key] = append(below[key], path[1:])
		}
	}
	plain, marks := v.Unmark()
	if len(below) == 0 || !plain.IsKnown() || plain.IsNull() || !plain.CanIterateElements() || plain.LengthInt() == 0 {
		return v
	}
	return m.within(plain, below).WithMarks(marks)
}

// within marks the elements of v. Below holds the rest of the paths by their first step.
func (m Mark) within(v cty.Value, below map[string][]cty.Path) cty.Value {
	ty := v.Type()
	if ty.IsObjectType() || ty.IsMapType() {
		step, build := func(name string) string { return "." + name }, cty.ObjectVal
		if ty.IsMapType() {
			step, build = func(name string) string { return indexKey(cty.StringVal(name)) }, cty.MapVal
		}
		entries := v.AsValueMap()
		for name, entry := range entries {
			entries[name] = m.At(entry, below[step(name)])
		}
		return build(entries)
	}
	var elements []cty.Value
	for key, element := range fastcty.Elements(v) {
		elements = append(elements, m.At(element, below[indexKey(key)]))
	}
	switch {
	case ty.IsListType():
		return cty.ListVal(elements)
	case ty.IsSetType():
		return fastcty.SetVal(elements)
	default:
		return cty.TupleVal(elements)
	}
}

// PathKey is a text that two paths share only if they are equal.
func PathKey(path cty.Path) string {
	var text strings.Builder
	for _, step := range path {
		key := stepKey(step)
		text.WriteString(strconv.Itoa(len(key)) + key)
	}
	return text.String()
}

func stepKey(step cty.PathStep) string {
	if attr, ok := step.(cty.GetAttrStep); ok {
		return "." + attr.Name
	}
	return indexKey(step.(cty.IndexStep).Key)
}

func indexKey(key cty.Value) string {
	switch {
	case key.IsMarked() || !key.IsKnown() || key.IsNull():
	case key.Type() == cty.String:
		return `"` + key.AsString()
	case key.Type() == cty.Number:
		if n, accuracy := key.AsBigFloat().Int64(); accuracy == big.Exact {
			return "#" + strconv.FormatInt(n, 10)
		}
	}
	return "=" + key.GoString()
}

// Union returns the paths of a, then those of b that a lacks.
func Union(a, b []cty.Path) []cty.Path {
	all := slices.Clip(a)
	if len(b) == 0 {
		return all
	}
	inA := make(map[string]bool, len(a))
	for _, path := range a {
		inA[PathKey(path)] = true
	}
	for _, path := range b {
		if !inA[PathKey(path)] {
			all = append(all, path)
		}
	}
	return all
}

// Without returns the paths of a that b lacks.
func Without(a, b []cty.Path) []cty.Path { return Union(b, a)[len(b):] }

// SamePaths reports whether two lists without repeats hold the same paths.
func SamePaths(a, b []cty.Path) bool {
	return len(a) == len(b) && len(Union(a, b)) == len(a)
}
