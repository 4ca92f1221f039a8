package diff

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"loam/internal/base/addr"
	"loam/internal/base/base64text"
	"loam/internal/model/plan"
)

// record is an element of a long value. Its words tell whether it is planted.
type record struct{ Name, Effect, Action string }

// plant returns a list of records before and after some edits, and the words that come or go. A third of the records are all equal.
func plant(random *rand.Rand, size, edits int) (before, after []record, words []string) {
	for i := range size {
		before = append(before, record{fmt.Sprint("name", i, "x"), "allow", fmt.Sprint("get", i, "x")})
		if random.IntN(3) == 0 {
			before[i] = record{"same", "allow", "same"}
		}
	}
	places := random.Perm(size)[:edits]
	for i := range before {
		word := fmt.Sprint("planted", i, "x")
		if !slices.Contains(places, i) {
			after = append(after, before[i])
			continue
		}
		words = append(words, word)
		switch random.IntN(3) {
		case 0:
			after = append(after, record{word, "deny", "new"}, before[i])
		case 1:
			before[i].Action = word
		default:
			after = append(after, record{before[i].Name, "allow", word})
		}
	}
	return before, after, words
}

func spell(records []record, format string) string {
	var b strings.Builder
	for _, r := range records {
		fmt.Fprintf(&b, format, r.Name, r.Effect, r.Action)
	}
	return b.String()
}

func asJSON(v any) string {
	document, _ := json.Marshal(v)
	return string(document)
}

const yamlItem = "  - name: %s\n    effect: %s\n    action: %s\n"

// longForms gives each way to hold records, as the attribute of a crate.
var longForms = map[string]func(records []record, isAfter bool) (string, any){
	"script": func(r []record, _ bool) (string, any) { return "text", spell(r, "run %s --%s %s\n") },
	"line":   func(r []record, _ bool) (string, any) { return "text", spell(r, "%s=%s:%s, ") },
	"JSON":   func(r []record, _ bool) (string, any) { return "text", asJSON(map[string]any{"Statement": r}) },
	"YAML":   func(r []record, _ bool) (string, any) { return "text", "rules:\n" + spell(r, yamlItem) },
	"YAML laid out anew": func(r []record, isAfter bool) (string, any) {
		if isAfter {
			return "text", "\"rules\":\n" + spell(r, "- {name: '%s', effect: %s, action: %s}\n")
		}
		return "text", "rules:\n" + spell(r, yamlItem)
	},
	"script in JSON": func(r []record, _ bool) (string, any) { return "text", asJSON([]string{"sh", spell(r, "%s %s %s\n")}) },
	"Base64": func(r []record, _ bool) (string, any) {
		return "text", base64text.Text{Decoded: spell(r, "%s %s %s\n")}.Encode()
	},
	"compressed JSON": func(r []record, _ bool) (string, any) {
		return "text", base64text.Text{Decoded: asJSON(r), Compressed: true}.Encode()
	},
	"strings": func(r []record, _ bool) (string, any) { return "list", strings.Fields(spell(r, "%s-%s-%s ")) },
	"objects": func(r []record, _ bool) (string, any) { return "any", r },
	"blocks":  func(r []record, _ bool) (string, any) { return "row", asItems(r) },
}

func asItems(records []record) (items []map[string]string) {
	for _, one := range records {
		items = append(items, map[string]string{"key": one.Name, "mode": one.Action})
	}
	return items
}

// crate is an object with one attribute, given as what encodes to its JSON.
func crate(t testing.TB, name string, content any) plan.Value {
	document := []byte(asJSON(map[string]any{name: content}))
	ty, _ := ctyjson.ImpliedType(document)
	v, _ := ctyjson.Unmarshal(document, ty)
	v, err := schemas().Resource(crates, addr.Resource{Type: "fruit_crate"}).Coerce(v)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Value{Value: v}
}

func updateOf(t testing.TB, form string, before, after []record) *plan.Plan {
	c := change(t, "fruit_crate.a", plan.Update, `{}`, `{}`)
	name, was := longForms[form](before, false)
	_, is := longForms[form](after, true)
	c.Before, c.After = crate(t, name, was), crate(t, name, is)
	return &plan.Plan{Changes: []*plan.Change{c}}
}

