package core

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/mark"
	"loam/internal/model/schema"
)

// locationSetting matches the names that providers commonly give the settings which decide where they look for
// objects. Only these go into a fingerprint: any other may be a credential that no schema marks as one.
var locationSetting = regexp.MustCompile(`(^|_)(region|zone|location|datacenter|project|account|subscription|tenant|` +
	`organization|org|owner|namespace|context|profile|role_arn|endpoint|host|hostname|server|address|url)(_id|_name)?$`)

// IsLocationSetting reports whether a name, such as region, suggests that its value says where an object is.
func IsLocationSetting(name string) bool { return locationSetting.MatchString(name) }

// LocationOf is the fingerprint for state.Notes.Location. It is empty if the provider
// has no such settings, or one of them is not known yet.
func LocationOf(settings *schema.Block, marked cty.Value) string {
	config, sensitive, ephemeral := mark.Split(marked)
	secret := slices.Concat(sensitive, ephemeral, settings.SensitivePaths(config))
	found, known := false, true
	var places []string
	_ = cty.Walk(config, func(path cty.Path, value cty.Value) (bool, error) {
		if slices.ContainsFunc(secret, path.Equals) {
			return false, nil
		}
		if len(path) == 0 {
			return true, nil
		}
		attribute, _ := path[len(path)-1].(cty.GetAttrStep)
		if value.Type() != cty.String || !IsLocationSetting(attribute.Name) {
			return true, nil
		}
		found = true
		known = known && value.IsKnown()
		// A URL may hold a password or a token.
		if value.IsKnown() && !value.IsNull() && !strings.ContainsAny(value.AsString(), "@?") {
			places = append(places, fmt.Sprintf("%s=%q", attribute.Name, value.AsString()))
		}
		return false, nil
	})
	if !found || !known {
		return ""
	}
	slices.Sort(places)
	hash := sha256.Sum256(fmt.Append(nil, places))
	return hex.EncodeToString(hash[:4])
}
