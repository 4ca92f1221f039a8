package compare

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A stored is an object as a state has it.
type stored struct {
	module, resource, key string
	dependencies          []string
	deposed               bool
}

var instanceKey = regexp.MustCompile(`\[[^]]*\]`)

func (s stored) block() string {
	return strings.TrimPrefix(instanceKey.ReplaceAllString(s.module, "")+"."+s.resource, ".")
}

// dependsOn leaves out another instance of the same module, for which nothing waits.
func (s stored) dependsOn(other stored) bool {
	apart := s.module != other.module && instanceKey.ReplaceAllString(s.module, "") == instanceKey.ReplaceAllString(other.module, "")
	return !apart && slices.Contains(s.dependencies, other.block())
}

// storedIn finds a state's objects by their ids.
func storedIn(state string) map[string]stored {
	var parsed struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key          any `json:"index_key"`
				Attributes   struct{ ID string }
				Dependencies []string
				Deposed      string
			}
		}
	}
	_ = json.Unmarshal([]byte(state), &parsed) // there may be none
	objects := map[string]stored{}
	for _, r := range parsed.Resources {
		for _, i := range r.Instances {
			if r.Mode == "managed" {
				objects[i.Attributes.ID] = stored{r.Module, r.Type + "." + r.Name, fmt.Sprint(i.Key), i.Dependencies, i.Deposed != ""}
			}
		}
	}
	return objects
}

// plannedIn finds by their ids the objects that a plan starts from, after moves and with the dependencies that order them.
func plannedIn(plan string) map[string]stored {
	type module struct {
		Address   string
		Children  []module `json:"child_modules"`
		Resources []struct {
			Mode, Type, Name string
			Index            any
			Values           struct{ ID string }
			Dependencies     []string `json:"depends_on"`
			Deposed          string   `json:"deposed_key"`
		}
	}
	var parsed struct {
		Prior struct {
			Values struct {
				Root module `json:"root_module"`
			}
		} `json:"prior_state"`
	}
	_ = json.Unmarshal([]byte(plan), &parsed) // there may be none
	objects := map[string]stored{}
	for queue := []module{parsed.Prior.Values.Root}; len(queue) > 0; queue = append(queue[1:], queue[0].Children...) {
		for _, r := range queue[0].Resources {
			if r.Mode == "managed" {
				objects[r.Values.ID] = stored{queue[0].Address, r.Type + "." + r.Name, fmt.Sprint(r.Index), r.Dependencies, r.Deposed != ""}
			}
		}
	}
	return objects
}

// compareOrder holds Loam to OpenTofu's order for each two changes of which one depends on the other.
func (t trial) compareOrder(differ func(path []string, tofu, loam any)) {
	before, after := plannedIn(t.tofu.Plan), storedIn(t.tofu.State)
	if t.Direct && !t.has("moved {") && !t.uses("-destroy") {
		before = storedIn(t.before.State)
	}
	subject := func(change string) (s stored, deleted bool) {
		verb, id, _ := strings.Cut(change, " ")
		if verb == "delete" {
			return before[id], true
		}
		return after[id], false
	}
	for i, first := range t.tofu.Ledger {
		for _, second := range t.tofu.Ledger[i+1:] {
			a, deletesA := subject(first)
			b, deletesB := subject(second)
			replaces := a.module == b.module && a.resource == b.resource && a.key == b.key && deletesA != deletesB
			// OpenTofu leaves to chance some orders that are beyond doubt, such as those of deposed objects.
			follows := b.dependsOn(a) && !b.deposed && (!deletesA || !deletesB) || a.dependsOn(b) && (deletesA || deletesB)
			if (t.uses("-refresh") || t.has("import {")) && deletesA != deletesB { // Then a delete may not know of a new dependency.
				follows = follows && t.wasStored(a, b)
			}
			at := slices.Index(t.loam.Ledger, second)
			if (replaces || follows) && at >= 0 && at < slices.Index(t.loam.Ledger, first) {
				differ([]string{"order"}, []string{first, second}, []string{second, first})
			}
		}
	}
}

// wasStored reports whether the state before the step had either resource depend on the other.
func (t trial) wasStored(a, b stored) bool {
	for _, s := range storedIn(t.before.State) {
		if s.block() == a.block() && s.dependsOn(b) || s.block() == b.block() && s.dependsOn(a) {
			return true
		}
	}
	return false
}
