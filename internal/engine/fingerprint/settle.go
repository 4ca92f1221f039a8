package fingerprint

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/base/environ"
	"loam/internal/lang/funcs"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// Settle gives the fingerprints that may be stored in a state. They depend on no text that it does not hold.
func Settle(inputs *plan.Inputs, s *state.State, env environ.Env) state.Fingerprints {
	settled := state.Fingerprints{}
	maps.Copy(settled, inputs.Fingerprints)
	if len(inputs.Drafts)+len(inputs.Contents) == 0 {
		return settled
	}
	stored := textsOfState(s, inputs.Public)
	for _, d := range inputs.Drafts {
		settleDraft(settled, d, stored)
	}
	for path, sum := range inputs.Contents {
		if !stored.holdsFile(env.Path(path), sum) {
			key := fileKey(FileName(funcs.Access{Kind: funcs.Content, Path: path}))
			delete(settled, key.short())
			put(settled, key.omitted(0), digestOf(nil))
		}
	}
	return settled
}

// Provisional gives the fingerprints for an apply that has not ended, so that nobody knows yet which texts its state will hold.
// Only a kill leaves them in the state, so they are not worth a search of more than the objects that are to change.
func Provisional(p *plan.Plan, env environ.Env) state.Fingerprints {
	changing := state.New()
	for _, change := range p.Changes {
		if object := p.Prior.Objects[change.Addr]; object != nil && change.Action != plan.NoOp {
			changing.Objects[change.Addr] = object
		}
	}
	fingerprints := Settle(p.Inputs, changing, env)
	put(fingerprints, provisional, digestOf(nil))
	return fingerprints
}

func put(into state.Fingerprints, key Key, digest state.Digest) {
	if earlier, ok := into[key.short()]; ok && earlier != digest {
		digest = ambiguous
	}
	into[key.short()] = digest
}

// omittedPerDigest is how many texts one entry of a list of omitted texts is for. Its first bit is always set, as that of a digest is.
const omittedPerDigest = 8*len(state.Digest{}) - 1

// omittedBit says where the list of omitted texts has the i-th text.
func omittedBit(i int) (entry, offset int, bit byte) {
	n := i%omittedPerDigest + 1
	return i / omittedPerDigest, n / 8, 0x80 >> (n % 8)
}

// settleDraft also lists the texts that it omits, unless that is none or all.
func settleDraft(into state.Fingerprints, d plan.Draft, stored *stateTexts) {
	omitted := make([]bool, len(d.Texts))
	for i, text := range d.Texts {
		omitted[i] = !stored.holds(text)
	}
	put(into, Key(d.Key), digestOfDraft(d, func(i int) bool { return omitted[i] }))
	if !slices.Contains(omitted, true) || !slices.Contains(omitted, false) {
		return
	}
	for i := range omitted {
		if entry, offset, bit := omittedBit(i); omitted[i] {
			name := Key(d.Key).omitted(entry).short()
			list := into[name]
			list[0] |= 0x80
			list[offset] |= bit
			into[name] = list
		}
	}
}

// maxSearchedFile is the size of the largest file that is looked for in a state.
const maxSearchedFile = 4 << 20

// holdsFile reports whether the state has the content of a file, or all the texts of the template in it.
func (t *stateTexts) holdsFile(path, sum string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSearchedFile {
		return sum == funcs.Absent
	}
	content, err := os.ReadFile(path) //nolint:gosec // the configuration has read it
	if now := sha256.Sum256(content); err != nil || hex.EncodeToString(now[:]) != sum {
		return false
	}
	if t.holds(string(content)) {
		return true
	}
	template, diags := hclsyntax.ParseTemplate(content, path, hcl.InitialPos)
	if diags.HasErrors() {
		return false
	}
	written := textOf(template, whole)
	return !written.blanked && !slices.ContainsFunc(written.texts, func(text string) bool { return !t.holds(text) })
}
