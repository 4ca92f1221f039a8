package crossroot_test

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/engine/crossroot"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
)

func TestDestroyedImports(t *testing.T) {
	for _, c := range []struct {
		name, importID, imported, destroyed string
		want                                bool
	}{
		{"one id", "a", "id=a", "id=a", true},
		{"two ids", "a", "id=a", "id=b", false},
		{"no id, and one name", "a", "name=a", "name=a", true},
		{"no id, and two names", "a", "name=a", "name=b", false},
		{"an argument in another form", "a", "id=a name=A", "id=a name=a", true},
		{"an id that all objects have", "x", "id=- name=x", "id=- name=y", false},
		{"two accounts", "a", "id=a arn=1", "id=a arn=2", false},
		{"two regions", "a", "id=a region=1", "id=a region=2", false},
		{"one identity", "", "id=a arn=1 identity=i", "id=a arn=2 identity=i", true},
		{"two identities", "", "id=a identity=i", "id=a identity=j", false},
		{"nothing but one identity", "", "identity=i", "identity=i", true},
		{"nothing at all", "a", "", "", false},
	} {
		importer := rootWith(&plan.Change{Action: plan.NoOp, Import: &plan.Import{ID: c.importID}}, c.imported)
		for action, deletes := range map[plan.Action]bool{plan.Delete: true, plan.CreateThenDelete: true, plan.Forget: false} {
			found := crossroot.DestroyedImports([]*crossroot.Root{importer, rootWith(&plan.Change{Action: action}, c.destroyed)})
			if got := len(found) > 0; got != (c.want && deletes) {
				t.Errorf("%s, with %s: found is %t", c.name, action, got)
			}
		}
	}
}

// rootWith gives a root whose only change starts from an object with these NAME=VALUE pairs.
func rootWith(change *plan.Change, pairs string) *crossroot.Root {
	shape := &schema.Resource{Block: &schema.Block{Attributes: map[string]*schema.Attribute{}},
		Identity: &schema.Block{Attributes: map[string]*schema.Attribute{"key": {Type: cty.String}}}}
	values, stored := map[string]cty.Value{}, &state.Object{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		if name == "identity" {
			stored.Identity = []byte(`{"key":"` + value + `"}`)
			continue
		}
		values[name] = cty.StringVal(value)
		shape.Attributes[name] = &schema.Attribute{Type: cty.String, Required: name == "name", Computed: name != "name", Optional: name == "region"}
	}
	change.Before.Value = cty.ObjectVal(values)
	types := map[schema.TypeName]func() *schema.Resource{{Mode: change.Addr.Mode}: func() *schema.Resource { return shape }}
	return &crossroot.Root{Plan: &plan.Plan{
		Changes: []*plan.Change{change},
		Schemas: schema.Set{change.Provider.Provider: {Types: types}},
		Prior:   &state.State{Objects: map[addr.Object]*state.Object{change.Addr: stored}},
	}}
}
