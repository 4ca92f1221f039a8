package state

import (
	"bytes"
	"fmt"
	"testing"
)

func TestSharingMemoryLetsGoOfTheFileAndChangesNothing(t *testing.T) {
	decode := func(secondID string) (*State, []byte) {
		data := fmt.Appendf(nil, `{"version": 4, "resources": [{"mode": "managed", "type": "t", "name": "n", "provider": "provider[\"a.b/c/d\"]",
			"instances": [{"index_key": 0, "attributes":  {"id": "same"} }, {"index_key": 1, "attributes": {"id": %q}, "identity": {"k": 1}}]}]}`, secondID)
		s, err := Decode(data)
		if err != nil {
			t.Fatal(err)
		}
		return s, data
	}
	s, file := decode("own")
	similar, _ := decode("other")
	before, _ := s.Encode()
	s.ShareMemory(similar)
	clear(file)
	if after, err := s.Encode(); err != nil || !bytes.Equal(before, after) {
		t.Errorf("%s became %s: %v", before, after, err)
	}
	if first := s.Addresses()[0]; &s.Objects[first].Attributes[0] != &similar.Objects[first].Attributes[0] {
		t.Error("equal attributes are held twice")
	}
}
