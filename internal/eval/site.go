package eval

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/addr"
	"loam/internal/config"
	"loam/internal/diag"
	"loam/internal/dropped"
	"loam/internal/fast"
)

// site is a place where expressions stand. It decides what they may refer to,
// and which node comes to need that.
type site struct {
	*compiler
	// node is nil for expressions that order nothing.
	node   Node
	module *Module
	// refs collects the references found. diags, if set, takes the place of the compiler's.
	refs  *[]Ref
	diags *hcl.Diagnostics

	count, each bool
	// self is the resource that "self" means. With ownName, so does its address.
	self    *Resource
	ownName bool
	// iterators are those of the dynamic blocks around the site.
	iterators []string
	// partial bodies may lack required arguments.
	partial bool
}

func (c *compiler) siteOf(node Node) site {
	decl := node.Declaration()
	return site{compiler: c, node: node, module: decl.Module, refs: &decl.Refs}
}

// repeated is the site inside a block that has count or for_each.
func (at site) repeated(r config.Repetition) site {
	at.count, at.each = r.Count != nil, r.ForEach != nil
	return at
}

func (at site) report(diags hcl.Diagnostics) {
	if at.diags != nil {
		*at.diags = append(*at.diags, diags...)
	} else {
		at.compiler.report(diags)
	}
}

// expr compiles an expression; nil gives nil.
func (at site) expr(source hcl.Expression) *Expr {
	if source == nil {
		return nil
	}
	start := len(*at.refs)
	for _, traversal := range source.Variables() {
		if slices.Contains(at.iterators, traversal.RootName()) || len(traversal) == 1 && namesType(source, traversal) {
			continue
		}
		ref, diags := addr.ParseRef(traversal)
		if at.compiler.report(diags); !diags.HasErrors() {
			at.resolve(ref)
		}
	}
	at.findConfiguredCalls(source)
	at.report(deprecatedOutputs(source, (*at.refs)[start:]))
	compiled := dropped.WatchComputedKeys(fast.Compile(source, at.varying()...), source)
	return &Expr{Expression: compiled, Source: source, Refs: slices.Clip((*at.refs)[start:])}
}

// varying lists the names that differ between evaluations at the site. Where there is only one, nothing is worth keeping.
func (at site) varying() []string {
	if !at.count && !at.each && len(at.iterators) == 0 {
		return nil
	}
	names := append([]string{"count", "each", "self"}, at.iterators...)
	if at.ownName && at.self.Config != nil {
		names = append(names, at.self.Addr.Type)
	}
	return names
}

// namesType reports whether a word is part of the type in a call of convert, and so no reference.
func namesType(source hcl.Expression, word hcl.Traversal) (found bool) {
	visit(source, func(call *hclsyntax.FunctionCallExpr) {
		converts := strings.TrimPrefix(call.Name, "core::") == "convert" && len(call.Args) == 2
		found = found || converts && call.Args[1].Range().Overlaps(word.SourceRange())
	})
	return found
}

// visit calls do for each part of an expression that is a T. An expression in JSON has no parts.
func visit[T hclsyntax.Node](source hcl.Expression, do func(T)) {
	if native, ok := source.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if part, ok := node.(T); ok {
				do(part)
			}
			return nil
		})
	}
}

func (at site) repetition(r config.Repetition) Repetition {
	return Repetition{Count: at.expr(r.Count), ForEach: at.expr(r.ForEach), Enabled: at.expr(r.Enabled)}
}

func (at site) conditions(blocks []*config.Condition) []Condition {
	var compiled []Condition
	for _, block := range blocks {
		compiled = append(compiled, Condition{at.expr(block.Test), at.expr(block.Message), block.Range})
	}
	return compiled
}

func (at site) dependsOn(entries []hcl.Traversal) []Node {
	var nodes []Node
	for _, entry := range entries {
		parsed, diags := addr.ParseRef(entry)
		if at.compiler.report(diags); diags.HasErrors() {
			continue
		}
		if r, ok := at.node.(*Resource); ok && parsed.Kind == addr.ResourceRef && parsed.Resource == r.Addr.Resource {
			continue // a resource that lists itself waits for nothing
		}
		ref, ok := at.resolve(parsed)
		if _, output := ref.Attr(); ok && len(ref.Rest) > 0 && (ref.Kind != addr.ModuleRef || !output) {
			at.compiler.report(diag.Errorf(ref.Range, "Invalid depends_on reference",
				"depends_on takes a whole object, such as %s, and not an attribute of one.", ref))
		} else if ok && ref.Node != nil {
			nodes = append(nodes, ref.Needs())
		}
	}
	return nodes
}

// Needs is the node that must be evaluated before the reference is, or nil.
func (r Ref) Needs() Node {
	if r.Output != nil {
		return r.Output
	}
	if call, ok := r.Node.(*Call); ok {
		return call.End
	}
	return r.Node
}

