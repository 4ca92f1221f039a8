package schema

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

// CheckPlan returns the ways in which a provider's plan breaks the protocol, as
// cty.PathErrors that quote no values. A provider may choose a value only where
// the configuration leaves a computed attribute unset; elsewhere it must plan
// the configured value, or keep the prior one as its equivalent.
func (b *Block) CheckPlan(prior, config, planned cty.Value) []error {
	var found violations
	found.planOfObject(b, prior, config, planned, newPath())
	return found
}

// violations collects what is wrong with a provider's answer.
type violations []error

func (f *violations) add(path cty.Path, format string, args ...any) {
	*f = append(*f, path.NewErrorf(format, args...))
}

// newPath returns an empty path with room for a walk to extend it in place.
func newPath() cty.Path { return make(cty.Path, 0, 8) }

// planOfPresence checks that both values or neither are null, and likewise
// unknown. It reports whether there are contents to compare.
func (f *violations) planOfPresence(config, planned cty.Value, path cty.Path) bool {
	switch {
	case !config.IsKnown() && planned.IsKnown():
		f.add(path, "is planned as known, but its configuration is not known yet")
	case config.IsKnown() && !planned.IsKnown():
		f.add(path, "is planned as unknown, but its configuration is known")
	case planned.IsNull() && !config.IsNull():
		f.add(path, "is planned to be absent, but the configuration has it")
	case config.IsNull() && !planned.IsNull():
		f.add(path, "is planned to exist, but the configuration does not have it")
	default:
		return isPresent(planned)
	}
	return false
}

func (f *violations) planOfObject(b *Block, prior, config, planned cty.Value, path cty.Path) {
	if !f.planOfPresence(config, planned, path) {
		return
	}
	for _, m := range b.members().all {
		if m.attr != nil {
			f.planOfAttribute(m, prior, m.in(config), m.in(planned), path)
		} else {
			f.planOfNested(m, m.in(prior), m.in(config), m.in(planned), stepTo(path, m.name))
		}
	}
}

func (f *violations) planOfAttribute(m member, priorObject, config, planned cty.Value, parent cty.Path) {
	switch {
	case m.isWriteOnly():
		if !planned.IsNull() {
			f.add(stepTo(parent, m.name), "is write-only, but has a planned value")
		}
	case m.isReadOnly(), m.isComputed() && config.IsNull(), equalIgnoringUnknowns(config, planned):
	case config.IsNull():
		f.add(stepTo(parent, m.name), "has a planned value, but is neither configured nor computed")
	case !planned.IsNull() && equalIgnoringUnknowns(m.in(priorObject), planned):
	case m.nested != nil:
		before := len(*f)
		f.planOfNested(m, m.in(priorObject), config, planned, stepTo(parent, m.name))
		f.mergeIfSensitive(before, m, parent)
	default:
		f.add(stepTo(parent, m.name), "has a planned value that is neither the configured nor the prior one")
	}
}

// mergeIfSensitive merges the latest faults into one if they are inside a sensitive
// attribute, where a path could give away the keys of a map.
func (f *violations) mergeIfSensitive(count int, m member, parent cty.Path) {
	if m.isSensitive() && len(*f) > count {
		*f = (*f)[:count]
		f.add(stepTo(parent, m.name), "is sensitive, and does not have the expected value")
	}
}

func (f *violations) planOfNested(m member, prior, config, planned cty.Value, path cty.Path) {
	switch n := m.nested; {
	case n.isSingle():
		f.planOfObject(n.Block, prior, config, planned, path)
	case !f.planOfPresence(config, planned, path):
	case !isIterable(config) || !isIterable(planned):
		f.add(path, "is not planned as a collection")
	case n.Nesting == NestSet:
		f.planOfSet(m, config, planned, path)
	case config.LengthInt() != planned.LengthInt():
		f.add(path, "has %d planned elements, but %d are configured", planned.LengthInt(), config.LengthInt())
	default:
		for key, configured := range config.Elements() {
			before, _ := lookup(prior, key)
			if after, ok := lookup(planned, key); ok {
				f.planOfObject(n.Block, before, configured, after, stepInto(path, config, key))
			} else {
				f.add(stepInto(path, config, key), "is configured, but missing from the plan")
			}
		}
	}
}

// planOfSet checks what little it can: nothing says which configured element a
// planned one stands for.
func (f *violations) planOfSet(m member, config, planned cty.Value, path cty.Path) {
	if m.attr == nil {
		for _, block := range elements(planned) {
			if !block.IsKnown() && !equalIgnoringUnknowns(config, planned) {
				f.add(path, "has a block that is planned as unknown, where only its attributes may be")
				return
			}
		}
		return
	}
	// Elements with unknown parts may yet turn out to be the same one.
	want, got := config.LengthInt(), planned.LengthInt()
	if got < want && fastcty.IsWhollyKnown(config) || got > want && fastcty.IsWhollyKnown(planned) {
		f.add(path, "has %d planned elements, but %d are configured", got, want)
	}
}
