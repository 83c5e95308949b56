-- +goose Up
-- What grouping and the search for similar samples know of the file that speaks for a sample.
CREATE TABLE profiles (
    sha256     TEXT PRIMARY KEY,
    revision   BIGINT NOT NULL,             -- of the learning under which it was last scored
    by_lessons INTEGER NOT NULL DEFAULT 0,  -- 1 if lessons changed a verdict in it
    file       TEXT NOT NULL DEFAULT '',    -- its own hash, or its lead's
    key0       BIGINT NOT NULL DEFAULT -1,
    key1       BIGINT NOT NULL DEFAULT -1,
    key2       BIGINT NOT NULL DEFAULT -1,
    key3       BIGINT NOT NULL DEFAULT -1,
    profile    BYTEA
);
CREATE INDEX profiles_by_key0 ON profiles (key0) WHERE key0 >= 0;
CREATE INDEX profiles_by_key1 ON profiles (key1) WHERE key1 >= 0;
CREATE INDEX profiles_by_key2 ON profiles (key2) WHERE key2 >= 0;
CREATE INDEX profiles_by_key3 ON profiles (key3) WHERE key3 >= 0;
CREATE INDEX profiles_by_lessons ON profiles (revision) WHERE by_lessons = 1;
-- Its first two columns never vary. They make SQLite prefer it to the other indexes on the action.
CREATE INDEX samples_unknown ON samples (action, label, received, sha256) WHERE action = 'review' AND label = '' AND verdict = 'unknown';

-- What has become of each label. The live index is the live model's, with the lessons that are taught.
CREATE TABLE lessons (
    sha256   TEXT PRIMARY KEY,              -- the hash that was labelled
    label    TEXT NOT NULL,
    labelled BIGINT NOT NULL,               -- the time of that decision
    state    TEXT NOT NULL,                 -- taught, waiting, refused, skipped or withdrawn
    reason   TEXT NOT NULL,
    file     TEXT NOT NULL,                 -- the file that is learnt from: that hash, or its only member's
    kind     TEXT NOT NULL,
    digest   BIGINT NOT NULL,
    tokens   BYTEA
);

-- One row. The revision grows with each change of the lessons or of the live model.
CREATE TABLE learning (
    revision  BIGINT NOT NULL,
    withdrawn BIGINT NOT NULL,              -- the last revision at which a lesson stopped being taught
    model     TEXT NOT NULL                 -- the model on which the gate tried the lessons
);
INSERT INTO learning VALUES (0, 0, '');

-- For a model that the service trained, the model that it started from.
ALTER TABLE models ADD COLUMN retrained_from TEXT NOT NULL DEFAULT '';
UPDATE models SET retrained_from = coalesce((SELECT m.id FROM models m WHERE substr(models.report, 1, 22 + length(m.id)) = '["Fine-tuned from ' || m.id || ' on '), '');

CREATE INDEX audit_of_retraining ON audit (at) WHERE event = 'model-retrain';
