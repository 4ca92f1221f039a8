package worker

import (
	"context"
	"encoding/json"
	"fmt"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

const upstreamFile = "upstream.json"

// writeUpstream gives the plan the outputs that other runs have planned. It reads them with
// the run's own rights, so it gets only those of workspaces that share theirs with it.
func (p *phase) writeUpstream(ctx context.Context) error {
	p.env[workerv1.UpstreamEnv] = "" // No variable of the workspace may set it.
	if len(p.Run.Upstream.V) == 0 {
		return nil
	}
	self := &auth.Subject{Token: auth.Token{WorkspaceID: p.Workspace.ID}}
	upstream := workerv1.Upstream{Hostname: p.URL.Host, Organization: p.Workspace.Organization, Workspaces: map[string]json.RawMessage{}}
	for _, id := range p.Run.Upstream.V {
		w, outputs, err := p.plannedOutputs(ctx, self, id)
		if fault.NotFound.Is(err) {
			return fault.Invalid.Errorf("the outputs that %s has planned are gone, or no longer shared with this workspace", id)
		} else if err != nil {
			return err
		}
		upstream.Workspaces[w.Name] = outputs
		fmt.Fprintf(p.log, "This plan takes the outputs of the workspace %s as %s has planned them.\n", w.Name, id)
	}
	data, err := json.Marshal(upstream)
	if err != nil {
		return fault.Invalid.Errorf("the planned outputs of another workspace cannot be read")
	}
	p.env[workerv1.UpstreamEnv] = p.box.Path(upstreamFile)
	return p.root.WriteFile(upstreamFile, data, 0o600)
}

func (p *phase) plannedOutputs(ctx context.Context, who *auth.Subject, runID string) (*workspace.Workspace, []byte, error) {
	r, err := p.Runs.Load(ctx, runID)
	if err != nil {
		return nil, nil, err
	}
	w, err := p.Runs.Workspaces.Get(ctx, who, r.WorkspaceID, workspace.Outputs)
	if err != nil {
		return nil, nil, err
	}
	outputs, err := p.Runs.Artifact(ctx, auth.System, runID, run.PlannedOutputs)
	return w, outputs, err
}
