package funcs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/limit"
)

// A forecast refuses a call whose small arguments ask for more than a limit
// allows, before the function tries. Arguments may be null, unknown or marked.
type forecast func(args []cty.Value) error

var forecasts = map[string]forecast{
	"format":     func(args []cty.Value) error { return forecastFormat(args, 1) },
	"formatlist": forecastFormatList,
	"indent":     forecastIndent,
	"join":       forecastJoin,
	"jsondecode": func(args []cty.Value) error { return limit.JSON([]byte(textOf(args[0])), limit.Nesting) },
	"setproduct": forecastSetProduct,
	"yamldecode": func(args []cty.Value) error { return measureYAML(textOf(args[0])) },
}

// present returns v without its marks, unless it is null or unknown.
func present(v cty.Value) (cty.Value, bool) {
	v, _ = v.Unmark()
	return v, v.IsKnown() && !v.IsNull()
}

func textOf(v cty.Value) string {
	if v, ok := present(v); ok && v.Type() == cty.String {
		return v.AsString()
	}
	return ""
}

// Sizes are floats, which a product cannot overflow.
func lengthOf(v cty.Value) float64 {
	if v, ok := present(v); ok && isSequence(v.Type()) {
		return float64(v.LengthInt())
	}
	return 0
}

func stringOf(size float64) error {
	if size > float64(limit.String) {
		return limit.ErrString
	}
	return nil
}

// verb matches the width, precision, argument and letter of a verb of format.
var verb = regexp.MustCompile(`%%|%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?([a-zA-Z])`)

func forecastFormat(args []cty.Value, times float64) error {
	size, argument := 0.0, 0
	for _, match := range verb.FindAllStringSubmatch(textOf(args[0]), -1) {
		if match[0] == "%%" {
			continue
		}
		argument++
		if chosen, err := strconv.Atoi(match[3]); err == nil {
			argument = chosen
		}
		width, _ := strconv.ParseFloat(match[1], 64) // zero if there is none
		size += width
		if strings.ContainsAny(match[4], "bdoxXeEfgG") && argument < len(args) {
			precision, _ := strconv.ParseFloat(match[2], 64)
			size += precision
			if err := limit.Numeral([]byte(textOf(args[argument]))); err != nil {
				return err
			}
		}
	}
	return stringOf(size * times)
}

func forecastFormatList(args []cty.Value) error {
	times := 1.0
	for _, arg := range args[1:] {
		times = max(times, lengthOf(arg))
	}
	return forecastFormat(args, times)
}

func forecastIndent(args []cty.Value) error {
	spaces, ok := present(args[0])
	if !ok || spaces.Type() != cty.Number {
		return nil
	}
	width, _ := spaces.AsBigFloat().Float64()
	return stringOf(width * float64(max(strings.Count(textOf(args[1]), "\n"), 1)))
}

func forecastJoin(args []cty.Value) error {
	elements := 0.0
	for _, list := range args[1:] {
		elements += lengthOf(list)
	}
	return stringOf(float64(len(textOf(args[0]))) * (elements - 1))
}

func forecastSetProduct(args []cty.Value) error {
	elements := float64(len(args))
	for _, set := range args {
		elements *= lengthOf(set)
	}
	if elements > limit.Elements {
		return fmt.Errorf("the product would hold more than the limit of %d values", limit.Elements)
	}
	return nil
}
