package compare

import (
	"fmt"
	"slices"
	"strings"
)

func (m *module) resource(name, label string) {
	kind := m.kindOf(name)
	written := label + m.pick(name+" label", "", "", "2")
	d := declared{kind + "." + written, m.repetition(name)}
	r := block(fmt.Sprintf("resource %q %q", kind, written))
	var ignorable []string
	switch kind {
	case "terraform_data":
		r.add(arg("input", "%s", m.text(name+" input")), arg("triggers_replace", "%s", m.text(name+" triggers")))
		ignorable = []string{"[input]", "[triggers_replace]"}
	case "sim_nested":
		r.add(m.nestedArguments(name)...)
		ignorable = []string{"[set, set_block]", "[list[0].key, single]", `[map["k"], any]`, "[list_block[0].mode, outer]"}
	default:
		r.add(m.objectArguments(name, label, d)...)
		ignorable = []string{"[value]", "[name]", `[tags["a"]]`, "[tags, size]", "[secret, value]"}
	}
	if kind == "sim_server" {
		r.add(m.rules(name)...)
	}
	if m.hasAlias && kind != "terraform_data" && m.has(name+" alias", 35) {
		r.add(arg("provider", "%s", m.alias(name)))
	}
	if m.has(name+" provisioner", 5) {
		r.add(block(`provisioner "local-exec"`, arg("command", "%s", m.pick(name+" command", `"exit 0"`, `"exit 1"`)),
			arg("when", "%s", m.pick(name+" when", "create", "destroy")), arg("on_failure", "%s", m.pick(name+" on_failure", "fail", "fail", "continue"))))
	}
	m.finish(name, d, r, m.lifecycle(name, d, ignorable))
	m.offerResource(kind, d)
	for _, key := range d.keys {
		m.instances = append(m.instances, d.address+key)
	}
	if len(d.keys) > 0 {
		m.adopt(d.address + d.keys[0])
	}
}

// kindOf keeps to one family of types, between which an object can be moved.
func (m *module) kindOf(name string) string {
	if m.made[name+" family"] == "" {
		m.made[name+" family"] = m.any("terraform_data", "sim_nested", "sim_nested", "cloud", "cloud", "cloud", "cloud", "cloud", "cloud")
	}
	switch family := m.made[name+" family"]; {
	case family == "terraform_data" || family == "sim_nested" && !m.legacy:
		return family
	case m.legacy: // it cannot move objects
		return map[bool]string{true: "sim_object", false: "sim_server"}[family == "cloud"]
	default:
		return m.pick(name+" type", "sim_object", "sim_object", "sim_object", "sim_server")
	}
}

func (m *module) offerResource(kind string, d declared) {
	switch kind {
	case "terraform_data":
		m.offerAttribute(d, "output", true)
	case "sim_nested":
		m.offerAttribute(d, "any", true)
	default:
		m.offerAttribute(d, "id", false)
		m.offerAttribute(d, m.pick(m.dir+d.address+" offers", "value", "name", "secret"), true)
		m.offerAttribute(d, "revision", false)
	}
}

// objectArguments gives each instance a name of its own, so that its id does not depend on the order of creation.
func (m *module) objectArguments(name, label string, d declared) []item {
	variant := m.pick(name+" name", "", "", "_")
	if m.has(name+" name refers", 20) {
		variant = fmt.Sprintf("_${substr(md5(%s), 0, 2)}", m.text(name+" name text"))
	}
	args := []item{arg("name", `"${var.prefix}%s%s%s"`, label, d.suffix(), variant)}
	optional := func(argument string, percent int, value string) {
		if m.has(name+" "+argument, percent) {
			args = append(args, arg(argument, "%s", value))
		}
	}
	optional("value", 80, m.ownText(name+" value", d))
	optional("secret", 20, m.text(name+" secret"))
	optional("size", 15, m.pick(name+" size", "1", "2", "null"))
	optional("tags", 30, fmt.Sprintf(m.pick(name+" tags", "{ a = %s }", `{ a = "1", b = %s }`, `%s == "v1" ? {} : { b = "2" }`), m.text(name+" tag")))
	failure := m.pick(name+" fail", `"create"`, `"update"`, `"delete"`, `"delete"`, `"create_partial"`, `"create_partial"`, `"inconsistent"`)
	if len(d.keys) > 1 {
		failure = fmt.Sprintf("%s == %s ? %s : null", d.key, strings.Trim(d.keys[1], "[]"), failure)
	}
	optional("fail", 7+5*m.number, failure)
	if m.has(name+" ephemeral", 5) {
		m.add(block(fmt.Sprintf(`ephemeral "sim_token" %q`, label), arg("name", "%s", m.text(name+" token"))))
		args = append(args, arg("password_wo", "ephemeral.sim_token.%s.value", label))
	}
	return args
}

// ownText is like text, but a repeated resource may pair its instances with those of another.
func (m *module) ownText(name string, d declared) string {
	for _, other := range m.earlier {
		if d.key != "" && other.key == d.key && !strings.Contains(other.address, "terraform_data") && m.has(name+" pairs "+other.address, 50) {
			return fmt.Sprintf(`try(%s[%s].id, "unpaired")`, other.address, d.key)
		}
	}
	return m.text(name)
}

