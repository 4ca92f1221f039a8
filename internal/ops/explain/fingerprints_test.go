package explain_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

func server(label string, lines ...string) string {
	return fmt.Sprintf("resource \"sim_server\" %q {\nname = %[1]q\n%s\n}\n", label, strings.Join(lines, "\n"))
}

// In each configuration the word SECRET, the variable x and the file secret.txt are given another secret.
// A digest of any of them would change with it.
func TestNoFingerprintDependsOnAnUnstoredSecret(t *testing.T) {
	t.Parallel()
	const x = `variable "x" {}` + "\n"
	provider := func(line string) string { return "provider \"sim\" {\n" + line + "\n}\n" + server("a") }
	for name, text := range map[string]string{
		"sensitive variable":       `variable "x" { sensitive = true }` + "\n" + server("a", "value = length(var.x) > 0"),
		"ephemeral variable":       `variable "x" { ephemeral = true }` + "\n" + server("a", "password_wo = var.x"),
		"unused variable":          x + `locals { unused = "SECRET${var.x}" }` + "\n" + server("a"),
		"write-only":               x + server("a", `password_wo = "SECRET${var.x}${file("secret.txt")}"`, "value = length(var.x) > 0"),
		"write-only by a local":    x + `locals { all = { a = "public", b = "SECRET${var.x}" } }` + "\n" + server("a", "value = local.all.a", "password_wo = local.all.b"),
		"write-only by each":       x + server("a", `for_each = { k = "SECRET${var.x}" }`, "password_wo = each.value"),
		"write-only by a module":   x + "module \"m\" {\nsource = \"./child\"\ngiven = \"SECRET${var.x}\"\n}\n",
		"file that is read twice":  x + server("a", `password_wo = file("secret.txt")`, `value = length(file("secret.txt")) > 0`),
		"stored only when enabled": x + server("a", "count = 0", "value = var.x") + server("b", "password_wo = var.x", "value = length(var.x) > 0"),
		"sensitive argument":       x + server("a", `secret = "SECRET${var.x}"`),
		"hash":                     x + `locals { l = "SECRET${var.x}" }` + "\n" + server("a", `value = sha256("SECRET${local.l}${file("secret.txt")}")`),
		"hash in a loop":           x + server("a", `value = join("", [for p in ["SECRET", var.x] : md5(p)])`),
		"hash in a dynamic block":  x + server("a", "dynamic \"rule\" {\nfor_each = [\"SECRET\", var.x]\ncontent { port = length(sha1(rule.value)) }\n}"),
		"sensitive function":       x + server("a", `value = length(sensitive("SECRET${var.x}")) > 0`),
		"named like a password":    x + `locals { db = { name = "n", password = "SECRET${var.x}" } }` + "\n" + server("a", "value = local.db.name"),
		"provider's token":         x + provider(`token = "SECRET${var.x}${file("secret.txt")}"`),
		"provider's other setting": x + provider(`login = "SECRET${var.x}"`),
		"part of a variable":       x + server("a", `value = split(":", "user:${var.x}")[0]`),
		"length of a variable":     x + server("a", "value = length(var.x) > 0"),
		"unused item":              x + `locals { db = { name = "name", word = "SECRET", other = var.x } }` + "\n" + server("a", "value = local.db.name"),
		"unused branch":            x + server("a", `value = 1 < 2 ? "stored" : "SECRET${var.x}"`),
		"unused default":           x + server("a", `value = coalesce("stored", "SECRET", var.x, file("secret.txt"))`),
		"part of a literal":        x + server("a", `value = substr("stored SECRET", 0, 6)`),
		"part of a file":           x + server("a", `value = jsondecode(file("login.json")).user`),
		"part of a template":       x + server("a", `value = templatefile("login.tpl", { unused = var.x })`),
		"compared variable":        x + server("a", `value = var.x == "production" ? "large" : "small"`),
		"module's default":         x + "module \"m\" { source = \"./defaults\" }\n",
		"provisioner":              x + server("a", "value = length(var.x) > 0", `provisioner "local-exec" { command = "SECRET${var.x}" }`),
	} {
		inputsWith := func(secret string) string {
			l := newLab(t, newMemoryCloud(false))
			l.write("main.tf", strings.ReplaceAll(text, "SECRET", secret))
			l.write("child/main.tf", `variable "given" {}`+"\n"+server("a", "password_wo = var.given", "value = length(var.given) > 0"))
			l.write("secret.txt", secret)
			l.write("login.json", `{"user": "stored", "word": "`+secret+`"}`)
			l.write("login.tpl", "stored%{if false}"+secret+"%{endif}")
			l.write("defaults/main.tf", `variable "given" { default = "`+secret+`" }`+"\n"+server("a", "value = length(var.given) > 0"))
			l.inputs["x"] = cty.StringVal(secret)
			subject := l.plan(plan.Options{})
			if name == "provisioner" { // It is not to run.
				return fmt.Sprint(subject.Plan.Inputs)
			}
			l.checkDiags(l.apply(subject))
			return fmt.Sprint(l.state().History.Inputs)
		}
		if one, other := inputsWith("hunter2"), inputsWith("letmein"); one == "map[]" || one != other {
			t.Errorf("%s: the fingerprints are %v with one secret, and %v with another", name, one, other)
		}
	}
}

