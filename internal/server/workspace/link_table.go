package workspace

import (
	"context"

	"loam/internal/server/base/audit"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
)

// Change says how a list of links is to be treated.
type Change string

// The changes.
const (
	Add     Change = "add"
	Remove  Change = "remove"
	Replace Change = "replace"
)

// LinkTable gives each of its owners, such as a variable set, a list of workspaces, projects or policies.
type LinkTable struct {
	// Owner and Target are columns of the table Name. Targets is the table of the targets themselves.
	Name, Owner, Target, Targets string
}

// IDs lists the targets of an owner, in order.
func (t LinkTable) IDs(ctx context.Context, db *store.DB, ownerID string) (ids []string, err error) {
	err = db.Select(ctx, &ids, `SELECT `+t.Target+` FROM `+t.Name+` WHERE `+t.Owner+` = $1 ORDER BY 1`, ownerID)
	return ids, err
}

// Change changes the list of a held owner, and returns its audit.Difference. It adds only targets of the organization.
func (t LinkTable) Change(ctx context.Context, db *store.DB, organization, ownerID string, change Change, targetIDs []string) (string, error) {
	before, err := t.IDs(ctx, db, ownerID)
	if err == nil && change == Replace {
		err = db.Exec(ctx, `DELETE FROM `+t.Name+` WHERE `+t.Owner+` = $1`, ownerID)
	}
	for i := 0; err == nil && i < len(targetIDs); i++ {
		if change == Remove {
			err = db.Exec(ctx, `DELETE FROM `+t.Name+` WHERE `+t.Owner+` = $1 AND `+t.Target+` = $2`, ownerID, targetIDs[i])
		} else {
			err = t.add(ctx, db, organization, ownerID, targetIDs[i])
		}
	}
	if err != nil {
		return "", err
	}
	after, err := t.IDs(ctx, db, ownerID)
	return audit.Difference(before, after), err
}

func (t LinkTable) add(ctx context.Context, db *store.DB, organization, ownerID, id string) error {
	err := db.Get(ctx, &id, `SELECT id FROM `+t.Targets+` WHERE id = $1 AND organization = $2`, id, organization)
	if fault.NotFound.Is(err) {
		return fault.Invalid.Errorf("%q is none of the %s of the organization %s", id, t.Targets, organization)
	} else if err != nil {
		return err
	}
	return db.Exec(ctx, `INSERT INTO `+t.Name+` (`+t.Owner+`, `+t.Target+`) VALUES ($1, $2) ON CONFLICT DO NOTHING`, ownerID, id)
}
