package cli

import (
	"context"
	"flag"

	"github.com/hashicorp/hcl/v2"
)

func importCommand() *command {
	return &command{
		name: "import", arguments: "ADDRESS ID", summary: "Put an existing object in the state",
		details: "ADDRESS is an instance of a resource block that the configuration has, and ID is what its provider knows the object by. " +
			"The object is read, never changed. To review imports in a plan first, write import blocks instead.",
		define: func(a *app, flags *flag.FlagSet) action {
			a.variableFlags(flags)
			a.inputFlag(flags)
			a.lockFlags(flags)
			a.stateFlags(flags)
			a.parallelismFlag(flags)
			a.remoteVersionFlag(flags)
			configDir := flags.String("config", ".", "Read the configuration from this `folder`.")
			return func(ctx context.Context, args []string) hcl.Diagnostics {
				a.dir.configDir = *configDir
				return a.importObject(ctx, args[0], args[1])
			}
		},
	}
}

func (a *app) importObject(ctx context.Context, address, id string) hcl.Diagnostics {
	instance, diags := parseManagedInstance(address, "Invalid import address")
	if diags != nil {
		return diags
	}
	op, diags := a.begin(ctx, "OperationTypeImport", true)
	if diags != nil {
		return diags
	}
	next, diags := op.engine.Import(ctx, op.stored, op.inputs, instance, id)
	if !diags.HasErrors() {
		diags = append(diags, op.session.Save(next)...)
	}
	if a.report(diags); !a.failed {
		a.view.Success("\nImport successful!")
		a.view.Log("\n" + instance.String() + " is in the state. Run \"loam plan\" to see whether it matches its configuration.")
	}
	return nil
}