// largeConfigurations have n objects that are as small as any can be.
func largeConfigurations(n int) map[string]string {
	const site = `variable "site" { default = "north" }` + "\n"
	var blocks strings.Builder
	for i := range n {
		fmt.Fprintf(&blocks, "resource \"terraform_data\" \"r%d\" {\ninput = { n = %[1]d, site = var.site }\ntriggers_replace = %[1]d\n}\n", i)
	}
	return map[string]string{
		"blocks":    site + blocks.String(),
		"instances": site + fmt.Sprintf("resource \"terraform_data\" \"r\" {\ncount = %d\ninput = var.site\n}\n", n),
	}
}

func TestTheRecordIsATenthOfAStateAtMost(t *testing.T) {
	t.Parallel()
	for name, text := range largeConfigurations(1000) {
		l := newLab(t, newMemoryCloud(false))
		l.write("main.tf", text)
		l.converge()
		var file struct{ Loam json.RawMessage }
		l.check(json.Unmarshal(l.stored, &file))
		t.Logf("%s: %d bytes of %d", name, len(file.Loam), len(l.stored))
		if !bytes.Contains(file.Loam, []byte("history")) || 10*len(file.Loam) > len(l.stored)-len(file.Loam) {
			t.Errorf("%s: the record has %d bytes of %d", name, len(file.Loam), len(l.stored))
		}
	}
}

func TestAnApplyWithoutChangesWritesOnlyToCorrectTheRecord(t *testing.T) {
	t.Parallel()
	l := newLab(t, newMemoryCloud(false))
	l.write("main.tf", `variable "x" {}`+"\n"+`data "sim_object" "d" { id = "d" }`+"\n"+`output "o" { value = 1 }`+"\n"+server("a", "value = lower(var.x)")+server("b"))
	l.cloud.setValue("d", "read")
	l.inputs["x"] = cty.StringVal("one")
	l.converge()
	writes := func(change func()) bool {
		change()
		before := l.stored
		l.converge()
		return !bytes.Equal(before, l.stored)
	}
	if writes(func() { l.write("main.tf", "# A comment.\n"+l.files["main.tf"]) }) {
		t.Error("a comment made the apply write the state")
	}
	if writes(func() { l.applyOnly("sim_server.b") }) {
		t.Error("a targeted apply without changes made the next one write the state")
	}
	if !writes(func() { l.inputs["x"] = cty.StringVal("ONE") }) {
		t.Error("the state was left with the fingerprint of an earlier value")
	}
	if writes(l.dropRecord) {
		t.Error("the state of another engine was written only to add a record")
	}
}

// BenchmarkApply plans and applies 5,000 new objects. Its CPU profile shows the share of the fingerprints.
func BenchmarkApply(b *testing.B) {
	for name, text := range largeConfigurations(5000) {
		b.Run(name, func(b *testing.B) {
			l := newLab(b, newMemoryCloud(false))
			l.write("main.tf", text)
			for b.Loop() {
				tree, diags := (&config.Loader{Env: l.env}).Load(".")
				l.checkDiags(diags)
				e, _ := l.engine(tree)
				p, diags := e.Plan(b.Context(), state.New(), engine.Request{})
				l.checkDiags(diags)
				recorder := &state.Memory{}
				l.checkDiags(e.Apply(b.Context(), p, nil, recorder))
				l.store(recorder.State)
			}
		})
	}
}
