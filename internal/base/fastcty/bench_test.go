package fastcty

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

// firewallRules is like the ingress of an aws_security_group with 1,000 rules.
func firewallRules() (rules []cty.Value) {
	for i := range int64(1000) {
		rules = append(rules, cty.ObjectVal(map[string]cty.Value{
			"cidr_blocks": cty.ListVal([]cty.Value{cty.StringVal(fmt.Sprintf("10.0.%d.0/24", i%250))}), "description": cty.StringVal(fmt.Sprint("rule ", i)),
			"from_port": cty.NumberIntVal(i), "to_port": cty.NumberIntVal(i), "protocol": cty.StringVal("tcp"), "self": cty.False,
			"security_groups": cty.SetValEmpty(cty.String),
		}))
	}
	return rules
}

// deepRules is like ten rules of an aws_wafv2_web_acl: small values of a type with 100,000 parts.
func deepRules() (rules []cty.Value) {
	statement := cty.String
	for range 5 {
		kinds := map[string]cty.Type{}
		for i := range 10 {
			kinds[fmt.Sprint("kind", i)] = cty.List(statement)
		}
		statement = cty.Object(kinds)
	}
	for i := range int64(10) {
		rules = append(rules, cty.ObjectVal(map[string]cty.Value{"priority": cty.NumberIntVal(i), "statement": cty.ListValEmpty(statement)}))
	}
	return rules
}

// BenchmarkSetOfBlocks does to a set what a plan does to each value from a provider, with and without the fast paths.
func BenchmarkSetOfBlocks(b *testing.B) {
	defer SetEnabled(true)
	for name, rules := range map[string][]cty.Value{"firewall": firewallRules(), "deep": deepRules()} {
		ty := cty.Set(rules[0].Type())
		data, err := MarshalMsgpack(SetVal(rules), ty)
		if err != nil {
			b.Fatal(err)
		}
		for _, fast := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/fast=%t", name, fast), func(b *testing.B) {
				SetEnabled(fast)
				for b.Loop() {
					set, err := UnmarshalMsgpack(data, ty)
					_, errJSON := Marshal(set, ty)
					_, errMsgpack := MarshalMsgpack(set, ty)
					if err != nil || errJSON != nil || errMsgpack != nil || !IsWhollyKnown(set) {
						b.Fatal(err, errJSON, errMsgpack)
					}
				}
			})
		}
	}
}
