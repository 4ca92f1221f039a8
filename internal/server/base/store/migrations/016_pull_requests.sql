-- +goose Up
ALTER TABLE workspaces ADD COLUMN apply_before_merge BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE configuration_versions ADD COLUMN origin TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN origin TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN awaits_commit BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN upstream TEXT NOT NULL DEFAULT 'null';
ALTER TABLE runs ADD COLUMN comparison TEXT NOT NULL DEFAULT 'null';

-- A repository has one job of each kind, which is done again and again. asked counts the requests for that.
CREATE TABLE vcs_jobs (
  repository_id TEXT NOT NULL REFERENCES vcs_repositories ON DELETE CASCADE,
  kind          TEXT NOT NULL,
  asked         BIGINT NOT NULL DEFAULT 0,
  due_at        BIGINT NOT NULL,
  not_before    BIGINT NOT NULL DEFAULT 0,
  holder        TEXT NOT NULL DEFAULT '',
  held_until    BIGINT NOT NULL DEFAULT 0,
  failures      BIGINT NOT NULL DEFAULT 0,
  trouble       TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (repository_id, kind)
);
CREATE INDEX vcs_jobs_by_time ON vcs_jobs (due_at);

CREATE TABLE commit_archives (
  repository_id TEXT NOT NULL REFERENCES vcs_repositories ON DELETE CASCADE,
  hash          TEXT NOT NULL,
  sealed        BYTEA NOT NULL,
  content_id    TEXT REFERENCES contents,
  used_at       BIGINT NOT NULL,
  PRIMARY KEY (repository_id, hash)
);
CREATE INDEX commit_archives_by_content ON commit_archives (content_id);

-- surveyed is the last head whose workspaces were found. It differs from head only after a failure.
CREATE TABLE vcs_branches (
  repository_id TEXT NOT NULL REFERENCES vcs_repositories ON DELETE CASCADE,
  name          TEXT NOT NULL,
  is_default    BOOLEAN NOT NULL,
  head          TEXT NOT NULL,
  surveyed      TEXT NOT NULL,
  origin        TEXT NOT NULL,
  authors       TEXT NOT NULL,
  failure       TEXT NOT NULL,
  PRIMARY KEY (repository_id, name)
);

CREATE TABLE pull_requests (
  id               TEXT PRIMARY KEY,
  repository_id    TEXT NOT NULL REFERENCES vcs_repositories ON DELETE CASCADE,
  number           BIGINT NOT NULL,
  title            TEXT NOT NULL,
  url              TEXT NOT NULL,
  author_id        BIGINT NOT NULL,
  author_name      TEXT NOT NULL,
  base_branch      TEXT NOT NULL,
  state            TEXT NOT NULL,
  merge_commit     TEXT NOT NULL,
  closed_at        BIGINT NOT NULL,
  awaits_branch    BOOLEAN NOT NULL,
  review_id        TEXT NOT NULL,
  hints            BIGINT NOT NULL,
  read_as_of       BIGINT NOT NULL,
  last_command     BIGINT NOT NULL,
  answer           TEXT NOT NULL,
  revision         BIGINT NOT NULL,
  shown_revision   BIGINT NOT NULL,
  shown_review_id  TEXT NOT NULL,
  shown_after      BIGINT NOT NULL,
  comment_id       BIGINT NOT NULL,
  comment_checksum TEXT NOT NULL,
  UNIQUE (repository_id, number)
);

CREATE TABLE commit_allowances (
  request_id TEXT NOT NULL REFERENCES pull_requests ON DELETE CASCADE,
  hash       TEXT NOT NULL,
  user_id    TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
  PRIMARY KEY (request_id, hash, user_id)
);

CREATE TABLE workspace_reservations (
  workspace_id TEXT PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
  request_id   TEXT NOT NULL REFERENCES pull_requests ON DELETE CASCADE
);

CREATE TABLE changesets (
  id            TEXT PRIMARY KEY,
  repository_id TEXT NOT NULL REFERENCES vcs_repositories ON DELETE CASCADE,
  purpose       TEXT NOT NULL,
  request_id    TEXT NOT NULL,
  branch        TEXT NOT NULL,
  hash          TEXT NOT NULL,
  origin        TEXT NOT NULL,
  authors       TEXT NOT NULL,
  applier_id    TEXT NOT NULL,
  untrusted     BOOLEAN NOT NULL,
  unread        BOOLEAN NOT NULL,
  behind        BOOLEAN NOT NULL,
  failure       TEXT NOT NULL,
  withdrawn     TEXT NOT NULL,
  created_at    BIGINT NOT NULL,
  ended_at      BIGINT NOT NULL,
  shown_status  TEXT NOT NULL,
  published     BOOLEAN NOT NULL
);
CREATE INDEX changesets_unpublished ON changesets (repository_id, created_at) WHERE NOT published;
CREATE INDEX changesets_by_commit ON changesets (repository_id, hash);
CREATE INDEX changesets_by_request ON changesets (request_id);

-- The report is sealed.
CREATE TABLE changeset_steps (
  id           TEXT PRIMARY KEY,
  changeset_id TEXT NOT NULL REFERENCES changesets ON DELETE CASCADE,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  purpose      TEXT NOT NULL,
  place        BIGINT NOT NULL,
  touched      BOOLEAN NOT NULL,
  reads        TEXT NOT NULL,
  follows      TEXT NOT NULL,
  state        TEXT NOT NULL,
  note         TEXT NOT NULL,
  run_id       TEXT NOT NULL,
  retried      BOOLEAN NOT NULL,
  report       BYTEA NOT NULL,
  shown_status TEXT NOT NULL,
  created_at   BIGINT NOT NULL
);
CREATE INDEX changeset_steps_by_changeset ON changeset_steps (changeset_id);
CREATE INDEX changeset_steps_by_workspace ON changeset_steps (workspace_id, purpose, state);

-- The requests that a step applies.
CREATE TABLE step_requests (
  step_id    TEXT NOT NULL REFERENCES changeset_steps ON DELETE CASCADE,
  request_id TEXT NOT NULL REFERENCES pull_requests ON DELETE CASCADE,
  PRIMARY KEY (step_id, request_id)
);
CREATE INDEX step_requests_by_request ON step_requests (request_id);

-- account_id is zero until the account has posted the code. api_url is the connection's at that time.
CREATE TABLE forge_accounts (
  connection_id TEXT NOT NULL REFERENCES vcs_connections ON DELETE CASCADE,
  user_id       TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
  api_url       TEXT NOT NULL,
  account_name  TEXT NOT NULL,
  account_id    BIGINT NOT NULL,
  code          TEXT NOT NULL,
  expires_at    BIGINT NOT NULL,
  PRIMARY KEY (connection_id, user_id)
);
