package flow

import (
	"strings"
	"testing"
	"time"

	"loam/internal/server/vcs/forge"
)

func TestOnlyAWholeCommentIsACommand(t *testing.T) {
	for body, want := range map[string]bool{
		"loam apply": true, " Loam  apply\r\n": true, "loam allow 0123": true,
		"> loam apply": false, "do not loam apply": false, "loam apply\nis what I would not do": false, "`loam apply`": false, "loam is good": false, "loam": false,
	} {
		if _, got := parseCommand(forge.Comment{Body: body}); got != want {
			t.Errorf("%q gives %v", body, got)
		}
	}
}

func TestAnEditedCommentIsRefused(t *testing.T) {
	written := time.Unix(1_000_000, 0)
	cmd, _ := parseCommand(forge.Comment{Body: "loam apply", CreatedAt: written, UpdatedAt: written.Add(2 * time.Second)})
	if _, err := (&syncer{}).judge(t.Context(), &Request{}, forge.Request{}, cmd); err == nil || !strings.Contains(err.Error(), "has been edited") {
		t.Errorf("got %v", err)
	}
}
