package loamhcl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/model/rule"
)

const invalidRule = "Invalid rule"

func decodeRule(block *hcl.Block) (rule.Rule, hcl.Diagnostics) {
	if block.Type == string(rule.Limit) {
		return decodeLimit(block)
	}
	r := rule.Rule{Kind: rule.Kind(block.Type), Range: block.DefRange}
	arguments := []hcl.AttributeSchema{{Name: "resource_type"}, {Name: "address"}}
	if r.Kind != rule.Protect {
		arguments = append(arguments, hcl.AttributeSchema{Name: "attributes", Required: true})
	}
	content, diags := block.Body.Content(&hcl.BodySchema{Attributes: arguments})
	if diags.HasErrors() {
		return r, diags
	}
	resourceType, address := content.Attributes["resource_type"], content.Attributes["address"]
	if resourceType == nil && address == nil {
		return r, diag.Errorf(block.DefRange, "Incomplete "+block.Type+" rule",
			`Say which resources it is for, with resource_type or address. For all, write address = "*".`)
	}
	var ofType, ofAddress hcl.Diagnostics
	r.ResourceType, ofType = decodeGlob(resourceType)
	r.Address, ofAddress = decodeAddress(address)
	if attributes := content.Attributes["attributes"]; attributes != nil {
		r.Attributes, diags = decodeAttributes(attributes.Expr)
	}
	return r, slices.Concat(ofType, ofAddress, diags)
}

func decodeText(expr hcl.Expression) (string, hcl.Diagnostics) {
	value, diags := expr.Value(nil)
	if diags.HasErrors() || value.IsNull() || value.Type() != cty.String || value.AsString() == "" {
		return "", diag.Errorf(expr.Range(), invalidRule, "Write a text in quotes here. It cannot be empty, or use variables or functions.")
	}
	return value.AsString(), nil
}

// decodeGlob reads a text in which * stands for anything. An absent argument matches everything.
func decodeGlob(attr *hcl.Attribute) (string, hcl.Diagnostics) {
	if attr == nil {
		return "*", nil
	}
	return decodeText(attr.Expr)
}

func decodeAddress(attr *hcl.Attribute) (addr.Pattern, hcl.Diagnostics) {
	glob, diags := decodeGlob(attr)
	pattern, err := addr.ParsePattern(glob)
	if err != nil {
		return pattern, diag.Errorf(attr.Expr.Range(), invalidRule, "This address cannot be used: %s.", err)
	}
	return pattern, diags
}

func decodeAttributes(list hcl.Expression) (attributes []rule.Attribute, diags hcl.Diagnostics) {
	entries, _ := hcl.ExprList(list)
	if len(entries) == 0 {
		return nil, diag.Errorf(list.Range(), invalidRule, `List at least one attribute, as in ["settings[*].version"].`)
	}
	for _, entry := range entries {
		written, more := decodeText(entry)
		diags = append(diags, more...)
		if more.HasErrors() {
			continue
		}
		attribute, err := rule.ParseAttribute(written)
		if err != nil {
			diags = append(diags, diag.Errorf(entry.Range(), "Invalid attribute path",
				`%s. Write names with dots between them, and keys in brackets: settings[0].version, tags["owner"] or rule[*].id.`, err)...)
		}
		attribute.Range = entry.Range()
		attributes = append(attributes, attribute)
	}
	return attributes, diags
}
