package view

import (
	"loam/internal/event"
	"loam/internal/view/secret"
)

// lost is the secrets without a mark that are to be hidden.
func (o Options) lost() *secret.Lost {
	if o.ShowSensitive {
		return nil
	}
	return o.Lost
}

// redact takes all known secrets out of a text that another program may have written.
func (o Options) redact(text string) string {
	if o.ShowSensitive {
		return text
	}
	return o.Told.Redact(o.Lost.Redact(text))
}

// hideIn takes lost secrets out of an event. An id that holds one is left out, as a sensitive id is.
func (o Options) hideIn(e event.Event) event.Event {
	if o.lost().In(e.ID) {
		e.IDKey, e.ID = "", ""
	}
	e.Line = o.redact(e.Line)
	return e
}
