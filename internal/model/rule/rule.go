// Package rule holds the rules of loam.hcl, which act on resources from outside their modules.
package rule

import (
	"fmt"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/base/addr"
	"loam/internal/model/attrpath"
)

// Kind is the type of a rule's block.
type Kind string

// The kinds of rule.
const (
	Protect       Kind = "protect"
	IgnoreChanges Kind = "ignore_changes"
	IgnoreDrift   Kind = "ignore_drift"
	Limit         Kind = "limit"
)

// Rule is one block. It is for the managed resources that fit both its type and its address.
type Rule struct {
	Kind Kind
	// ResourceType is a pattern for path.Match.
	ResourceType string
	Address      addr.Pattern
	Attributes   []Attribute
	// A limit has no address, but these. Provider is a pattern like ResourceType. Reads and Changes are zero where there is no limit.
	Provider       string
	Reads, Changes int
	Range          hcl.Range
}

// Attribute is one entry of a rule's attributes.
type Attribute struct {
	attrpath.Pattern
	Text  string
	Range hcl.Range
}

// ParseAttribute reads a path such as rule[*].id.
func ParseAttribute(text string) (Attribute, error) {
	traversal, diags := hclsyntax.ParseTraversalPartial([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return Attribute{}, fmt.Errorf("%q is no path", text)
	}
	return Attribute{Pattern: attrpath.PatternOf(traversal), Text: text}, nil
}

// Covers reports whether the rule is for an instance.
func (r Rule) Covers(at addr.Instance) bool {
	return r.CoversType(at.Resource) && r.Address.Contains(at)
}

// CoversType is Covers without a look at the address.
func (r Rule) CoversType(resource addr.Resource) bool {
	matches, _ := path.Match(r.ResourceType, resource.Type) // A malformed pattern matches nothing, which is reported.
	return matches && resource.Mode == addr.Managed
}

// Limits reports whether a limit is for a type, be that of a resource or a data source, under a provider configuration.
// The rule may name the provider by its type or its source, with or without the alias.
func (r Rule) Limits(config addr.ProviderConfig, typeName string) bool {
	matches := func(pattern, name string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	}
	p := config.Provider
	return matches(r.ResourceType, typeName) && slices.ContainsFunc([]string{p.Type, p.Namespace + "/" + p.Type, p.String()}, func(name string) bool {
		return matches(r.Provider, name) || config.Alias != "" && matches(r.Provider, name+"."+config.Alias)
	})
}

// Set is rules of any kinds, in the order of their file.
type Set []Rule

// Of returns the rules of some kinds.
func (s Set) Of(kinds ...Kind) Set {
	return slices.DeleteFunc(slices.Clone(s), func(r Rule) bool { return !slices.Contains(kinds, r.Kind) })
}

// Find returns the first rule of a kind that covers an instance, or nil.
func (s Set) Find(kind Kind, at addr.Instance) *Rule {
	for i, r := range s {
		if r.Kind == kind && r.Covers(at) {
			return &s[i]
		}
	}
	return nil
}

// Attributes lists what the rules of a kind name in an instance.
func (s Set) Attributes(kind Kind, at addr.Instance) (patterns []attrpath.Pattern) {
	for _, r := range s {
		if r.Kind == kind && r.Covers(at) {
			for _, attribute := range r.Attributes {
				patterns = append(patterns, attribute.Pattern)
			}
		}
	}
	return patterns
}
