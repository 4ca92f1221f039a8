package fingerprint

import (
	"bytes"
	"index/suffixarray"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/base64text"
	"loam/internal/model/attrpath"
	"loam/internal/model/state"
)

// stateTexts finds texts in a state, whatever their case and punctuation.
type stateTexts struct {
	// whole holds each string and number of the state, squeezed. The rest is made when a text is not among those.
	whole  map[string]bool
	joined []byte
	scans  int
	index  *suffixarray.Index
}

// scansPerIndex is about how many searches through all the texts cost as much as indexing them.
const scansPerIndex = 100

func textsOfState(s *state.State, public []string) *stateTexts {
	t := &stateTexts{whole: map[string]bool{}}
	seen := map[string]bool{}
	add := func(text string) {
		if seen[text] {
			return
		}
		seen[text], t.whole[squeeze(text)] = true, true
		if encoded, ok := base64text.Decode(text, true); ok {
			t.whole[squeeze(encoded.Decoded)] = true
		}
	}
	for _, text := range public {
		add(text)
	}
	var decoder jsontext.Decoder
	for at, object := range s.Objects {
		add(string(at.Module))
		add(at.Key.Str)
		decoder.Reset(bytes.NewBuffer(object.Attributes))
		for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
			if token.Kind() == '"' || token.Kind() == '0' {
				add(token.String())
			}
		}
	}
	for _, output := range s.Outputs {
		eachText(output.Value, add)
	}
	return t
}

func (t *stateTexts) holds(text string) bool {
	text = squeeze(text)
	if t.whole[text] {
		return true
	}
	if t.joined == nil {
		t.joined = []byte(strings.Join(slices.Collect(maps.Keys(t.whole)), " "))
	}
	if t.scans++; t.scans <= scansPerIndex {
		return text != "" && bytes.Contains(t.joined, []byte(text))
	}
	if t.index == nil {
		t.index = suffixarray.New(t.joined)
	}
	return len(t.index.Lookup([]byte(text), 1)) > 0
}

// eachText visits the strings, numbers and keys within a value.
func eachText(v cty.Value, visit func(string)) {
	for path, part := range cty.DeepValues(attrpath.Unmarked(v)) {
		if len(path) > 0 {
			if name, ok := attrpath.KeyOfKind(path[len(path)-1], addr.StringKeys); ok {
				visit(name.Str)
			}
		}
		switch {
		case !part.IsKnown() || part.IsNull():
		case part.Type() == cty.String:
			visit(part.AsString())
		case part.Type() == cty.Number:
			visit(addr.FormatNumber(part))
		}
	}
}

var escape = regexp.MustCompile(`\\+([nrt]|u[0-9a-f]{4})`)

// squeeze keeps the letters and digits of a text, in lower case. It drops the escapes of JSON, which stand for neither.
func squeeze(text string) string {
	if strings.Contains(text, `\`) {
		text = escape.ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}
