// Package dependency knows how the workspaces of an organization depend on each other.
package dependency

import (
	"context"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Link says that a workspace depends on a source. At least one of its reasons is set.
type Link struct {
	SourceID      string `db:"source_id"`
	WorkspaceID   string `db:"workspace_id"`
	SourceName    string `db:"source_name"`
	WorkspaceName string `db:"workspace_name"`
	// Triggered is set if the workspace runs after the source applies.
	Triggered bool `db:"triggered"`
	// Reads is set if a run of the workspace's present configuration has read the source's outputs.
	Reads bool `db:"reads"`
	// Shared is set if the source names the workspace as one that may read its outputs. Sharing with all does not count.
	Shared bool `db:"shared"`
}

// allLinks has a row for each reason. The present configuration is that of run.Baseline.
const allLinks = `SELECT source_id, workspace_id, 't' AS reason FROM run_triggers
	UNION ALL SELECT workspace_id, consumer_id, 's' FROM output_consumers
	UNION ALL SELECT r.source_id, w.id, 'r' FROM workspaces w JOIN state_reads r ON r.configuration_id = (
		SELECT id FROM configuration_versions WHERE workspace_id = w.id AND uploaded_at > 0 AND NOT speculative
		AND (NOT provisional OR applied_at > 0) ORDER BY applied_at DESC, uploaded_at DESC LIMIT 1) WHERE w.organization = $1`

// Links gives those of an organization of which the subject may read both ends, in a fixed order. They may form cycles.
func Links(ctx context.Context, db *store.DB, who *auth.Subject, organization string) (links []Link, err error) {
	args := store.Args{organization}
	query := `SELECT l.source_id, l.workspace_id, s.name AS source_name, w.name AS workspace_name, COUNT(*) FILTER (WHERE reason = 't') > 0 AS triggered,
			COUNT(*) FILTER (WHERE reason = 'r') > 0 AS reads, COUNT(*) FILTER (WHERE reason = 's') > 0 AS shared
		FROM (` + allLinks + `) l JOIN workspaces w ON w.id = l.workspace_id JOIN workspaces s ON s.id = l.source_id
		WHERE w.organization = $1 AND l.source_id <> l.workspace_id
			AND ` + workspace.Readable(who, organization, "l.source_id", &args) + ` AND ` + workspace.Readable(who, organization, "l.workspace_id", &args) + `
		GROUP BY l.source_id, l.workspace_id, s.name, w.name ORDER BY l.source_id, l.workspace_id`
	err = db.Select(ctx, &links, query, args...)
	return links, err
}

// NoteRead records that a subject is reading a workspace's outputs, if it is a run in another workspace.
func NoteRead(ctx context.Context, db *store.DB, who *auth.Subject, source *workspace.Workspace) error {
	if !who.IsRun() || who.Token.WorkspaceID == source.ID {
		return nil
	}
	return db.Exec(ctx, `INSERT INTO state_reads (configuration_id, source_id)
		SELECT configuration_id, $1 FROM runs WHERE id = $2 ON CONFLICT DO NOTHING`, source.ID, who.ID)
}
