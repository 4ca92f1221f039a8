package workspace

import (
	"context"
	"errors"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
)

// Inherit is the execution mode by which a workspace asks for that of its project, and a project for that of its organization.
const Inherit = ""

// Execution says where plans and applies happen.
type Execution struct {
	Mode        string `db:"execution_mode"`
	AgentPoolID string `db:"agent_pool_id"`
}

// Execution is that in force, inherited or not.
func (s Settings) Execution() Execution { return Execution{s.ExecutionMode, s.AgentPoolID} }

// SetExecution chooses one for this workspace alone, unless its mode is Inherit.
func (s *Settings) SetExecution(e Execution) {
	s.ExecutionMode, s.AgentPoolID, s.InheritsExecution = e.Mode, e.AgentPoolID, e.Mode == Inherit
}

// checkDefault fails unless an organization or a project of it may have this default. Whether the pool allows a workspace is asked when one inherits it.
func (p Parents) checkDefault(ctx context.Context, organization string, e Execution) error {
	if err := (Settings{ExecutionMode: e.Mode, AgentPoolID: e.AgentPoolID}).checkExecution(); err != nil || e.AgentPoolID == "" {
		return err
	}
	_, err := p.Workspaces.AgentPools.HoldName(ctx, organization, e.AgentPoolID)
	return err
}

// DefaultsWithPool names, for a message, the organization and the projects that have an agent pool as their own default.
func DefaultsWithPool(ctx context.Context, db *store.DB, poolID string) (names []string, err error) {
	err = db.Select(ctx, &names, `SELECT 'the organization ' || organization AS name FROM organization_settings WHERE agent_pool_id = $1
		UNION ALL SELECT 'the project ' || name FROM projects JOIN project_executions ON project_id = id WHERE agent_pool_id = $1 ORDER BY name`, poolID)
	return names, err
}

// resolveExecution follows an edit of a workspace's settings, in the transaction that stores them.
func (p Parents) resolveExecution(ctx context.Context, w *Workspace, before Settings) error {
	switch {
	case w.ExecutionMode == Inherit:
	case w.Execution() != before.Execution():
		w.InheritsExecution = false
		return nil
	case !w.InheritsExecution || w.ProjectID == before.ProjectID:
		return nil
	}
	if err := auth.HoldOrganization(ctx, p.Workspaces.DB, w.Organization); err != nil {
		return err
	}
	inherited, _, err := p.projectExecution(ctx, w.Organization, w.ProjectID)
	w.SetExecution(inherited)
	w.InheritsExecution = true
	return err
}

func (p Parents) projectExecution(ctx context.Context, organization, projectID string) (e Execution, inherited bool, err error) {
	err = p.Workspaces.DB.Get(ctx, &e, `SELECT execution_mode, agent_pool_id FROM project_executions WHERE project_id = $1`, projectID)
	if !fault.NotFound.Is(err) {
		return e, false, err
	}
	settings, err := p.OrganizationSettings(ctx, organization)
	return settings.Execution, true, err
}

// spreadExecution hands a changed default to the workspaces that inherit it. It fails if one of them cannot work that way.
func (p Parents) spreadExecution(ctx context.Context, who *auth.Subject, condition, value string) error {
	var heirs []Workspace
	if err := p.Workspaces.DB.Select(ctx, &heirs, `SELECT * FROM workspaces WHERE inherits_execution AND `+condition+` ORDER BY id`, value); err != nil {
		return err
	}
	for _, w := range heirs {
		_, err := p.Workspaces.Update(store.AnyVersion(ctx), who, w.ID, func(to *Settings) error {
			if to.InheritsExecution {
				to.ExecutionMode = Inherit
			}
			return nil
		})
		if fault.NotFound.Is(err) { // It has just been deleted.
			continue
		} else if refused, ok := errors.AsType[*fault.Error](err); ok {
			return fault.Invalid.Errorf("the workspace %s inherits the default execution mode, and cannot take the new one: %s", w.Name, refused.Message)
		} else if err != nil {
			return err
		}
	}
	return nil
}
