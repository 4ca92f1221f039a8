package core

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/base/addr"
	"loam/internal/lang/eval"
)

// Call implements eval.FunctionHost.
func (c *Clients) Call(source addr.Provider, name string, args []cty.Value) (cty.Value, error) {
	running, diags := c.session.Unconfigured(source)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	return running.CallFunction(c.session.ctx, name, args)
}

// CallConfigured implements eval.FunctionHost.
func (c *Clients) CallConfigured(at addr.ProviderConfig, name string, args []cty.Value) (cty.Value, error) {
	client := c.find(addr.ProviderInstance{ProviderConfig: at})
	if client == nil { // as when validating
		return cty.DynamicVal, nil
	}
	if client.check().HasErrors() {
		return cty.NilVal, fmt.Errorf("%s could not be configured", at)
	}
	offered, diags := client.Functions(c.session.ctx)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	signature := offered[name]
	if signature == nil {
		return cty.NilVal, fmt.Errorf("the provider %s has no function %q", at.Provider.Short(), name)
	}
	for i, arg := range args {
		param := signature.ParamAt(i)
		if param == nil {
			break // the call below says how many it takes
		}
		converted, err := convert.Convert(arg, param.Type)
		if err != nil {
			return cty.NilVal, fmt.Errorf("argument %q: %w", param.Name, err)
		}
		args[i] = converted
	}
	return eval.ProviderFunction(signature, func(args []cty.Value) (cty.Value, error) {
		return client.CallFunction(c.session.ctx, name, args)
	}).Call(args)
}
