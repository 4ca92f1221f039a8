package diag

import (
	"errors"
	"net/url"
	"strings"
)

// Sentence gives an error's text a capital letter.
func Sentence(err error) string {
	text := err.Error()
	if text != "" && 'a' <= text[0] && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// WithoutURL drops the address that net/http puts in its errors, whose path or query may be a secret.
func WithoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
