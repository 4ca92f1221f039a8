package compare

import (
	"math/rand/v2"
	"slices"
)

// A chooser makes random choices and remembers each under a name, so that asking again gives the same configuration.
// Forgetting some of them is an edit. Thus whatever can be generated can also change from one step to the next.
type chooser struct {
	*rand.Rand
	made map[string]string
	// edits is the chance in a hundred that a choice is made anew.
	edits int
}

// pick chooses among options. An option that is listed twice is twice as likely.
func (c *chooser) pick(name string, options ...string) string {
	if made, ok := c.made[name]; !ok || !slices.Contains(options, made) || c.chance(c.edits) {
		c.made[name] = c.any(options...)
	}
	return c.made[name]
}

// has chooses whether something is there, with a chance in a hundred.
func (c *chooser) has(name string, percent int) bool {
	return c.pick(name+"?", append(slices.Repeat([]string{"yes"}, percent), slices.Repeat([]string{"no"}, 100-percent)...)...) == "yes"
}

// chance and any are not remembered.
func (c *chooser) chance(percent int) bool      { return c.IntN(100) < percent }
func (c *chooser) any(options ...string) string { return options[c.IntN(len(options))] }
