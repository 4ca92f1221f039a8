package web

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// refusal is a request that has failed. If it was a form, the form's page is drawn again, and refill puts this into it.
type refusal struct {
	status  int
	Message string
	// stale is set if the form was drawn from an older version.
	stale bool
	// Back is the page that the form was on, and action the path to which it was sent.
	Back, action string
	typed        url.Values
	// withheld names the fields whose values no page may have.
	withheld []string
}

var problemTitles = map[int]string{
	http.StatusForbidden:           "You may not do that",
	http.StatusNotFound:            "Nothing is here",
	http.StatusInternalServerError: "Something went wrong",
}

// Title heads a refusal that has no form to go back to.
func (r *refusal) Title() string {
	if title, ok := problemTitles[r.status]; ok {
		return title
	}
	return "That did not work"
}

// withhold keeps a field that holds a secret from coming back with a refusal. A password's field never does.
func (v *visit) withhold(name string) { v.withheld = append(v.withheld, name) }

func (v *visit) fail(err error) {
	r := &refusal{Back: v.referrer(), action: v.r.URL.Path, typed: v.r.PostForm, withheld: v.withheld}
	r.status, r.Message = v.describe(err)
	_, r.stale = errors.AsType[store.StaleError](err)
	if v.who != nil && len(r.typed) > 0 && v.redrawForm(r) {
		return
	}
	if v.respond(r.status, "problem", r.Title(), r) != nil {
		http.Error(v.w, r.Message, r.status)
	}
}

// describe logs what the user may not be told.
func (v *visit) describe(err error) (status int, message string) {
	status, message = fault.Describe(err)
	if status == http.StatusInternalServerError && v.Err() == nil {
		v.site.Log.Error("page failed", "route", v.r.Pattern, "error", err)
	}
	return status, message
}

// redrawForm answers with the page that a refused form was on. It reports false if that page is gone or unknown.
func (v *visit) redrawForm(r *refusal) (drawn bool) {
	request, err := http.NewRequestWithContext(v, http.MethodGet, r.Back, nil)
	if err != nil || path.Clean(request.URL.Path) != request.URL.Path {
		return false
	}
	pages := http.NewServeMux()
	for _, route := range v.site.Routes() {
		if route.Open || !strings.HasPrefix(route.Pattern, "GET ") {
			continue
		}
		pages.HandleFunc(route.Pattern, func(w http.ResponseWriter, request *http.Request) {
			again := &visit{Context: v, w: w, r: request, site: v.site, who: v.who, refusal: r}
			drawn = route.handle(again) == nil && again.answer.Location == ""
		})
	}
	if _, pattern := pages.Handler(request); pattern != "" {
		pages.ServeHTTP(v.w, request)
	}
	return drawn
}

// typedText is what was typed into one field.
type typedText struct{ Label, Text string }

// textFields are those that are worth keeping when their form is gone. None is a password's.
var textFields = []string{"name", "key", "value", "description", "working-directory", "message", "reason", "comment", "query", "source"}

// Texts lists what was typed, for a page that no longer has the form.
func (r *refusal) Texts() (texts []typedText) {
	for _, name := range textFields {
		if text := r.typed.Get(name); text != "" && r.edited(name) && !slices.Contains(r.withheld, name) {
			texts = append(texts, typedText{strings.ReplaceAll(name, "-", " "), text})
		}
	}
	return texts
}

// edited reports whether the user may have changed a field. Without the script, that is true of all.
func (r *refusal) edited(name string) bool {
	return !r.typed.Has(editedField) || slices.Contains(strings.Fields(r.typed.Get(editedField)), name)
}