// resolve finds the subject of a reference, and records that the site's node needs it.
func (at site) resolve(parsed addr.Ref) (Ref, bool) {
	ref := Ref{Ref: parsed}
	diags := at.find(&ref)
	if at.compiler.report(diags); diags.HasErrors() {
		return ref, false
	}
	*at.refs = append(*at.refs, ref)
	if needed := ref.Needs(); needed != nil && at.node != nil && needed != at.node {
		at.Graph.Need(at.node.Declaration().ID, needed.Declaration().ID)
	}
	return ref, true
}

func (at site) find(ref *Ref) hcl.Diagnostics {
	switch ref.Kind {
	case addr.VariableRef:
		return findNamed(ref, at.module.Variables, "input variable")
	case addr.LocalRef:
		if diags := findNamed(ref, at.module.Locals, "local value"); diags != nil || ref.Node != at.node {
			return diags
		}
		return selfReference(ref)
	case addr.ModuleRef:
		return at.findCall(ref)
	case addr.ResourceRef:
		return at.findResource(ref)
	case addr.CountRef:
		return findSymbol(ref, at.count, "count", "index")
	case addr.EachRef:
		return findSymbol(ref, at.each, "for_each", "key", "value")
	case addr.PathRef:
		return findSymbol(ref, true, "", "module", "root", "cwd")
	case addr.TerraformRef:
		return findSymbol(ref, true, "", "workspace", "applying")
	default:
		return at.findSelf(ref)
	}
}

func findNamed[N Node](ref *Ref, declared map[string]N, kind string) hcl.Diagnostics {
	node, ok := declared[ref.Name]
	if !ok {
		return diag.Errorf(ref.Range, "Reference to undeclared "+kind, "This module declares no %s %q.%s",
			kind, ref.Name, diag.Nearest(ref.Name, slices.Values(slices.Sorted(maps.Keys(declared)))))
	}
	ref.Node = node
	return nil
}

func findSymbol(ref *Ref, available bool, argument string, names ...string) hcl.Diagnostics {
	if !slices.Contains(names, ref.Name) {
		return diag.Errorf(ref.Range, "Invalid reference", "%s has no attribute %q; it has %q.", ref.Root, ref.Name, names)
	}
	if !available {
		return diag.Errorf(ref.Range, "Reference to "+ref.Root+" without "+argument,
			"%s exists only among the arguments of a block that sets %s.", ref, argument)
	}
	return nil
}

func selfReference(ref *Ref) hcl.Diagnostics {
	return diag.Errorf(ref.Range, "Self-referential block", "%s cannot refer to itself, nor one of its instances to another.", ref)
}

func (at site) findSelf(ref *Ref) hcl.Diagnostics {
	if at.self == nil {
		return diag.Errorf(ref.Range, `Invalid "self" reference`, "self exists only in provisioner, connection and postcondition blocks.")
	}
	return nil
}

func (at site) findCall(ref *Ref) hcl.Diagnostics {
	if diags := findNamed(ref, at.module.Calls, "module"); diags != nil {
		return diags
	}
	call := ref.Node.(*Call)
	name, ok := ref.Attr()
	output := call.Child.Outputs[name]
	if !ok || output == nil || (ref.Key == addr.NoKey) != (call.Config.Kind() == addr.NoKeys) {
		call.Whole = true
		return nil
	}
	ref.Output = output
	return nil
}

func (at site) findResource(ref *Ref) hcl.Diagnostics {
	r := at.module.Resources[ref.Resource]
	if r == nil {
		var names []string
		for declared := range at.module.Resources {
			names = append(names, declared.String())
		}
		slices.Sort(names)
		return diag.Errorf(ref.Range, "Reference to undeclared resource", "This module declares no %s.%s",
			ref, diag.Nearest(ref.String(), slices.Values(names)))
	}
	ref.Node, r.Referenced = r, true
	attr, hasAttr := ref.Attr()
	repeated := r.Config.Kind() != addr.NoKeys
	switch {
	case at.node == Node(r) && !at.ownName:
		return selfReference(ref)
	case r.Check != nil && at.node != Node(r.Check):
		return diag.Errorf(ref.Range, "Reference to scoped resource", "%s can be used only inside %s.", ref, r.Check.Name)
	case ref.Key == addr.NoKey && hasAttr && r.Config.Count != nil:
		return diag.Errorf(ref.Range, "Missing resource instance key",
			"%s has count, so name one of its instances, as in %[1]s[count.index].%s, or all, as in %[1]s[*].%[2]s.", ref, attr)
	case ref.Key == addr.NoKey && hasAttr && r.Config.ForEach != nil:
		return diag.Errorf(ref.Range, "Missing resource instance key",
			"%s has for_each, so name one of its instances in brackets, as in %[1]s[each.key].%s.", ref, attr)
	case !repeated && ref.Key != addr.NoKey:
		return diag.Errorf(ref.Range, "Unexpected resource instance key", "%s has neither count nor for_each: remove the index.", ref)
	case r.Schema == nil || repeated == (ref.Key == addr.NoKey):
		return nil
	}
	return r.Schema.CheckTraversal(ref.Rest)
}
