package diff

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"loam/internal/model/plan"
)

func TestAnEditedElementIsPairedOnlyInALongSet(t *testing.T) {
	edit := regexp.MustCompile(`~ mode = "get(\d+)" -> "put(\d+)"`)
	for _, name := range []string{"rule", "bag"} {
		for _, c := range []struct{ size, edits, paired int }{{3, 1, 0}, {40, 1, 1}, {40, 7, 7}, {400, 200, 200}} {
			var before, after []record
			for i := range c.size {
				before = append(before, record{Name: fmt.Sprint("name", i), Action: fmt.Sprint("get", i)})
				after = append(after, before[i])
				if i < c.edits {
					after[i].Action = fmt.Sprint("put", i)
				}
			}
			update := change(t, "fruit_crate.a", plan.Update, `{}`, `{}`)
			update.Before = crate(t, name, asItems(append(before, record{Name: "goes", Action: "old"})))
			update.After = crate(t, name, asItems(append(after, record{Name: "comes", Action: "new"})))
			p := &plan.Plan{Changes: []*plan.Change{update}}
			got := drawn(t, p, Options{})
			pairs := edit.FindAllStringSubmatch(got, -1)
			for _, pair := range pairs {
				if pair[1] != pair[2] || !strings.Contains(got, `  key  = "name`+pair[1]+`"`) {
					t.Errorf("%s: %s is mispaired, or does not say which element it is", name, pair[0])
				}
			}
			if len(pairs) != c.paired || !strings.Contains(got, `- key  = "goes"`) || !strings.Contains(got, `+ key  = "comes"`) {
				t.Errorf("%s, %+v: got %d pairs:\n%.2000s", name, c, len(pairs), got)
			}
			if edit.MatchString(drawn(t, p, Options{Full: true})) {
				t.Errorf("%s: the full form has pairs", name)
			}
		}
	}
}