var changedLine = regexp.MustCompile(`(?m)^ {6,}[-+~] .*$`)

func TestEveryPlantedEditIsShownAndLittleElse(t *testing.T) {
	for form := range longForms {
		for seed := range uint64(12) {
			random := rand.New(rand.NewPCG(seed, 16))
			size, edits := 50+random.IntN(200), 1+random.IntN(4)
			if seed == 0 { // Past the limits of every table.
				size, edits = 1600, 120
			}
			before, after, planted := plant(random, size, edits)
			got := drawn(t, updateOf(t, form, before, after), Options{})
			changed := changedLine.FindAllString(got, -1)
			for _, word := range planted {
				if !strings.Contains(strings.Join(changed, "\n"), word) {
					t.Fatalf("%s, seed %d: %s is in no changed line:\n%s", form, seed, word, got)
				}
			}
			if form == "blocks" { // A few that shift are paired by index.
				edits += 4
			}
			if len(changed) > 4+7*edits || strings.Count(got, "\n") > 25+20*edits || len(got) > 700+700*edits {
				t.Fatalf("%s, seed %d: %d edits take %d bytes, with %d changed lines:\n%.5000s", form, seed, edits, len(got), len(changed), got)
			}
		}
	}
}

func TestElementsThatAllChangeKeepTheirPartners(t *testing.T) {
	for _, size := range []int{20, 500} {
		var before, after []record
		for i := range size {
			before = append(before, record{fmt.Sprint(i), "allow", "get"})
			after = append(after, record{fmt.Sprint(i), "allow", "put"})
		}
		got := drawn(t, updateOf(t, "JSON", before, slices.Insert(after, 2, record{"new", "allow", "put"})), Options{})
		if strings.Count(got, `"get" -> "put"`) != size || strings.Contains(got, "~ Name") {
			t.Errorf("got:\n%.3000s", got)
		}
	}
}

func TestLongValuesAreDrawn(t *testing.T) {
	steps := strings.Repeat("    - step\n", 40)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, c := range map[string]struct{ before, after, want, full string }{
		"with the lines that hold a change": {"jobs:\n  a:\n" + steps + "    - old", "jobs:\n  a:\n" + steps + "    - new", `
      ~ text = <<-EOT
            jobs:
              a:
            # (37 unchanged lines hidden)
                - step
                - step
                - step
          -     - old
          +     - new
        EOT`, strings.Repeat("                - step\n", 40) + "          -     - old"},
		"one line": {strings.Repeat("é ", 200) + "old" + strings.Repeat("-", 99), strings.Repeat("é ", 200) + "new" + strings.Repeat("-", 99), `
      ~ text = …"é é é é é é é é é é old-------------------------------"… -> …"é é é é é é é é é é new-------------------------------"…`, strings.Repeat("-", 99) + `"`},
		"short Base64": {encode("port=80"), encode("port=22"), `
      # (decoded from Base64)
      #   ~ "port=80" -> "port=22"
      ~ text = "cG9ydD04MA==" -> "cG9ydD0yMg=="`, "{\n      ~ text = \"cG9ydD04MA==\" -> \"cG9ydD0yMg==\""},
		"YAML whose comment changes": {"# a\nk:\n" + steps, "# b\nk:\n" + strings.ReplaceAll(steps, "    ", ""), "          - # a", "          + # b"},
	} {
		update := change(t, "fruit_crate.a", plan.Update, `{}`, `{}`)
		update.Before, update.After = crate(t, "text", c.before), crate(t, "text", c.after)
		t.Run(name, func(t *testing.T) {
			wantLines(t, drawn(t, &plan.Plan{Changes: []*plan.Change{update}}, Options{}), c.want)
			wantLines(t, drawn(t, &plan.Plan{Changes: []*plan.Change{update}}, Options{Full: true}), c.full)
		})
	}
}

func TestALongValueThatBecomesUnknownIsNotRepeated(t *testing.T) {
	update := change(t, "fruit_crate.a", plan.Update, `{}`, `{text = unknown}`)
	update.Before = crate(t, "text", strings.Repeat("line\n", 100))
	wantLines(t, drawn(t, &plan.Plan{Changes: []*plan.Change{update}}, Options{}), `
      ~ text = <<-EOT
            # (100 lines of the old value hidden)
        EOT -> (known after apply)`)
}

