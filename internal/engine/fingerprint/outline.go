package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// outline is an expression or a value, with its texts taken out of its form.
type outline struct {
	form  []byte
	texts []string
}

// maxTrivial is the most letters and digits of a text or number that is too short to be a secret, and so counts as form.
const maxTrivial = 3

// addPrimitive takes a known value that is null, a string, a number or a flag. It reports whether that became a text.
func (o *outline) addPrimitive(v cty.Value, asForm bool) bool {
	var text string
	switch {
	case v.IsNull():
		o.form = append(o.form, "null"...)
		return false
	case v.Type() == cty.Bool:
		o.form = strconv.AppendBool(o.form, v.True())
		return false
	case v.Type() == cty.Number:
		o.form, text = append(o.form, '#'), addr.FormatNumber(v)
	default:
		text = v.AsString()
	}
	if asForm || isTrivial(text) {
		o.form = appendText(o.form, text)
		return false
	}
	o.form, o.texts = append(o.form, '?'), append(o.texts, text)
	return true
}

func appendText(to []byte, text string) []byte {
	return append(append(strconv.AppendInt(to, int64(len(text)), 10), ':'), text...)
}

func isTrivial(text string) bool { return len(text) < 64 && len(squeeze(text)) <= maxTrivial }

func (o *outline) draft(key Key) plan.Draft {
	sum := sha256.Sum256(o.form)
	return plan.Draft{Key: uint64(key), Form: binary.BigEndian.Uint64(sum[:]), Texts: o.texts}
}

func sameDraft(a, b plan.Draft) bool { return a.Form == b.Form && slices.Equal(a.Texts, b.Texts) }

// digestOfDraft covers the form, and the texts that are not omitted.
func digestOfDraft(d plan.Draft, omitted func(i int) bool) state.Digest {
	covered := binary.BigEndian.AppendUint64(nil, d.Form)
	for i, text := range d.Texts {
		if omitted(i) {
			covered = append(covered, '?')
		} else {
			covered = appendText(covered, text)
		}
	}
	return digestOf(covered)
}

func none(int) bool  { return false }
func every(int) bool { return true }
