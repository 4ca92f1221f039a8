package server_test

import (
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/workspace"
)

func TestAWorkspacesPermissionsSayWhatTheCallerCanDo(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	for level := workspace.Read; level <= workspace.Admin; level++ {
		w := s.Workspace(t, level.String())
		s.Upload(t, w.ID, "")
		api := s.Client(t, s.TokenWith(t, w.ID, level))
		told := must(api.Workspaces.ReadByID(ctx, w.ID))(t).Permissions
		compare := func(name string, may bool, err error) {
			t.Helper()
			if may != (err == nil) {
				t.Errorf("with the %s right, %s is %t, but trying it gives: %v", level, name, may, err)
			}
		}

		_, err := api.Workspaces.Lock(ctx, w.ID, tfe.WorkspaceLockOptions{})
		compare("can-lock", told.CanLock, err)
		_, err = api.Workspaces.Unlock(ctx, w.ID)
		compare("can-unlock", told.CanUnlock, err)
		must(s.Admin.Workspaces.Lock(ctx, w.ID, tfe.WorkspaceLockOptions{}))(t)
		_, err = api.Workspaces.ForceUnlock(ctx, w.ID)
		compare("can-force-unlock", told.CanForceUnlock, err)
		_, err = api.Variables.Create(ctx, w.ID, tfe.VariableCreateOptions{Key: new("a"), Category: new(tfe.CategoryTerraform)})
		compare("can-update-variable", told.CanUpdateVariable, err)
		_, err = api.Workspaces.UpdateByID(ctx, w.ID, tfe.WorkspaceUpdateOptions{Description: new("changed")})
		compare("can-update", told.CanUpdate, err)
		_, err = api.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: w})
		compare("can-queue-run", told.CanQueueRun, err)
		_, err = api.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: w, IsDestroy: new(true)})
		compare("can-queue-destroy", told.CanQueueDestroy, err)
		compare("can-destroy", told.CanDestroy, api.Workspaces.DeleteByID(ctx, w.ID))
	}
}