func (m *module) rules(name string) []item {
	rule := block("rule", arg("port", "%s", m.pick(name+" port", "80", "443")), arg("key", "%s", m.text(name+" rule key")))
	switch m.pick(name+" rules", "none", "one", "two", "dynamic") {
	case "one":
		return []item{rule}
	case "two":
		return []item{block("rule", arg("port", "22")), rule}
	case "dynamic":
		return []item{m.dynamic(name, "rule", rule.Body)}
	}
	return nil
}

// dynamic makes blocks from a collection that may be unknown or sensitive.
func (m *module) dynamic(name, kind string, body []item) item {
	each := fmt.Sprintf(m.pick(name+" each", "[%s]", `["x", %s]`, `split("-", %s)`), m.text(name+" each text"))
	return block(fmt.Sprintf("dynamic %q", kind), arg("for_each", "%s", each), block("content", body...))
}

func (m *module) nestedArguments(name string) []item {
	args := []item{arg("any", "%s", m.text(name+" any"))}
	for _, kind := range []string{"single", "list", "set", "map"} {
		if at := name + " " + kind; m.has(at, 30) {
			shape := map[string]string{"single": "%s%.0s", "list": "[%s, %s]", "set": "[%s, %s]", "map": "{ k = %s, l = %s }"}[kind]
			args = append(args, arg(kind, shape, object(m.element(at+" 0")), object(m.element(at+" 1"))))
		}
	}
	for _, kind := range []string{"list_block", "set_block", "outer"} {
		for _, at := range []string{name + " " + kind + " 0", name + " " + kind + " 1"} {
			if !m.has(at, 25) {
				continue
			}
			b := block(kind, m.element(at)...)
			if kind == "outer" && m.has(at+" inner", 70) {
				b.add(block("inner", m.element(at+" inner")...))
			}
			if m.has(at+" dynamic", 15) {
				b = m.dynamic(at, kind, slices.Concat([]item{arg("key", "%s.value", kind)}, b.Body[1:]))
			}
			args = append(args, b)
		}
	}
	if m.has(name+" single_block", 20) {
		args = append(args, block("single_block", arg("key", "%s", m.text(name+" single_block key"))))
	}
	return args
}

func (m *module) element(name string) []item {
	fields := []item{arg("key", "%s", m.text(name+" key"))}
	for _, field := range []string{"mode", "secret"} {
		if m.has(name+" "+field, 25) {
			fields = append(fields, arg(field, "%s", m.text(name+" "+field)))
		}
	}
	return fields
}

func object(fields []item) string {
	return "{ " + strings.ReplaceAll(strings.TrimSpace(source(fields)), "\n", ", ") + " }"
}

func (m *module) lifecycle(name string, d declared, ignorable []string) (settings []item) {
	if m.has(name+" create_before_destroy", 22) {
		settings = append(settings, arg("create_before_destroy", "%t", m.has(name+" really", 90)))
	}
	if m.has(name+" prevent_destroy", 2) {
		settings = append(settings, arg("prevent_destroy", "true"))
	}
	if m.has(name+" ignore_changes", 20) {
		settings = append(settings, arg("ignore_changes", "%s", m.pick(name+" ignored", append(ignorable, "all")...)))
	}
	if triggers := m.triggers(d); triggers != nil && m.has(name+" replace_triggered_by", 20) {
		settings = append(settings, arg("replace_triggered_by", "[%s]", m.pick(name+" trigger", triggers...)))
	}
	if m.has(name+" precondition", 6) {
		settings = append(settings, m.condition(name, "precondition", "var.prefix"))
	}
	if strings.HasPrefix(d.address, "sim_object") && m.has(name+" postcondition", 8) {
		settings = append(settings, m.condition(name, "postcondition", m.pick(name+" self", "self.value", "tostring(self.revision)")))
	}
	return settings
}

func (m *module) triggers(d declared) (all []string) {
	for _, other := range m.earlier {
		if strings.HasPrefix(other.address, "module.") || strings.HasPrefix(other.address, "data.") || len(other.keys) == 0 {
			continue
		}
		all = append(all, other.address, other.address+other.keys[0])
		if strings.HasPrefix(other.address, "sim_object") {
			all = append(all, other.address+other.keys[0]+".value", other.address+other.keys[0]+".id")
		}
		if d.key != "" && slices.Equal(d.keys, other.keys) {
			all = append(all, other.address+"["+d.key+"]")
		}
	}
	return all
}

func (m *module) data(name, label string) {
	d := declared{"data.sim_object." + label, m.repetition(name)}
	var lifecycle []item
	if m.has(name+" postcondition", 12) {
		lifecycle = append(lifecycle, m.condition(name, "postcondition", "self.value"))
	}
	m.finish(name, d, block(fmt.Sprintf(`data "sim_object" %q`, label), arg("id", "%s", m.pick(name+" id", m.ids...))), lifecycle)
	m.offerAttribute(d, "id", false)
	offered := m.pick(name+" offers", "value", "value", "secret")
	m.offerAttribute(d, offered, offered == "secret")
}
