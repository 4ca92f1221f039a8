package loamhcl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty/gocty"

	"loam/internal/base/diag"
	"loam/internal/model/rule"
)

var limitSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "provider"}, {Name: "resource_type"}, {Name: "reads"}, {Name: "changes"}}}

func decodeLimit(block *hcl.Block) (rule.Rule, hcl.Diagnostics) {
	const incomplete = "Incomplete limit rule"
	r := rule.Rule{Kind: rule.Limit, Range: block.DefRange}
	content, diags := block.Body.Content(limitSchema)
	given := content.Attributes
	switch {
	case diags.HasErrors():
		return r, diags
	case given["provider"] == nil && given["resource_type"] == nil:
		return r, diag.Errorf(block.DefRange, incomplete, "Say what it is for, with provider or resource_type.")
	case given["reads"] == nil && given["changes"] == nil:
		return r, diag.Errorf(block.DefRange, incomplete, "Say how many reads or changes may be under way at once, as in changes = 1.")
	}
	var ofProvider, ofType, ofReads, ofChanges hcl.Diagnostics
	r.Provider, ofProvider = decodeGlob(given["provider"])
	r.ResourceType, ofType = decodeGlob(given["resource_type"])
	r.Reads, ofReads = decodeCount(given["reads"])
	r.Changes, ofChanges = decodeCount(given["changes"])
	return r, slices.Concat(ofProvider, ofType, ofReads, ofChanges)
}

// decodeCount reads a number from 1. An absent argument is zero.
func decodeCount(attr *hcl.Attribute) (count int, _ hcl.Diagnostics) {
	if attr == nil {
		return 0, nil
	}
	value, diags := attr.Expr.Value(nil)
	if diags.HasErrors() || gocty.FromCtyValue(value, &count) != nil || count < 1 {
		return 0, diag.Errorf(attr.Expr.Range(), invalidRule, "Write a whole number from 1 here.")
	}
	return count, nil
}