// copiedSecret is a change by which a plan comes to know a secret that has lost its mark.
func copiedSecret(t *testing.T, name, text string) *plan.Change {
	c := change(t, "terraform_data."+name, plan.NoOp, `{}`, `{}`)
	c.Provider.Provider = addr.Builtin
	c.Before = plan.Value{
		Value: cty.ObjectVal(map[string]cty.Value{"input": cty.StringVal(text), "output": cty.StringVal(text)}), Sensitive: []cty.Path{cty.GetAttrPath("input")},
	}
	c.After = c.Before
	return c
}

func TestASecretHidesOnlyItselfInAnyWrapping(t *testing.T) {
	wrappings := []func(string) string{
		func(s string) string { return "before " + s + " after" },
		func(s string) string {
			return "key: |\n  " + strings.ReplaceAll(s, "\n", "\n  ") + "\n" + strings.Repeat("x: y\n", 40)
		},
		func(s string) string { return asJSON(map[string]any{"k": []string{s}}) },
		func(s string) string { return strings.ReplaceAll(asJSON([]string{s}), "Q", `\u0051`) },
		func(s string) string { return base64text.Text{Decoded: s}.Encode() },
		func(s string) string { return base64text.Text{Decoded: s, Compressed: true}.Encode() },
	}
	secrets := []string{"Q!!-hush", `Q!!"<hush>\`, "Q!!-hush-first-line-of-a-key\nQ!! hush two\nQ!!"}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 16))
		secret := secrets[random.IntN(len(secrets))]
		before, after := "grant Read to\n"+secret+"\nok", "grant Write to\n"+secret+"\nok"
		// Only a text of lines can stand in another, and only one layer is unpacked.
		chosen := append([]int{random.IntN(2)}, random.Perm(4)[:random.IntN(4)]...)
		for i, which := range chosen {
			wrap := wrappings[which+2*min(i, 1)]
			before, after = wrap(before), wrap(after)
		}
		for _, opts := range []Options{{}, {Full: true}} {
			update := change(t, "fruit_crate.a", plan.Update, `{}`, `{}`)
			update.Before, update.After = crate(t, "text", before), crate(t, "text", after)
			p := &plan.Plan{Changes: []*plan.Change{update, copiedSecret(t, "a", secret)}}
			document, remote := relayed(t, p)
			for _, got := range []string{remote, document, drawnWithSchemas(t, p, opts)} {
				if strings.Contains(got, "!!") || strings.Contains(got, "hush") || got != document && !opts.Full && !strings.Contains(got, "grant Write") {
					t.Fatalf("seed %d, wrappings %v:\n%s", seed, chosen, got)
				}
			}
		}
	}
}

func drawnWithSchemas(t *testing.T, p *plan.Plan, opts Options) string {
	var b strings.Builder
	if err := Plan(&b, p, opts); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestAChangeFromOneSecretToAnotherShows(t *testing.T) {
	update := change(t, "fruit_crate.a", plan.Update, `{text = "{\"id\":123456789012,\"url\":\"pg://hush-old@db\"}"}`, `{text = "{\"id\":123456789012,\"url\":\"pg://hush-new@db\"}"}`)
	p := &plan.Plan{Changes: []*plan.Change{update, copiedSecret(t, "a", "hush-old"), copiedSecret(t, "b", "hush-new"), copiedSecret(t, "c", "123456789012")}}
	_, remote := relayed(t, p)
	for _, got := range []string{remote, drawnWithSchemas(t, p, Options{})} {
		wantLines(t, got, `
                id  = "(sensitive value)"
              ~ url = "pg://(sensitive value 2)@db" -> "pg://(sensitive value 3)@db"`)
	}
}

// BenchmarkLongValues edits one record in a hundred. Time should grow with size alone.
func BenchmarkLongValues(b *testing.B) {
	for _, form := range []string{"script", "line", "JSON"} {
		for _, size := range []int{10_000, 100_000} {
			before, after, _ := plant(rand.New(rand.NewPCG(1, 2)), size, size/100)
			p := updateOf(b, form, before, after)
			b.Run(fmt.Sprint(form, "/", size), func(b *testing.B) {
				for b.Loop() {
					drawn(b, p, Options{})
				}
			})
		}
	}
}
