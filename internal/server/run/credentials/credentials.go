// Package credentials gives a phase of a run the identity tokens that its environment variables ask for, in the
// forms that providers read. The variables, the subject and the claims are those of HCP Terraform's dynamic credentials.
package credentials

import (
	"context"
	"fmt"
	"strings"
	"time"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/run/issuer"
	"loam/internal/server/workspace"
)

// Service makes the credentials of runs.
type Service struct {
	Accounts   *auth.Service
	Workspaces *workspace.Service
	Issuer     *issuer.Service
}

// claims is what a token says beside the standard ones.
type claims struct {
	OrganizationID   string    `json:"terraform_organization_id"`
	OrganizationName string    `json:"terraform_organization_name"`
	ProjectID        string    `json:"terraform_project_id"`
	ProjectName      string    `json:"terraform_project_name"`
	WorkspaceID      string    `json:"terraform_workspace_id"`
	WorkspaceName    string    `json:"terraform_workspace_name"`
	FullWorkspace    string    `json:"terraform_full_workspace"`
	RunID            string    `json:"terraform_run_id"`
	RunPhase         run.Phase `json:"terraform_run_phase"`
}

func (c claims) subject() string { return c.FullWorkspace + ":run_phase:" + string(c.RunPhase) }

// For makes the credentials of a phase, which last so long. They are zero if env asks for none. A mistake in env is a fault.Invalid.
func (s *Service) For(ctx context.Context, r *run.Run, phase run.Phase, env map[string]string, life time.Duration) (none run.Credentials, _ error) {
	requests, err := readRequests(env, r, phase)
	if err != nil || len(requests) == 0 {
		return none, err
	}
	// A run keeps the name that its workspace had for the plan, but by now that may be another's.
	w, err := s.Workspaces.Get(ctx, auth.System, r.WorkspaceID, workspace.Read)
	if err != nil {
		return none, err
	}
	about, err := s.claimsOf(ctx, w, r.ID, phase)
	if err != nil {
		return none, err
	}
	signer, err := s.Issuer.Signer(ctx, life)
	if err != nil {
		return none, err
	}
	made, err := assemble(requests, func(audience string) (string, error) { return signer.Sign(about.subject(), audience, about) })
	if err != nil {
		return none, err
	}
	made.Subject = about.subject()
	detail := fmt.Sprintf("%s, for %s, with the key %s", made.Subject, strings.Join(made.For, ", "), signer.KeyID)
	return made, s.Workspaces.Audit(ctx, &auth.Subject{Actor: run.ActorOf(r.ID)}, w, "run.credentials", r.ID, detail)
}

func (s *Service) claimsOf(ctx context.Context, w *workspace.Workspace, runID string, phase run.Phase) (claims, error) {
	org, err := s.Accounts.Organization(ctx, auth.System, w.Organization, auth.Belong)
	if err != nil {
		return claims{}, err
	}
	project, err := s.Workspaces.Project(ctx, auth.System, w.ProjectID, auth.ReadWorkspaces)
	if err != nil {
		return claims{}, err
	}
	// No new name can have a colon. One from elsewhere, such as an edited database, could spell out another's subject.
	for _, name := range []string{org.Name, project.Name, w.Name} {
		if strings.Contains(name, ":") {
			return claims{}, fault.Invalid.Errorf("the name %q cannot be part of a token's subject, since it has a colon; change that name", name)
		}
	}
	return claims{
		OrganizationID: org.ExternalID(), OrganizationName: org.Name, ProjectID: project.ID, ProjectName: project.Name,
		WorkspaceID: w.ID, WorkspaceName: w.Name, RunID: runID, RunPhase: phase,
		FullWorkspace: fmt.Sprintf("organization:%s:project:%s:workspace:%s", org.Name, project.Name, w.Name),
	}, nil
}
