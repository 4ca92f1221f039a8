package cli

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestStoredPlannedOutputsStayReadable(t *testing.T) {
	const stored = `{"format":1,"values":{"id":{"value":"ksQIInN0cmluZyLUAAA=","sensitive":false},"key":{"value":"ksQIInN0cmluZyKheA==","sensitive":true}}}`
	outputs, err := decodePlannedOutputs([]byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	if id, key := outputs["id"], outputs["key"]; !id.Value.RawEquals(cty.UnknownVal(cty.String)) || id.Sensitive || !key.Value.RawEquals(cty.StringVal("x")) || !key.Sensitive {
		t.Errorf("got %#v", outputs)
	}
}
