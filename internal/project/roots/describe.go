package roots

import (
	"fmt"
	"path/filepath"

	"loam/internal/protocol/workerv1"
)

// Describe tells a server what it must know to give the root a workspace.
func (r *Root) Describe() workerv1.Root {
	block := r.declared
	d := workerv1.Root{
		Name: r.Name, Dir: r.Dir, Incomplete: r.incomplete,
		HasArguments: len(block.VarFiles)+len(block.VariableValues())+len(block.Inputs) > 0,
		HasStateFile: exists(filepath.Join(r.Env.Dir, "terraform.tfstate")) || exists(filepath.Join(r.Env.Dir, "terraform.tfstate.d")),
	}
	if backend := r.Module().Backend; backend != nil {
		d.Backend = backend.Type
	}
	var remote workerv1.RemoteWorkspace
	if _, err := fmt.Sscanf(r.State, "cloud (hostname = %q, organization = %q, workspace = %q)", &remote.Hostname, &remote.Organization, &remote.Name); err == nil {
		d.Remote = remote
	}
	return d
}
