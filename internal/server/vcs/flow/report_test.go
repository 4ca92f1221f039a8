package flow

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

func TestAStoredReportStaysReadable(t *testing.T) {
	stored, err := os.ReadFile("testdata/report-1.json")
	if err != nil {
		t.Fatal(err)
	}
	var r report
	if err := json.Unmarshal(stored, &r); err != nil || r.Format != reportFormat {
		t.Fatalf("got the format %d and %v", r.Format, err)
	}
	if again, _ := json.Marshal(r); !bytes.Equal(again, bytes.TrimSpace(stored)) {
		t.Errorf("it is read as %s", again)
	}
}
