package workspace

import (
	"context"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
)

func (p Parents) checkDeletion(ctx context.Context, who *auth.Subject, w *Workspace, force bool) error {
	if force {
		return p.checkForcedDeletion(ctx, who, w)
	} else if w.Locked() {
		return fault.Conflict.Errorf("%s", w.LockedBy())
	}
	return p.Workspaces.needEmpty(ctx, w)
}

// checkForcedDeletion passes only a lock under which no apply can be going on, or that the subject could free themselves.
func (p Parents) checkForcedDeletion(ctx context.Context, who *auth.Subject, w *Workspace) error {
	var onlyPlans bool
	if err := p.Workspaces.DB.Get(ctx, &onlyPlans, `SELECT EXISTS (SELECT 1 FROM runs WHERE id = $1 AND apply_status = 'pending')`, w.HolderID); err != nil {
		return err
	}
	if ownPlain := w.HolderID == who.ID && strings.HasPrefix(w.LockID, PlainLock); w.Locked() && !onlyPlans && !ownPlain {
		return fault.Conflict.Errorf("%s", w.LockedBy())
	}
	if may, err := p.MayForceDeletion(ctx, who, w); err != nil || may {
		return err
	}
	if err := p.Workspaces.needEmpty(ctx, w); !fault.Conflict.Is(err) {
		return err
	}
	return fault.Forbidden.Errorf("only the owners of %s may delete a workspace that may still manage resources (allow-force-delete-workspaces)", w.Organization)
}

// MayForceDeletion reports whether the subject for whom w was read may delete it while it manages resources.
func (p Parents) MayForceDeletion(ctx context.Context, who *auth.Subject, w *Workspace) (bool, error) {
	if !w.Allows(Admin) || who.Has(auth.Own, w.Organization) {
		return w.Allows(Admin), nil
	}
	settings, err := p.OrganizationSettings(ctx, w.Organization)
	return settings.AdminsForceDelete, err
}
