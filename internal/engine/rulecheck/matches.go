// Package rulecheck holds a plan to the protect rules of loam.hcl, and finds the rules that cannot have the effect that they were written for.
package rulecheck

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/model/schema"
)

// Matches reports the rules, and their attributes, that match nothing in the configuration or the state.
func Matches(rules rule.Set, tree *config.Tree, p *plan.Plan) (diags hcl.Diagnostics) {
	rules = rules.Of(rule.Protect, rule.IgnoreChanges, rule.IgnoreDrift)
	if len(rules) == 0 {
		return nil
	}
	known := knownInstances(tree, p)
	for _, r := range rules {
		shapes := map[*schema.Resource]bool{}
		for at, provider := range known {
			if r.Covers(at) {
				shapes[p.Schemas.Resource(provider, at.Resource)] = true
			}
		}
		if len(shapes) == 0 {
			diags = append(diags, unmatched(r, slices.Collect(maps.Keys(known)), p)...)
			continue
		}
		for _, attribute := range r.Attributes {
			diags = append(diags, checkAttribute(r.Kind, attribute, slices.Collect(maps.Keys(shapes)))...)
		}
	}
	return diags
}

// unmatched is a warning, unless the rule may be a mistyped protection of something that the plan destroys.
func unmatched(r rule.Rule, known []addr.Instance, p *plan.Plan) hcl.Diagnostics {
	// The instances that the rule is for may belong to another workspace, or lie outside a -target.
	if slices.ContainsFunc(known, func(at addr.Instance) bool { return r.CoversType(at.Resource) && r.Address.Touches(at) }) {
		if p.Partial() {
			return nil
		}
		return diag.Warningf(r.Range, summaryOfUnmatched(r), "No instance has the keys that this rule names, so it has no effect.")
	}
	blocks := map[string]bool{}
	for _, at := range known {
		blocks[at.Config().String()] = true
	}
	detail := "No resource in the configuration or the state fits this rule, so it has no effect." + diag.NearestAddress(r.Address.String(), maps.Keys(blocks))
	if deleted := p.FirstDelete(); r.Kind == rule.Protect && deleted != nil && !namesOnlyAKnownType(r, p.Schemas) {
		return diag.Errorf(r.Range, summaryOfUnmatched(r),
			"%s\n\nThe plan would destroy %s, which the rule may have been meant for. Correct the rule or delete it.", detail, deleted.Addr)
	}
	return diag.Warningf(r.Range, summaryOfUnmatched(r), "%s", detail)
}

func summaryOfUnmatched(r rule.Rule) string {
	if r.Kind == rule.Protect {
		return "A protect rule matches nothing"
	}
	return "An " + string(r.Kind) + " rule matches nothing"
}

// namesOnlyAKnownType reports whether a rule has no address, and a type that a provider offers. Such a rule has no typo.
func namesOnlyAKnownType(r rule.Rule, schemas schema.Set) bool {
	for provider := range schemas {
		if r.Address.String() == "*" && schemas.Resource(provider, addr.Resource{Mode: addr.Managed, Type: r.ResourceType}) != nil {
			return true
		}
	}
	return false
}

// checkAttribute refuses an entry of ignore_changes that would ignore nothing, since the apply would then overwrite what was to be kept.
func checkAttribute(kind rule.Kind, attribute rule.Attribute, shapes []*schema.Resource) hcl.Diagnostics {
	summary := "An " + string(kind) + " attribute matches nothing"
	fitting := slices.DeleteFunc(slices.Clone(shapes), func(shape *schema.Resource) bool { return shape == nil || !attribute.Fits(shape.Type()) })
	report := diag.Warningf
	if kind == rule.IgnoreChanges {
		report = diag.Errorf
	}
	switch {
	case len(fitting) == 0:
		return report(attribute.Range, summary, "No resource that this rule is for has an attribute %s.%s",
			attribute.Text, diag.Nearest(attribute.Text, slices.Values(attributeNames(shapes))))
	case kind == rule.IgnoreChanges && slices.ContainsFunc(fitting, func(shape *schema.Resource) bool { return attribute.EntersSet(shape.Type()) }):
		return report(attribute.Range, summary,
			"%s leads into a set, whose elements have no keys by which old and new ones could be paired. Name the whole set.", attribute.Text)
	}
	return nil
}

func attributeNames(shapes []*schema.Resource) (names []string) {
	for _, shape := range shapes {
		if shape != nil {
			names = slices.AppendSeq(names, maps.Keys(shape.Type().AttributeTypes()))
		}
	}
	return names
}

// knownInstances gives the provider of each instance in a plan, and of a sample instance of each block.
func knownInstances(tree *config.Tree, p *plan.Plan) map[addr.Instance]addr.Provider {
	known := map[addr.Instance]addr.Provider{}
	for module := range tree.All() {
		for resource, block := range module.Resources {
			known[module.SampleInstance(resource)] = module.ProviderSource(block.Provider.Name)
		}
	}
	for at, record := range p.Prior.Objects {
		known[at.Instance] = record.Provider.Provider
	}
	for _, c := range slices.Concat(p.Changes, p.Drift) {
		known[c.Addr.Instance], known[c.Previous] = c.Provider.Provider, c.Provider.Provider
	}
	return known
}
