package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/base/pathtree"
	"loam/internal/model/schema"
)

// attributesOfJSON decodes a stored object, without the types that are stored beside dynamic values.
func attributesOfJSON(data []byte, shape *schema.Resource) (attributes map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&attributes) // What cannot be read cannot be displayed.
	for name, value := range attributes {
		dynamic := shape == nil || shape.Attributes[name] != nil && shape.Attributes[name].Type == cty.DynamicPseudoType
		if typed, _ := value.(map[string]any); dynamic && len(typed) == 2 && typed["type"] != nil {
			attributes[name] = typed["value"]
		}
	}
	return attributes
}

// asDecodedJSON gives the strings and numbers of v in the form of decoded JSON.
func asDecodedJSON(v cty.Value) any {
	if text, ok := textOf(v); ok {
		return text
	}
	if v.IsMarked() || !v.IsKnown() || v.IsNull() || !v.CanIterateElements() {
		return nil
	}
	if v.Type().IsObjectType() || v.Type().IsMapType() {
		fields := map[string]any{}
		for key, element := range fastcty.Elements(v) {
			fields[key.AsString()] = asDecodedJSON(element)
		}
		return fields
	}
	var items []any
	for _, element := range fastcty.Elements(v) {
		items = append(items, asDecodedJSON(element))
	}
	return items
}

// textOf is how a string or a number without a mark is displayed.
func textOf(v cty.Value) (string, bool) {
	switch {
	case v.IsMarked() || !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		return v.AsString(), true
	case v.Type() == cty.Number:
		return addr.FormatNumber(v), true
	}
	return "", false
}

// texts visits the strings and numbers of decoded JSON that could be told from chance:
// those that paths cover if wantCovered is set, and otherwise the rest.
func texts(decoded any, paths *pathtree.Tree, covered, wantCovered bool, visit func(string)) {
	covered = covered || paths.Here()
	switch decoded := decoded.(type) {
	case json.Number:
		texts(string(decoded), paths, covered, wantCovered, visit)
	case string:
		if covered == wantCovered && len(decoded) >= minEqual && decoded != "true" && decoded != "false" {
			visit(decoded)
		}
	case []any:
		for i, item := range decoded {
			texts(item, paths.Index(i), covered, wantCovered, visit)
		}
	case map[string]any:
		for name, field := range decoded {
			texts(field, paths.Child(name), covered, wantCovered, visit)
		}
	}
}

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// escapesOf lists how a text stands between the quotes of JSON, Go and HCL.
func escapesOf(text string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON, _ := json.Marshal(text) // Every string can be encoded.
	inGo := unquoted(strconv.Quote(text))
	return []string{unquoted(string(inJSON)), inGo, unquoted(strconv.Quote(inGo)), templateEscapes.Replace(inGo)}
}

// encodingsOf lists the forms in which programs commonly pass a text on.
func encodingsOf(text string) []string {
	return []string{
		strings.ToUpper(text), strings.ToLower(text), url.QueryEscape(text), url.PathEscape(text),
		hex.EncodeToString([]byte(text)), base64.StdEncoding.EncodeToString([]byte(text)),
	}
}

// base64PiecesOf lists most of how a text appears within a longer one in Base64, such as a basic
// authorization header. It begins there at one of three offsets.
func base64PiecesOf(text string) (pieces []string) {
	for skip := range 3 {
		if whole := (len(text) - skip) / 3 * 3; whole >= minWithin {
			pieces = append(pieces, base64.StdEncoding.EncodeToString([]byte(text[skip:skip+whole])))
		}
	}
	return pieces
}
