package web

import (
	"strings"
	"time"

	"loam/internal/server/base/store"
	"loam/internal/ui/term"
)

// sentence makes one of an error's text.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	if first := text[0]; 'a' <= first && first <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

func stamp(t store.Time) string { return t.UTC().Format(time.RFC3339) }

// ago says roughly how far an instant is from now, in either direction.
func ago(t store.Time) string {
	distance := time.Since(t.UTC())
	var span string
	switch size := distance.Abs().Round(time.Minute); {
	case size < time.Minute:
		return "just now"
	case size < time.Hour:
		span = term.Count(int(size/time.Minute), "minute")
	case size < 2*day:
		span = term.Count(int(size/time.Hour), "hour")
	case size < 100*day:
		span = term.Count(int(size/day), "day")
	default:
		return t.UTC().Format("2 Jan 2006")
	}
	if distance < 0 {
		return "in " + span
	}
	return span + " ago"
}

// clip shortens a text to so many characters.
func clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// isLong reports whether a value may not fit its line on a phone.
func isLong(value string) bool { return clip(value, 40) != value || strings.Contains(value, "\n") }

// badge is a state in a word or two. Its Tone is a class of the stylesheet.
type badge struct{ Tone, Text string }
