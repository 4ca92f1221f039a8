package optimize_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
)

// awkward holds the texts and numbers whose order or written form is easy to get wrong.
var awkward = map[cty.Type][]cty.Value{
	cty.String: {
		cty.StringVal("a b"), cty.StringVal(`a"`), cty.StringVal("a\n"), cty.StringVal("a;"), cty.StringVal("<é\u2028"), cty.StringVal("\xff"),
		cty.UnknownVal(cty.String).Refine().StringPrefixFull("p").NewValue(),
	},
	cty.Number: {
		cty.NumberIntVal(10), cty.NumberIntVal(300), cty.NumberIntVal(-70000), cty.NumberIntVal(1e10 - 1), cty.NumberIntVal(1e10), cty.NumberIntVal(1e10 + 1),
		cty.NumberIntVal(math.MinInt64), cty.NumberUIntVal(math.MaxUint64), cty.NumberFloatVal(1 << 62), cty.NumberFloatVal(0.1),
		cty.MustParseNumberVal("0.1"), cty.MustParseNumberVal("1e30"), cty.PositiveInfinity,
	},
}

func (g generator) awkwardValue(ty cty.Type) cty.Value {
	v, _ := cty.Transform(g.value(ty), func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.Type().IsPrimitiveType() && part.Type() != cty.Bool && g.IntN(3) == 0 {
			return pick(g, awkward[part.Type()]...), nil
		}
		return part, nil
	})
	return v
}

// setElements draws up to 30 values of one type, which in half of the cases are all distinct.
func (g generator) setElements() []cty.Value {
	ty, distinct := g.ty(2, false), g.IntN(2) == 0
	elements := make([]cty.Value, 1+g.IntN(pick(g, 4, 4, 30)))
	for i := range elements {
		elements[i] = g.awkwardValue(ty)
		if distinct {
			elements[i] = cty.ObjectVal(map[string]cty.Value{"a": elements[i], "z": cty.NumberIntVal(int64(i))})
		}
	}
	return elements
}

// exactly describes a value down to the sign of a zero and the precision of a number.
func exactly(values ...cty.Value) result {
	r := result{value: cty.TupleVal(values)}
	for _, part := range cty.DeepValues(r.value) {
		if part, _ := part.Unmark(); part.Type() == cty.Number && fastcty.IsPresent(part) {
			r.report += fmt.Sprintln(part.AsBigFloat().Text('p', 0), part.AsBigFloat().Prec())
		}
	}
	return r
}

func TestSetsKeepTheOrderOfCty(t *testing.T) {
	for seed := range *seeds / 6 {
		elements := seeded(seed).setElements()
		about := func() string { return fmt.Sprintf("seed %d: %#v", seed, elements) }
		stock, marks := cty.SetVal(elements).Unmark()
		built, builtMarks := fastcty.SetVal(elements).Unmark()
		want := exactly(stock.AsValueSlice()...)
		for _, set := range []cty.Value{built, stock, built} {
			agree(t, about, func() result { return want }, func() result { return exactly(fastcty.ValueSlice(set)...) })
			clear(fastcty.ValueSlice(set)) // The caller owns the slice.
		}
		if !builtMarks.Equal(marks) {
			t.Fatalf("%s has the marks %#v, want %#v", about(), builtMarks, marks)
		}
	}
}

func TestWalksAgreeWithCty(t *testing.T) {
	for seed := range *seeds {
		g := seeded(seed)
		v := g.value(g.ty(3, false))
		got := [...]bool{fastcty.IsWhollyKnown(v), fastcty.ContainsMarked(v), fastcty.HasMarkDeep(v, mark.Sensitive)}
		if want := [...]bool{v.IsWhollyKnown(), v.ContainsMarked(), v.HasMarkDeep(mark.Sensitive)}; got != want {
			t.Fatalf("seed %d: %#v gives %v, want %v", seed, v, got, want)
		}
	}
}

func TestTypeComparisonsAgreeWithCty(t *testing.T) {
	for seed := range *seeds {
		g := seeded(seed)
		a := g.ty(3, true)
		b := pick(g, a, a.WithoutOptionalAttributesDeep(), g.target(a), g.ty(1, true))
		values := []cty.Value{cty.NullVal(g.ty(0, false)), cty.NullVal(a), cty.NullVal(b)}[g.IntN(2):]
		got := [...]bool{fastcty.SameType(a, b), fastcty.Conforms(a, b), fastcty.CanListVal(values)}
		if want := [...]bool{a.Equals(b), a.TestConformance(b) == nil, cty.CanListVal(values)}; got != want {
			t.Fatalf("seed %d: %#v and %#v give %v, want %v", seed, a, b, got, want)
		}
	}
}

// encodable draws a value that mostly has no marks, and a type that it mostly fits.
func (g generator) encodable() (cty.Value, cty.Type) {
	v := g.awkwardValue(g.ty(3, false))
	if g.IntN(8) == 0 {
		v = fastcty.SetVal(g.setElements())
	}
	if g.IntN(10) > 0 {
		v, _ = v.UnmarkDeep()
	}
	if g.IntN(3) == 0 {
		v = cty.UnknownAsNull(v)
	}
	return v, pick(g, v.Type(), v.Type(), v.Type(), g.target(v.Type()))
}

func encoded(data []byte, err error) result {
	return converted(cty.StringVal(fmt.Sprintf("%q", data)), err)
}

func TestMarshalAgreesWithCty(t *testing.T) {
	for seed := range *seeds / 2 {
		v, ty := seeded(seed).encodable()
		about := func() string { return fmt.Sprintf("seed %d: %#v as %#v", seed, v, ty) }
		agree(t, about, func() result { return encoded(ctyjson.Marshal(v, ty)) }, func() result { return encoded(fastcty.Marshal(v, ty)) })
		agree(t, about, func() result { return encoded(msgpack.Marshal(v, ty)) }, func() result { return encoded(fastcty.MarshalMsgpack(v, ty)) })
	}
}

func TestUnmarshalMsgpackAgreesWithCty(t *testing.T) {
	decoded := func(v cty.Value, err error) result {
		if err != nil {
			return converted(v, err)
		}
		return exactly(v)
	}
	for seed := range *seeds / 2 {
		g := seeded(seed)
		v, _ := g.encodable()
		v, _ = v.UnmarkDeep()
		ty := pick(g, v.Type(), v.Type(), cty.DynamicPseudoType)
		data, err := msgpack.Marshal(v, ty)
		if err != nil {
			t.Fatal(err)
		}
		switch g.IntN(6) {
		case 0:
			data[g.IntN(len(data))] = pick[byte](g, 0, 'a', 'b', 0x80, 0x81, 0x90, 0x92, 0xa1, 0xc0, 0xc3, 0xc4, 0xd4)
		case 1:
			data = data[:g.IntN(len(data))]
		case 2:
			ty = g.target(ty)
		}
		if slices.ContainsFunc(data, func(code byte) bool { return code == 0xdd || code == 0xdf }) {
			continue // Damage can make a length of this, for which cty reserves gigabytes.
		}
		agree(t, func() string { return fmt.Sprintf("seed %d: %q as %#v", seed, data, ty) },
			func() result { return decoded(msgpack.Unmarshal(data, ty)) },
			func() result { return decoded(fastcty.UnmarshalMsgpack(data, ty)) })
	}
}
