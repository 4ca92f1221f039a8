package compare

import (
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// This file recognises the differences that docs/compatibility.md lists or links to.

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

func (t trial) isPartial() bool { return t.uses("-target", "-exclude") }

func (t trial) fails() bool { return t.tofu.Exits[len(t.tofu.Exits)-1] == 1 }

func (t trial) onlyTofuSays(text string) bool {
	return strings.Contains(t.tofu.Errors, text) && !strings.Contains(t.loam.Errors, text)
}

// reasonFor names the entry of docs/compatibility.md that a difference falls under, if there is one.
func (t trial) reasonFor(d difference) string {
	applied := d.path[0] != "plan" && d.path[0] != "diff"
	breaksDown := t.onlyTofuSays("This is a\nbug in OpenTofu") || t.onlyTofuSays("OPENTOFU CRASH") || t.onlyTofuSays("Cycle:")
	switch {
	// After these the plans differ, and so nothing of the step can be compared.
	case t.uses("-refresh-only") && t.has("enabled = true") && t.onlyTofuSays("from null value"):
		return "refresh of an enabled resource"
	case t.uses("-destroy") && t.has("destroy = false") && strings.Contains(t.loam.Diff, "to forget"):
		return "destroy forgets"
	case strings.Contains(t.loam.Diff, "triggered by a re-created object"):
		return "re-created trigger"
	case t.waitsForEphemeral():
		return "read after an ephemeral resource"
	case t.onlyTofuSays("Ambiguous move statements") && t.has("from = module."):
		return "implied move"
	case t.uses("-destroy") && t.fails() && len(t.loam.Ledger) == 0 && inProvider.MatchString(t.tofu.Errors) && inProvider.MatchString(t.loam.Errors):
		return "destroy without a provider"
	case d.path[0] == "exits" && t.onlyTofuSays("Failed to marshal plan") && len(t.loam.Exits) == 3:
		samePlanExit := t.tofu.Exits[0] == t.loam.Exits[0] || t.exitsWithoutChanges()
		return when(samePlanExit && slices.Equal(t.tofu.Exits[1:], []int{1, t.loam.Exits[2]}), "JSON plan after a change of type")
	case breaksDown && (applied || t.Direct):
		return "crash or cycle"
	case applied && t.isPartial() && (t.skipsChanges() || t.skipsResource(d)):
		return "skipped changes"
	case applied && t.keepsMovedOrphan():
		return "orphan of a move"
	case d.path[0] == "exits" && t.uses("-refresh-only") && slices.Equal(t.tofu.Exits, []int{0, 0, 0}):
		return when(strings.Contains(t.loam.Diff, "moved ") && slices.Equal(t.loam.Exits, []int{2, 0, 0}), "exit after a move")
	case d.path[0] == "exits":
		return when(t.exitsWithoutChanges(), "exit without changes")
	case d.path[0] == "diff":
		return t.reasonForLines(d)
	default:
		return t.reasonForField(d)
	}
}

// exitsWithoutChanges reports whether OpenTofu said "No changes" in a mode where it may then exit with 2, and Loam exited with 0.
func (t trial) exitsWithoutChanges() bool {
	return t.uses("-refresh-only", "-destroy") && strings.Contains(t.tofu.Diff, "No changes.") && slices.Equal(t.loam.Exits, []int{0, 0, 0})
}

var inProvider = regexp.MustCompile(`Invalid index\s+on .* in provider`)

func when(applies bool, reason string) string {
	if applies {
		return reason
	}
	return ""
}

func (t trial) reasonForLines(d difference) string {
	switch {
	case d.tofu == "[]" && t.movesType(d):
		return "drift of another type"
	case strings.Count(d.loam, "sensitive") > strings.Count(d.tofu, "sensitive"): // The JSON plan shows that the marks are the same.
		return "copied secret"
	case strings.Contains(d.path[1], "will not be destroyed"):
		return when(strings.ReplaceAll(d.tofu, " -> null", "") == d.loam, "forgotten attributes")
	default:
		return when(unknownBlocks.MatchString(d.loam), "unknown blocks")
	}
}

var unknownBlocks = regexp.MustCompile(`"\+ \w+ \(known after apply\)"`)

// reasonForField is for a difference within a JSON plan or a state.
func (t trial) reasonForField(d difference) string {
	onlyLoam, onlyTofu := d.tofu == toJSON(nothing), d.loam == toJSON(nothing)
	under := func(name string) bool { return slices.Contains(d.path, name) }
	switch {
	case slices.ContainsFunc([]string{"identity", "identity_schema_version", "before_identity", "after_identity"}, under):
		return when(onlyLoam, "identity")
	case under("terraform_version"):
		return "language level"
	case under("resource_drift"):
		return when(onlyLoam && t.movesType(d), "drift of another type")
	case under("check_results") && d.tofu == `"error"`:
		return when(d.loam == `"unknown"` && t.has("enabled = true") && t.onlyTofuSays("self is null"), "postcondition after a failed create")
	case under("check_results") && d.tofu == `"pass"`:
		return when(d.loam == `"unknown"` && t.has(`ephemeral "`) && strings.Contains(d.path[2], ".output."), "output for an unused ephemeral resource")
	case under("check_results"):
		return when((t.fails() || t.isPartial() || strings.Contains(d.path[2], ".output.")) && (d.tofu == `"unknown"` || d.tofu == "null"), "result of a condition")
	case t.uses("-refresh-only") && t.has("enabled = true") && (under("outputs") || under("output_changes") || under("relevant_attributes")):
		return "refresh of an enabled resource"
	case d.path[0] == "state" && under("outputs") && t.isPartial():
		planned := at(parse(t.tofu.Plan), "output_changes", d.path[2]) != nil
		return when(t.leaves(t.tofu, d.path[1:3]) || !planned && t.leaves(t.loam, d.path[1:3]), "output after a partial apply")
	case under("outputs") && under("type"):
		return when(t.uses("-refresh-only") && d.tofu == `"dynamic"`, "type of a missing object")
	case onlyLoam && t.uses("-destroy") && t.has(`ephemeral "`) && d.path[0] == "plan":
		return when(under("relevant_attributes") || under("prior_state") && strings.Contains(d.loam, `"mode":"data"`), "read after an ephemeral resource")
	case d.kind() == "state.resources" && onlyTofu && t.fails() && t.forgets(d.path[2]):
		return "forget despite a failure"
	case d.kind() == "state.resources":
		return when(onlyTofu && strings.Contains(d.tofu, `"instances":[]`), "resource without instances")
	case onlyTofu && under("prior_state") && d.path[len(d.path)-2] == "child_modules":
		return when(!strings.Contains(d.tofu, `"resources"`), "resource without instances")
	case under("create_before_destroy") && onlyLoam:
		return when(t.has("create_before_destroy = true") && (t.actionOn(d) != `["no-op"]` || t.has("import {")), "create_before_destroy at once")
	case under("create_before_destroy"):
		return when(t.has(`provider "sim"`) && strings.Contains(t.before.State, "create_before_destroy"), "create_before_destroy through a provider")
	case under("sensitive_attributes"):
		return when(onlyLoam && strings.Contains(t.tofu.Errors, "told to fail on delete"), "mark after a failed delete")
	case under("planned_values") && under("sensitive_values"):
		return when(d.loam == "true" && (strings.Contains(t.actionOn(d), ",") || t.actionOn(d) == `["read"]`), "marks of planned values")
	case under("after_sensitive"):
		return when(d.loam == "true" && strings.Contains(t.actionOn(d), ",") && t.has("ignore_changes"), "mark of an ignored value")
	case (under("depends_on") || under("dependencies")) && onlyLoam:
		return when(t.uses("-refresh-only") && strings.HasPrefix(d.loam, `"data.`), "read that waits in a refresh")
	case under("depends_on") || under("dependencies"):
		return when(onlyTofu && t.namesOnlyOrphans(d.tofu), "dependency on an orphan")
	}
	return ""
}

// forgets reports whether OpenTofu planned to forget a resource, which is named as in the path of a difference.
func (t trial) forgets(resource string) bool {
	heading := `# ` + regexp.QuoteMeta(strings.Trim(resource, "<>")) + `(\[.*\])? will be removed from`
	return regexp.MustCompile(heading).MatchString(t.tofu.Diff)
}

// skipsChanges reports whether OpenTofu applied only a part of what a partial plan showed, and Loam the rest too.
func (t trial) skipsChanges() bool {
	return len(t.tofu.Ledger) < len(t.loam.Ledger) &&
		!slices.ContainsFunc(t.tofu.Ledger, func(change string) bool { return !slices.Contains(t.loam.Ledger, change) })
}

// skipsResource is like skipsChanges, for a resource that the cloud does not see: it is stored with no new values.
func (t trial) skipsResource(d difference) bool {
	if !strings.HasPrefix(d.kind(), "state.resources") || !strings.Contains(t.tofu.Diff, "# "+strings.Trim(d.path[2], "<>")) {
		return false
	}
	before, after := at(parse(t.before.State), d.path[1:3]...), at(parse(t.tofu.State), d.path[1:3]...)
	instances, _ := at(after, "instances").(map[string]any)
	for key, instance := range instances {
		if !reflect.DeepEqual(at(instance, "attributes"), at(before, "instances", key, "attributes")) {
			return false
		}
	}
	return true
}

// leaves reports whether an engine left a place in the state as it was.
func (t trial) leaves(o outcome, place []string) bool {
	return reflect.DeepEqual(at(parse(o.State), place...), at(parse(t.before.State), place...))
}

var movedOrphan = regexp.MustCompile(`will be destroyed\n.*\n  # \(moved from`)

// keepsMovedOrphan reports whether a failure held back, only in Loam, the delete of an object that has moved.
func (t trial) keepsMovedOrphan() bool {
	const eachObject = `"attributes":`
	return t.fails() && movedOrphan.MatchString(t.tofu.Diff) && strings.Count(t.loam.State, eachObject) > strings.Count(t.tofu.State, eachObject)
}

// waitsForEphemeral reports whether only OpenTofu puts off a read, in a configuration with an ephemeral resource.
func (t trial) waitsForEphemeral() bool {
	const pending = "(depends on a resource or a module with changes pending)"
	return t.has(`ephemeral "`) && strings.Count(t.tofu.Diff, pending) > strings.Count(t.loam.Diff, pending)
}

var move = regexp.MustCompile(`from = (sim_\w+)\..*\nto = (?:module\.\S+\.)?(sim_\w+)(\.\w+)`)

// movesType reports whether a difference names a resource to which an object of another type moves.
func (t trial) movesType(d difference) bool {
	for _, content := range t.files() {
		for _, m := range move.FindAllStringSubmatch(content, -1) {
			if m[1] != m[2] && strings.Contains(strings.Join(d.path, "")+d.loam, m[2]+m[3]) {
				return true
			}
		}
	}
	return false
}

// actionOn gives, as JSON, what OpenTofu planned for the instance at which a difference lies.
func (t trial) actionOn(d difference) string {
	i := max(slices.Index(d.path, "resources"), slices.Index(d.path, "resource_changes"))
	address := d.path[i+1]
	if d.path[0] == "state" && len(d.path) > i+3 {
		address = strings.TrimSuffix(address, ">") + strings.TrimPrefix(d.path[i+3], "<")
	}
	return toJSON(at(parse(t.tofu.Plan), "resource_changes", address, "change", "actions"))
}

// at follows names into a document, and gives nil where they lead nowhere.
func at(value any, names ...string) any {
	for _, name := range names {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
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
	isUnknown := func(r result) bool { return strings.HasPrefix(r.value, "[ (known after apply)") }
	switch {
	case strings.Contains(tofu.failure, "panic in function") || strings.Contains(loam.failure, "than the limit of"):
		return true
	case name == "cidrsubnets":
		return (strings.Contains(call, "0.0.0.0/0") || strings.Contains(tofu.failure, "32 bits")) && loam.failure == ""
	case strings.Contains(call, "contains(") && strings.Contains(tofu.failure, `\"value\" parameter: argument must not be null`):
		return true
	case strings.HasPrefix(tofu.value, "[ (sensitive value)") && strings.Contains(call, " == ") && strings.Contains(call, "null"):
		return loam.failure == "" // A comparison with null does not take the marks of the other side's parts.
	case name == "cidrsubnet" || name == "cidrhost":
		return loam.failure != "" && outsideNetwork.MatchString(call)
	case name == "matchkeys":
		return strings.Contains(loam.value, "known after apply")
	case strings.HasPrefix(loam.failure, "Invalid index"):
		return isUnknown(tofu) && strings.Contains(call, "? null : {")
	default: // cty compares the attributes of objects in random order, and stops at one that is unknown or unequal.
		return equalObjects.MatchString(call) && isUnknown(tofu) != isUnknown(loam) && tofu.failure+loam.failure == ""
	}
}

var (
	outsideNetwork = regexp.MustCompile(`^cidrsubnet\(.*,.*,.*-\d|1e25`)
	equalObjects   = regexp.MustCompile(`\}[])]* == `)
)
