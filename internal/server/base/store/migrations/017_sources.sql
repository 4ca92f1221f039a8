-- +goose Up
-- The private key is sealed. known_hosts has the lines of OpenSSH's file of that name.
CREATE TABLE ssh_keys (
  id           TEXT PRIMARY KEY,
  organization TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name         TEXT NOT NULL,
  known_hosts  TEXT NOT NULL,
  learn_hosts  BOOLEAN NOT NULL,
  public_key   TEXT NOT NULL,
  sealed       BYTEA NOT NULL,
  UNIQUE (organization, name)
);

ALTER TABLE workspaces ADD COLUMN ssh_key_id TEXT NOT NULL DEFAULT '';

-- The repositories from which every run of the organization may fetch modules.
ALTER TABLE vcs_connections ADD COLUMN module_repositories TEXT NOT NULL DEFAULT '[]';

-- id is the set's. contents is what the commit hash holds, and checked_at when that was last seen to be the head.
CREATE TABLE policy_sources (
  id            TEXT PRIMARY KEY REFERENCES policy_sets ON DELETE CASCADE,
  repository_id TEXT NOT NULL REFERENCES vcs_repositories ON DELETE CASCADE,
  repository    TEXT NOT NULL,
  branch        TEXT NOT NULL,
  path          TEXT NOT NULL,
  hash          TEXT NOT NULL,
  contents      TEXT NOT NULL,
  checked_at    BIGINT NOT NULL,
  trouble       TEXT NOT NULL
);
CREATE INDEX policy_sources_by_repository ON policy_sources (repository_id);

-- A search has ended once it has a hash or a failure.
CREATE TABLE root_searches (
  id           TEXT PRIMARY KEY,
  organization TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  token_id     TEXT NOT NULL,
  repository   TEXT NOT NULL,
  branch       TEXT NOT NULL,
  hash         TEXT NOT NULL,
  roots        TEXT NOT NULL,
  failure      TEXT NOT NULL,
  created_at   BIGINT NOT NULL
);
