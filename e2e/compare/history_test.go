package compare

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A history is what happens to one configuration and its cloud.
type history struct {
	Legacy bool // the provider is simold
	Steps  []step
}

// A step is an edit, some drift, and a plan that is then applied.
type step struct {
	// Modules holds the blocks of main.tf in each folder.
	Modules map[string][]item
	// Added lists the ids of objects that appear in the cloud.
	Added []string
	Drift []drift
	Flags []string
	// Direct applies without a saved plan.
	Direct bool
}

// A drift changes the nth live object of the cloud, or removes it if there is no field.
type drift struct {
	Nth          int
	Field, Value string
}

// An item is an argument, or a block with its body.
type item struct {
	Name  string
	Value string `json:",omitempty"`
	Body  []item `json:",omitempty"`
}

func arg(name, format string, args ...any) item {
	return item{Name: name, Value: fmt.Sprintf(format, args...)}
}

func block(header string, body ...item) item { return item{Name: header, Body: body} }

func (i *item) add(more ...item) { i.Body = append(i.Body, more...) }

func source(items []item) string {
	var text strings.Builder
	for _, i := range items {
		if i.Value != "" {
			fmt.Fprintf(&text, "%s = %s\n", i.Name, i.Value)
		} else {
			fmt.Fprintf(&text, "%s {\n%s}\n", i.Name, source(i.Body))
		}
	}
	return text.String()
}

// A generator makes the steps of one history.
type generator struct {
	*chooser
	legacy, aliased bool
	number          int // of the step
	step            *step
	// now and before hold what this step and the last one declare, by the name of its choices.
	now, before map[string]declared
	// instances and targets list the addresses that flags may name, those of the last step included.
	instances, targets []string
}

func generate(seed uint64) history {
	g := &generator{chooser: &chooser{Rand: rand.New(rand.NewPCG(seed, 0)), made: map[string]string{}}}
	g.legacy, g.aliased = g.chance(20), g.chance(25)
	h := history{Legacy: g.legacy}
	for g.number = range 3 + g.IntN(5)/4 {
		g.edits = []int{0, 4, 8, 8, 15, 15, 30}[g.IntN(7)]
		h.Steps = append(h.Steps, g.nextStep())
	}
	return h
}

func (g *generator) nextStep() step {
	g.step = &step{Modules: map[string][]item{}, Direct: g.chance(15)}
	g.before, g.now = g.now, map[string]declared{}
	root := g.root()
	g.instances, g.targets = append(g.instances, root.instances...), append(g.targets, root.targets...)
	if g.number == 0 {
		g.step.Added, g.step.Direct = append(g.step.Added, "outside-1"), g.chance(75)
		return *g.step
	}
	for g.chance(40) {
		field, value, _ := strings.Cut(g.any("", "", `value="drifted"`, `value="drifted"`, `value=null`, `name="renamed"`,
			`secret="leaked"`, `size=9`, `tags={"a":"drifted","c":"new"}`, `tags={}`), "=")
		g.step.Drift = append(g.step.Drift, drift{g.IntN(100), field, value})
	}
	g.step.Flags = g.flags()
	return *g.step
}

func (g *generator) flags() (flags []string) {
	switch mode := g.IntN(100); {
	case mode < 6*g.number:
		flags = append(flags, "-destroy")
	case mode > 91:
		flags = append(flags, "-refresh-only")
	case mode > 70 && len(g.instances) > 0:
		flags = append(flags, "-replace="+g.any(g.instances...))
	}
	if g.chance(7) && (flags == nil || flags[0] != "-refresh-only") {
		flags = append(flags, "-refresh=false")
	}
	if g.chance(20) && len(g.targets) > 0 {
		flag := g.any("-target=", "-target=", "-exclude=")
		for range 1 + g.IntN(2) {
			flags = append(flags, flag+g.any(g.targets...))
		}
	}
	return flags
}
