-- Scores and human decisions are kept apart, and an action is worked out from them.

-- +goose Up
-- What people have said about a hash, which need not be a sample's. Taking a decision back deletes its row.
CREATE TABLE decisions (
    sha256 TEXT NOT NULL,
    kind   TEXT NOT NULL,                 -- allowance, release or label
    detail TEXT NOT NULL,                 -- the label, or an allowance's note
    actor  TEXT NOT NULL,
    at     BIGINT NOT NULL,               -- in microseconds; for one hash it only grows
    PRIMARY KEY (sha256, kind)
);

-- The first score that put a hash in quarantine. It outlasts its model.
CREATE TABLE holds (
    sha256 TEXT PRIMARY KEY,
    family TEXT NOT NULL
);

-- The files inside a sample, at any depth, as one model scored them.
CREATE TABLE members (
    sample   TEXT NOT NULL,
    model    TEXT NOT NULL,
    ordinal  INTEGER NOT NULL,            -- from 0; a container follows its members
    depth    INTEGER NOT NULL,
    sha256   TEXT NOT NULL,               -- empty if the member could not be read
    summary  TEXT NOT NULL,               -- the part of the document that policy reads
    document TEXT NOT NULL,
    PRIMARY KEY (sample, model, ordinal)
);
CREATE INDEX members_by_hash ON members (sha256);

ALTER TABLE results ADD COLUMN member_count INTEGER NOT NULL DEFAULT 0;
-- 1 if analysing the file again with that model could find nothing more.
ALTER TABLE results ADD COLUMN final INTEGER NOT NULL DEFAULT 0;

-- Schema 1 kept the time of a decision in the audit log alone.
CREATE TABLE decision_times (
    sha256 TEXT NOT NULL,
    event  TEXT NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (sha256, event)
);
INSERT INTO decision_times
    SELECT lower(subject), event, max(at) FROM audit WHERE event IN ('allow', 'release', 'label') GROUP BY 1, 2;
INSERT INTO decisions
    SELECT a.sha256, 'allowance', a.note, a.actor, coalesce(t.at, 3)
    FROM allowed a LEFT JOIN decision_times t ON t.sha256 = a.sha256 AND t.event = 'allow';
INSERT INTO decisions
    SELECT s.sha256, 'release', '', s.released_by, coalesce(t.at, 2)
    FROM samples s LEFT JOIN decision_times t ON t.sha256 = s.sha256 AND t.event = 'release' WHERE s.released_by <> '';
INSERT INTO decisions
    SELECT s.sha256, 'label', s.label, s.labelled_by, coalesce(t.at, 1)
    FROM samples s LEFT JOIN decision_times t ON t.sha256 = s.sha256 AND t.event = 'label' WHERE s.label <> '';
DROP TABLE decision_times;
DROP TABLE allowed;

-- A sample's action, label, verdict and confidence are copies to search by, which outcomes.go keeps true.
ALTER TABLE samples DROP COLUMN labelled_by;
ALTER TABLE samples DROP COLUMN released_by;

-- The samples whose documents upgrade.go has still to convert.
CREATE TABLE schema1_samples (sha256 TEXT PRIMARY KEY);
INSERT INTO schema1_samples SELECT sha256 FROM samples;
