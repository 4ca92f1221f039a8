-- +goose Up
-- The credential, a token or a GitHub App's key, is sealed. A deleted connection stays until its webhooks have been removed.
CREATE TABLE vcs_connections (
  id               TEXT PRIMARY KEY,
  token_id         TEXT NOT NULL UNIQUE,
  organization     TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name             TEXT NOT NULL,
  service_provider TEXT NOT NULL,
  http_url         TEXT NOT NULL,
  api_url          TEXT NOT NULL,
  app_id           BIGINT NOT NULL,
  installation_id  BIGINT NOT NULL,
  credential       BYTEA NOT NULL,
  account          TEXT NOT NULL,
  deleted          BOOLEAN NOT NULL,
  created_at       BIGINT NOT NULL
);
CREATE INDEX vcs_connections_by_organization ON vcs_connections (organization);

-- webhook_url is where the forge is known to deliver, and empty until the webhook has been added. The secret is sealed.
CREATE TABLE vcs_repositories (
  id              TEXT PRIMARY KEY,
  connection_id   TEXT NOT NULL REFERENCES vcs_connections ON DELETE CASCADE,
  organization    TEXT NOT NULL,
  kind            TEXT NOT NULL,
  name            TEXT NOT NULL,
  web_url         TEXT NOT NULL,
  webhook_secret  BYTEA NOT NULL,
  webhook_url     TEXT NOT NULL,
  webhook_trouble TEXT NOT NULL,
  claimed_until   BIGINT NOT NULL,
  unused_since    BIGINT NOT NULL,
  trouble         TEXT NOT NULL,
  trouble_since   BIGINT NOT NULL,
  created_at      BIGINT NOT NULL,
  UNIQUE (connection_id, name)
);

ALTER TABLE workspaces ADD COLUMN repository_id TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN repository TEXT NOT NULL DEFAULT '{}';
ALTER TABLE workspaces ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN vcs_triggers TEXT NOT NULL DEFAULT '{"file-triggers-enabled":true,"speculative-enabled":true}';
CREATE INDEX workspaces_by_repository ON workspaces (repository_id);

ALTER TABLE teams ADD COLUMN manage_connections BOOLEAN NOT NULL DEFAULT FALSE;
