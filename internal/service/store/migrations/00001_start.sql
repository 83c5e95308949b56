-- One dialect for SQLite and PostgreSQL. Times are milliseconds since 1970, and flags are 0 or 1.

-- +goose Up
CREATE TABLE samples (
    sha256      TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    size        BIGINT NOT NULL,
    source      TEXT NOT NULL,
    received    BIGINT NOT NULL,
    blob        TEXT NOT NULL,            -- empty once retention has removed the bytes
    state       TEXT NOT NULL,            -- queued, done or failed
    crashes     INTEGER NOT NULL DEFAULT 0,
    -- Copied from the current result, to search and sort by.
    model       TEXT NOT NULL DEFAULT '',
    analysed    BIGINT NOT NULL DEFAULT 0,
    verdict     TEXT NOT NULL DEFAULT '',
    confidence  DOUBLE PRECISION NOT NULL DEFAULT 0,
    action      TEXT NOT NULL DEFAULT '',
    label       TEXT NOT NULL DEFAULT '',
    labelled_by TEXT NOT NULL DEFAULT '',
    released_by TEXT NOT NULL DEFAULT ''
);
CREATE INDEX samples_by_time ON samples (received, sha256);
CREATE INDEX samples_queued ON samples (received) WHERE state = 'queued';
CREATE INDEX samples_to_review ON samples (confidence, sha256) WHERE action = 'review' AND label = '';

CREATE TABLE results (
    sha256   TEXT NOT NULL REFERENCES samples,
    model    TEXT NOT NULL,
    document TEXT NOT NULL,
    position BYTEA,
    PRIMARY KEY (sha256, model)
);

CREATE TABLE allowed (
    sha256 TEXT PRIMARY KEY,
    note   TEXT NOT NULL,
    actor  TEXT NOT NULL
);

-- Files that quarantine took out of a watched folder.
CREATE TABLE removed (
    path   TEXT NOT NULL,                 -- in hex, as it need not be UTF-8
    sha256 TEXT NOT NULL REFERENCES samples,
    mode   BIGINT NOT NULL,
    PRIMARY KEY (path, sha256)
);

CREATE TABLE models (
    id       TEXT PRIMARY KEY,
    state    TEXT NOT NULL,
    created  BIGINT NOT NULL,
    previous TEXT NOT NULL DEFAULT '',    -- the model that was live before it
    classes  TEXT NOT NULL,
    report   TEXT NOT NULL
);
CREATE UNIQUE INDEX one_live_model ON models (state) WHERE state = 'live';

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL
);

CREATE TABLE sessions (
    hash    TEXT PRIMARY KEY,
    token   TEXT NOT NULL,                -- the hash of the token that logged in
    expires BIGINT NOT NULL
);

CREATE TABLE audit (
    at      BIGINT NOT NULL,              -- in microseconds, to keep the order
    actor   TEXT NOT NULL,
    event   TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail  TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (at);
