package web

import (
	"cmp"
	"net/url"

	"loam/internal/server/base/outbound"
)

// editWebhook reads the fields of the template "webhook". No page shows more of an address than its host, since the rest
// may be a secret. So a field that is left empty keeps what is stored.
func editWebhook(v *visit, hook *outbound.Webhook) {
	v.withhold("url")
	if v.checked("no-key") {
		hook.Key = ""
	}
	hook.URL, hook.Key = cmp.Or(v.trimmed("url"), hook.URL), cmp.Or(v.field("signing-key"), hook.Key)
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}

// option is a checkbox that stands for one value of a list. Its field is named by that value.
type option struct {
	Name, Label string
	Checked     bool
}
