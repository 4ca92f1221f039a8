package analysis

import (
	"cmp"
	"slices"

	"loam/internal/base/addr"
	"loam/internal/lang/eval"
)

// ResourceInfo is what the graph as a whole says about one resource block.
type ResourceInfo struct {
	// CreateBeforeDestroy is set by the block itself, or forced by a resource that depends on it.
	CreateBeforeDestroy bool
	// ForcedBy is the dependent that forces CreateBeforeDestroy. It is nil if the block asks for that itself.
	ForcedBy *eval.Resource
	// WaitsFor lists the resources whose changes postpone the reading of a data source or ephemeral resource.
	WaitsFor []*eval.Resource
	// Leaf is set if nothing refers to the resource or waits for it.
	Leaf bool

	id  int
	all *dependencies
}

// Dependencies are all the resources that it depends on, directly or not, sorted as the state has them.
func (info *ResourceInfo) Dependencies() []addr.ConfigResource { return info.all.addresses(info.id) }

// resourceInfo makes one pass down the program's order and one up.
func resourceInfo(program *eval.Program, selected []bool) []*ResourceInfo {
	found := newDependencies(program)
	all := make([]*ResourceInfo, len(program.Nodes))
	for _, node := range program.Order {
		r, ok := node.(*eval.Resource)
		if !ok {
			continue
		}
		info := &ResourceInfo{Leaf: !r.Referenced, id: r.ID, all: found}
		all[r.ID] = info
		switch {
		case r.Addr.Mode == addr.Action, r.Addr.Mode == addr.Managed:
		case eval.HasConditions(r):
			info.WaitsFor = found.resources(r)
		default:
			info.WaitsFor = explicitDependencies(r, found)
		}
		for _, awaited := range info.WaitsFor {
			all[awaited.ID].Leaf = false
		}
	}
	spreadCreateBeforeDestroy(program, all, selected)
	return all
}

// explicitDependencies lists the resources that r names directly or in its
// depends_on, and all that come before the depends_on of the modules around it.
// A value that merely passes through a local or a variable does not count.
func explicitDependencies(r *eval.Resource, all *dependencies) []*eval.Resource {
	named := slices.Clone(r.DependsOn)
	for _, ref := range r.Refs {
		if ref.Kind == addr.ResourceRef {
			named = append(named, ref.Node)
		}
	}
	var found []*eval.Resource
	for call := r.Module.Caller; call != nil; call = call.Module.Caller {
		for _, node := range call.DependsOn {
			found = append(found, all.resources(node)...)
			if resource, ok := node.(*eval.Resource); ok && resource.Addr.Mode != addr.Action {
				found = append(found, resource)
			}
		}
	}
	for _, node := range named {
		if resource, ok := node.(*eval.Resource); ok {
			found = append(found, resource)
		} else {
			found = append(found, all.resources(node)...)
		}
	}
	return found
}

// spreadCreateBeforeDestroy forces create_before_destroy on all that a selected resource with that setting
// depends on. Otherwise deleting one of those first would need the dependent deleted first too.
func spreadCreateBeforeDestroy(program *eval.Program, all []*ResourceInfo, selected []bool) {
	forcedBy := make([]*eval.Resource, len(program.Nodes))
	for _, node := range slices.Backward(program.Order) {
		id := node.Declaration().ID
		cause := forcedBy[id]
		if r, ok := node.(*eval.Resource); ok {
			all[id].CreateBeforeDestroy = r.Config.CreateBeforeDestroy || cause != nil
			if !r.Config.CreateBeforeDestroy {
				all[id].ForcedBy = cause
			} else if selected[id] {
				cause = r
			}
		}
		for _, need := range program.Graph.Needs(id) {
			forcedBy[need] = cmp.Or(forcedBy[need], cause)
		}
	}
}
