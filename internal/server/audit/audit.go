// Package audit keeps the log of who did what.
package audit

import (
	"context"

	"loam/internal/server/store"
)

// Actor is a user, a team, a run or the server itself.
type Actor struct {
	ID   string `db:"actor_id"`
	Name string `db:"actor_name"`
}

// Event is one entry of the log.
type Event struct {
	ID string `db:"id"`
	// Organization is empty for what concerns the whole server.
	Organization string `db:"organization"`
	Actor
	// Action is a noun and a verb, such as "workspace.create".
	Action   string `db:"action"`
	TargetID string `db:"target_id"`
	// Detail is for people, and never holds a secret.
	Detail    string     `db:"detail"`
	CreatedAt store.Time `db:"created_at"`
}

// Record adds an event. Call it in the transaction of the change, so that neither stands without the other.
func Record(ctx context.Context, db *store.DB, who Actor, organization, action, targetID, detail string) error {
	return db.Insert(ctx, "audit_events", Event{store.NewID("event"), organization, who, action, targetID, detail, store.Now()})
}

// Do makes a change and records it, in one transaction.
func Do(ctx context.Context, db *store.DB, who Actor, organization, action, targetID, detail string, change func(context.Context) error) error {
	return db.Tx(ctx, func(ctx context.Context) error {
		if err := change(ctx); err != nil {
			return err
		}
		return Record(ctx, db, who, organization, action, targetID, detail)
	})
}
