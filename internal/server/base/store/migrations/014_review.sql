-- +goose Up
-- state_writers is 'runs', 'anyone', or empty if nobody has chosen.
ALTER TABLE workspaces ADD COLUMN required_approvals BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN state_writers TEXT NOT NULL DEFAULT '';

-- A level is now 2 for read, 3 for plan, 4 for approve, 5 for write and 6 for admin.
UPDATE workspace_grants SET level = level + 1 WHERE level >= 4;

ALTER TABLE runs ADD COLUMN authors TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN approvals TEXT NOT NULL DEFAULT '[]';

-- A run of the configuration has read the outputs of the source.
CREATE TABLE state_reads (
  configuration_id TEXT NOT NULL REFERENCES configuration_versions ON DELETE CASCADE,
  source_id        TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  PRIMARY KEY (configuration_id, source_id)
);
CREATE INDEX state_reads_by_source ON state_reads (source_id);
