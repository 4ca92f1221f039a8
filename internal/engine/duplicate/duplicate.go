// Package duplicate tells whether two records stand for one object in the cloud, so that destroying either destroys both.
package duplicate

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/engine/core"
	"loam/internal/model/schema"
)

// Record is what is known of an existing object.
type Record struct {
	Shape *schema.Resource
	// Identity is cty.NilVal or null if the provider gave none.
	Value, Identity cty.Value
	// ImportID is the id by which the plan imports the object, if it does so by id.
	ImportID string
}

// ID is the object's id or, for a type without one, its required arguments or else its identity. Duplicates have equal ones.
func (r Record) ID() string {
	if id := core.StringAttribute(r.Value, "id"); id != "" {
		return id
	}
	if required := r.RequiredValues(); required != "" || !exists(r.Identity) {
		return required
	}
	return r.Identity.GoString()
}

// RequiredValues joins the names and values of the required arguments that are strings.
func (r Record) RequiredValues() string {
	var values []string
	for name, attribute := range r.Shape.Attributes {
		if attribute.Required && attribute.Type == cty.String {
			values = append(values, name+"="+core.StringAttribute(r.Value, name))
		}
	}
	slices.Sort(values)
	return strings.Join(values, "\x00")
}

// SameObject judges two records of one provider, type and ID. An id need not be unique: it may repeat in another
// region or account, and some types give all their objects the same one. So nothing else that names them may differ.
// oneConfiguration says that both were read through the same provider configuration.
func (r Record) SameObject(other Record, oneConfiguration bool) bool {
	if same, decided := sameIdentity(r.Identity, other.Identity); decided {
		return same
	}
	// Where the id alone has found the object, an argument may differ merely in the form that an import gives it.
	foundByID := r.ImportID == other.ID()
	for name, attribute := range r.Shape.Attributes {
		first, second := core.StringAttribute(r.Value, name), core.StringAttribute(other.Value, name)
		if first == "" || second == "" || first == second {
			continue
		}
		onlyComputed := attribute.Computed && !attribute.Optional
		if core.IsLocationSetting(name) || attribute.Required && !foundByID || onlyComputed && (!foundByID || !oneConfiguration) {
			return false
		}
	}
	return true
}

func exists(identity cty.Value) bool { return identity != cty.NilVal && !identity.IsNull() }

// sameIdentity decides nothing where one identity only says less than the other, as that of an older provider may.
func sameIdentity(a, b cty.Value) (same, decided bool) {
	if !exists(a) || !exists(b) || !a.Type().Equals(b.Type()) {
		return false, false
	}
	complete := true
	for name, first := range a.AsValueMap() {
		second := b.GetAttr(name)
		if first.IsNull() != second.IsNull() {
			complete = false
		} else if !first.RawEquals(second) {
			return false, true
		}
	}
	return complete, complete
}
