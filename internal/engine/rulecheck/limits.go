package rulecheck

import (
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/lang/eval"
	"loam/internal/model/rule"
	"loam/internal/model/state"
)

// Limits warns of the limit rules that match nothing in the configuration or the state.
func Limits(rules rule.Set, program *eval.Program, stored *state.State) (diags hcl.Diagnostics) {
	for _, r := range rules.Of(rule.Limit) {
		if !limitsAny(r, program, stored) {
			diags = append(diags, diag.Warningf(r.Range, "A limit rule matches nothing",
				`No resource or data source fits this rule, so it has no effect. A provider is named as in "aws", "aws.west" or "hashicorp/aws".`)...)
		}
	}
	return diags
}

func limitsAny(r rule.Rule, program *eval.Program, stored *state.State) bool {
	for at, resource := range program.Resources {
		if r.Limits(resource.Provider.Addr, at.Type) {
			return true
		}
	}
	for at, record := range stored.Objects {
		if r.Limits(record.Provider.ProviderConfig, at.Type) {
			return true
		}
	}
	return false
}
