-- +goose Up
-- Blobs that no record refers to: those on their way in, and those on their way out.
CREATE TABLE loose_blobs (
    blob    TEXT PRIMARY KEY,
    expires BIGINT NOT NULL               -- when its upload counts as dead; 0 once it is to be deleted
);

-- What a removed file gets back. The defaults mean that it is not known.
ALTER TABLE removed ADD COLUMN user_id BIGINT NOT NULL DEFAULT -1;
ALTER TABLE removed ADD COLUMN group_id BIGINT NOT NULL DEFAULT -1;
ALTER TABLE removed ADD COLUMN modified TEXT;   -- as JSON, which keeps the nanoseconds
CREATE INDEX removed_by_hash ON removed (sha256);

ALTER TABLE models ADD COLUMN blob TEXT NOT NULL DEFAULT '';   -- empty where the key is made from the id alone
