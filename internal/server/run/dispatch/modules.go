package dispatch

import (
	"context"
	"net/http"

	"golang.org/x/crypto/ssh/agent"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// No worker gets a private key or a connection's token. While a plan installs modules, the server signs and fetches for it.

func (s *Service) addModuleAccess(ctx context.Context, c *run.Claimed, a *run.Assignment) error {
	key, err := s.SSHKeys.Get(ctx, auth.System, c.Workspace.SSHKeyID)
	if err == nil {
		a.SSHKey = &run.SSHKey{Name: key.Name, PublicKey: key.PublicKey, KnownHosts: key.KnownHosts, LearnHosts: key.LearnHosts}
	} else if !fault.NotFound.Is(err) {
		return err
	}
	a.GitSources, err = s.GitProxy.Sources(ctx, c.Workspace, c.Run.Origin.V)
	return err
}

// installing is running for a plan that has not called EndInstall.
func (s *Session) installing(ctx context.Context, job run.Job) (claim, *run.Run, error) {
	c, r, err := s.running(ctx, job)
	if err == nil && !c.Installing {
		err = fault.Forbidden.Errorf("a run can use a key or a connection only while its plan installs modules")
	}
	return c, r, err
}

// Sign answers a challenge with the workspace's SSH key.
func (s *Session) Sign(ctx context.Context, job run.Job, challenge run.Challenge) (none run.Signature, _ error) {
	c, _, err := s.installing(ctx, job)
	if err != nil {
		return none, err
	}
	signature, err := s.service.SSHKeys.Sign(ctx, c.SSHKeyID, challenge.Data, agent.SignatureFlags(challenge.Flags))
	if err != nil {
		return none, err
	}
	return run.Signature{Format: signature.Format, Blob: signature.Blob}, nil
}

// Fetch answers a request of Git for a path that begins with one of the assignment's GitSources. With an error it has written nothing.
func (s *Session) Fetch(w http.ResponseWriter, r *http.Request, job run.Job, path string) error {
	_, current, err := s.installing(r.Context(), job)
	if err != nil {
		return err
	}
	in, err := s.service.Runs.Workspaces.Get(r.Context(), auth.System, current.WorkspaceID, workspace.Read)
	if err != nil {
		return err
	}
	return s.service.GitProxy.Serve(w, r, in, current.Origin.V, path)
}

// EndInstall ends a plan's use of Sign and Fetch, and stores the hosts that its key has met. It may be repeated.
func (s *Session) EndInstall(ctx context.Context, job run.Job, installed run.Installed) (learned run.Learned, _ error) {
	c, _, err := s.running(ctx, job)
	if err != nil || !c.Installing {
		return learned, err
	}
	err = s.service.DB.Tx(ctx, func(ctx context.Context) error {
		if learned.Hosts, err = s.service.SSHKeys.Learn(ctx, run.ActorOf(job.RunID), c.SSHKeyID, installed.NewHosts); err != nil {
			return err
		}
		return s.service.DB.Exec(ctx, `UPDATE run_claims SET installing = FALSE WHERE run_id = $1 AND phase = $2`, job.RunID, job.Phase)
	})
	return learned, err
}
