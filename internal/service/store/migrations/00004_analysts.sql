-- What analysts search by, and what lets several of them work at once. text_index.go makes the table search_texts.

-- +goose Up
-- Each time that a sample came in.
CREATE TABLE sightings (
    sha256 TEXT NOT NULL,
    at     BIGINT NOT NULL,               -- in microseconds
    name   TEXT NOT NULL,
    source TEXT NOT NULL
);
CREATE INDEX sightings_by_hash ON sightings (sha256, at);
INSERT INTO sightings SELECT sha256, received * 1000, name, source FROM samples;

-- What is true of a sample's or a member's bytes under any name and model.
CREATE TABLE fingerprints (
    sha256  TEXT PRIMARY KEY,
    md5     TEXT NOT NULL,
    sha1    TEXT NOT NULL,
    content TEXT NOT NULL                 -- a facts.Content
);
CREATE INDEX fingerprints_by_md5 ON fingerprints (md5);
CREATE INDEX fingerprints_by_sha1 ON fingerprints (sha1);

-- The sample of the review queue that each session has open.
CREATE TABLE claims (
    sha256  TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    actor   TEXT NOT NULL,
    expires BIGINT NOT NULL
);

-- The decision that this one replaced, for undoing it. previous_at is 0 if there is none.
ALTER TABLE decisions ADD COLUMN previous_detail TEXT NOT NULL DEFAULT '';
ALTER TABLE decisions ADD COLUMN previous_actor TEXT NOT NULL DEFAULT '';
ALTER TABLE decisions ADD COLUMN previous_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX labels_by_name ON decisions (detail) WHERE kind = 'label';
