package compare

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file recognises the differences that docs/compatibility.md lists.

// has reports whether the step's configuration holds a text.
func (t trial) has(text string) bool {
	for _, content := range t.files() {
		if strings.Contains(content, text) {
			return true
		}
	}
	return false
}

// uses reports whether the step has one of some flags.
func (t trial) uses(flags ...string) bool {
	return slices.ContainsFunc(t.Flags, func(flag string) bool { return slices.Contains(flags, strings.Split(flag, "=")[0]) })
}

func (t trial) fails() bool { return t.tofu.Exits[len(t.tofu.Exits)-1] == 1 }

// partsWays reports whether the engines do different things on purpose, so that nothing of the step can be compared.
func (t trial) partsWays() bool {
	onlyTofuSays := func(text string) bool {
		return strings.Contains(t.tofu.Errors, text) && !strings.Contains(t.loam.Errors, text)
	}
	return onlyTofuSays("This is a\nbug in OpenTofu") || onlyTofuSays("OPENTOFU CRASH") || onlyTofuSays("Cycle:") ||
		t.uses("-refresh-only") && t.has("enabled = true") && onlyTofuSays("from null value") ||
		t.uses("-destroy") && t.has("destroy = false") && strings.Contains(t.loam.Diff, "to forget") ||
		strings.Contains(t.loam.Diff, "triggered by a re-created object")
}

// skipsChanges reports whether OpenTofu applied only a part of what a partial plan showed, and Loam the rest too.
func (t trial) skipsChanges() bool {
	return t.uses("-target", "-exclude") && len(t.tofu.Ledger) < len(t.loam.Ledger) &&
		!slices.ContainsFunc(t.tofu.Ledger, func(change string) bool { return !slices.Contains(t.loam.Ledger, change) })
}

func (t trial) isDeliberate(d difference) bool {
	onlyLoam, onlyTofu := d.tofu == toJSON(nothing), d.loam == toJSON(nothing)
	under := func(name string) bool { return slices.Contains(d.path, name) }
	switch kind := d.kind(); {
	case kind == "exits":
		return t.uses("-refresh-only") && strings.Contains(t.tofu.Diff, "No changes.") && slices.Equal(t.loam.Exits, []int{0, 0, 0})
	case kind == "diff": // Loam hides the copies of a secret, and the JSON plan has shown that the marks are the same.
		return strings.Count(d.loam, "sensitive") > strings.Count(d.tofu, "sensitive")
	case d.path[0] != "plan" && t.skipsChanges():
		return true
	case under("check_results"):
		return (t.fails() || t.uses("-target", "-exclude")) && d.tofu == `"unknown"`
	case under("identity") || under("identity_schema_version"):
		return onlyLoam
	case kind == "state.resources":
		return onlyTofu && strings.Contains(d.tofu, `"instances":[]`)
	case under("create_before_destroy"):
		return onlyLoam && t.has("create_before_destroy = true") && t.actionOn(d) != `["no-op"]`
	case under("sensitive_attributes"):
		return onlyLoam && strings.Contains(t.tofu.Errors, "told to fail on delete")
	case under("planned_values") && under("sensitive_values"):
		return d.loam == "true" && (strings.Contains(t.actionOn(d), ",") || t.actionOn(d) == `["read"]`)
	case under("after_sensitive"):
		return d.loam == "true" && strings.Contains(t.actionOn(d), ",") && t.has("ignore_changes")
	case under("depends_on") || under("dependencies"):
		return onlyTofu && t.namesOnlyOrphans(d.tofu)
	}
	return false
}

// actionOn gives, as JSON, what OpenTofu planned for the instance at which a difference lies.
func (t trial) actionOn(d difference) string {
	at := max(slices.Index(d.path, "resources"), slices.Index(d.path, "resource_changes"))
	address := d.path[at+1]
	if d.path[0] == "state" {
		address = strings.TrimSuffix(address, ">") + strings.TrimPrefix(d.path[at+3], "<")
	}
	value := parse(t.tofu.Plan)
	for _, name := range []string{"resource_changes", address, "change", "actions"} {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return toJSON(value)
}

var inModule = regexp.MustCompile(`((?:module\.\w+\.)*)(data\.|ephemeral\.)?(\w+_\w+)\.(\w+)`)

// namesOnlyOrphans reports whether each resource in a text is in a module, and no longer declared.
func (t trial) namesOnlyOrphans(text string) bool {
	for _, match := range inModule.FindAllStringSubmatch(text, -1) {
		dir := strings.NewReplacer("module.", "", "2.", "/", "_gone.", "_gone/", ".", "/").Replace(match[1])
		header := map[string]string{"": "resource", "data.": "data", "ephemeral.": "ephemeral"}[match[2]] + ` "` + match[3] + `" "` + match[4] + `"`
		if match[1] == "" || strings.Contains(t.files()[path.Join(dir, "main.tf")], header) {
			return false
		}
	}
	return true
}

func isDeliberateCall(call string, tofu, loam result) bool {
	name, _, _ := strings.Cut(call, "(")
	return strings.Contains(tofu.failure, "panic in function") ||
		name == "cidrsubnets" && strings.Contains(call, "0.0.0.0/0") && loam.failure == "" ||
		name == "matchkeys" && strings.Contains(loam.value, "known after apply")
}
