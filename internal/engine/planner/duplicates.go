package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/duplicate"
	"loam/internal/model/plan"
)

// Duplicates are two addresses that stand for one object in the cloud. Destroying either destroys both.

// existingObject is an existing object, and what the plan does with it. Its change is nil if the plan leaves it out.
type existingObject struct {
	*storedObject
	change *plan.Change
	record duplicate.Record
}

func (c existingObject) destroyed() bool { return c.change != nil && c.change.Action.Deletes() }

func (c existingObject) forgotten() bool {
	return c.change != nil && (c.change.Action == plan.Forget || c.change.Action == plan.ForgetThenCreate)
}

// checkDuplicates refuses a plan that imports an object and destroys it, and warns of other duplicates.
func checkDuplicates(p *pass) hcl.Diagnostics {
	destroyedTypes := map[string]bool{}
	for _, change := range p.changes.objects {
		if change.Action.Deletes() {
			destroyedTypes[change.Addr.Type] = true
		}
	}
	imported := p.imports.found
	if len(imported) == 0 && len(destroyedTypes) == 0 {
		return nil
	}
	var all []existingObject
	for _, o := range slices.Concat(slices.Collect(maps.Values(p.prior.objects)), imported) {
		if o.client == nil || !o.current.Exists() || len(imported) == 0 && !destroyedTypes[o.at.Type] {
			continue
		}
		shape := p.program.Schemas.Resource(o.client.Addr.Provider, o.at.Resource)
		c := existingObject{o, p.changes.objects[o.at], duplicate.Record{Shape: shape, Value: o.current.Value, Identity: o.current.Identity}}
		if o.imported != nil {
			c.record.ImportID = o.imported.ID
		}
		if !c.forgotten() {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b existingObject) int { return a.at.Compare(b.at) })
	if len(imported) == 0 {
		return checkStoredDuplicates(all)
	}
	return append(checkImportedDuplicates(all), checkStoredDuplicates(all)...)
}

func checkImportedDuplicates(all []existingObject) (diags hcl.Diagnostics) {
	byID := map[string][]existingObject{}
	for _, c := range all {
		if id := c.record.ID(); id != "" {
			byID[id] = append(byID[id], c)
		}
	}
	for _, c := range all {
		if c.imported == nil {
			continue
		}
		for _, other := range byID[c.record.ID()] {
			if other.at != c.at && (other.imported == nil || other.at.Compare(c.at) < 0) {
				diags = append(diags, importedDuplicate(c, other)...)
			}
		}
	}
	return diags
}

// importedDuplicate judges an imported object against another that has its id.
func importedDuplicate(c, other existingObject) hcl.Diagnostics {
	place := c.imported.place
	move := fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}", other.at.Instance, c.at)
	switch {
	case c.at.Type != other.at.Type:
		if !other.destroyed() || c.imported.ID != c.record.ID() || c.client.Addr != other.client.Addr {
			return nil
		}
		return diag.Warningf(place, "An imported object has the id of one that is destroyed",
			"%s is imported with the id of %s, which this plan destroys. If both types manage the same object, the apply destroys it. "+
				"To keep it, write a removed block with destroy = false for %s.", c.at, other.at, other.at.Config())
	case !sameRemoteObject(c, other):
		return nil
	case other.destroyed() && other.change.Action == plan.Delete && other.at.Deposed == "":
		return diag.Errorf(place, "An imported object would be destroyed",
			"This plan imports an object as %s, and destroys the same object as %s. To give it the new address, replace the import block with:\n\n%s\n\n"+
				"If they are different objects, destroy the old one first, in an apply without the import block.", c.at, other.at, move)
	case other.destroyed() || c.destroyed():
		return diag.Errorf(place, "An imported object would be destroyed",
			"This plan imports an object as %s that the state also has as %s, and destroys it at one of the two addresses. "+
				"Keep one address for it: use a moved block, or \"loam state rm\".", c.at, other.at)
	default:
		return diag.Warningf(place, "The imported object is already in the state",
			"%s has the same id as %s. Destroying either would destroy the object of both. Forget one of them with \"loam state rm\".", c.at, other.at)
	}
}

// checkStoredDuplicates warns where a plan destroys an object that another address keeps. It cannot refuse:
// some types hold only data, and have equal objects by chance.
func checkStoredDuplicates(all []existingObject) (diags hcl.Diagnostics) {
	type key struct {
		provider               addr.ProviderInstance
		typeName, id, required string
	}
	keyOf := func(c existingObject) key {
		return key{c.client.Addr, c.at.Type, c.record.ID(), c.record.RequiredValues()}
	}
	destroyed, ids := map[key]existingObject{}, map[string]bool{}
	for _, c := range all {
		if c.destroyed() && c.imported == nil {
			destroyed[keyOf(c)] = c
			ids[c.record.ID()] = true
		}
	}
	for _, c := range all {
		if c.imported != nil || c.destroyed() || !ids[c.record.ID()] || c.record.RequiredValues() == "" {
			continue
		}
		if other, ok := destroyed[keyOf(c)]; ok && sameRemoteObject(c, other) {
			diags = append(diags, diag.Warningf(diag.Nowhere, "A destroyed object seems to have a second address",
				"This plan destroys %s and keeps %s, but the two have the same id and seem to be one object. "+
					"To keep it, forget %s with \"loam state rm\" instead.", other.at, c.at, other.at.Instance)...)
		}
	}
	return diags
}

// sameRemoteObject judges two objects of one type and one id.
func sameRemoteObject(a, b existingObject) bool {
	return a.client.Addr.Provider == b.client.Addr.Provider && a.record.SameObject(b.record, a.client.Addr == b.client.Addr)
}
