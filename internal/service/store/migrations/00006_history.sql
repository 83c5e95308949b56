-- The dashboard's history is counted as it happens, so that nothing later rewrites it.
-- The rest keeps counts and lists quick.

-- +goose Up
-- How many samples got each verdict at their first analysis, by hour and by day.
CREATE TABLE verdict_counts (
    span    BIGINT NOT NULL,              -- the length of the period
    period  BIGINT NOT NULL,              -- its start, divided by its length
    verdict TEXT NOT NULL,
    slot    INTEGER NOT NULL,             -- spreads a busy count over several rows
    samples BIGINT NOT NULL,
    PRIMARY KEY (span, period, verdict, slot)
);
INSERT INTO verdict_counts
    SELECT 3600000, analysed / 3600000, verdict, 0, count(*) FROM samples WHERE analysed > 0 GROUP BY 2, 3;
INSERT INTO verdict_counts
    SELECT 86400000, period / 24, verdict, 0, sum(samples) FROM verdict_counts GROUP BY 2, 3;

-- How many samples joined the queue in one hour and left it in a later one. Hours count from 1970.
CREATE TABLE waits (
    left_hour   BIGINT NOT NULL,
    joined_hour BIGINT NOT NULL,
    samples     BIGINT NOT NULL,
    PRIMARY KEY (left_hour, joined_hour)
);
-- When a sample with several results last joined the queue was not kept.
INSERT INTO waits
    SELECT analysed / 3600000, received / 3600000, count(*) FROM samples s
    WHERE analysed / 3600000 > received / 3600000 AND (SELECT count(*) FROM results r WHERE r.sha256 = s.sha256) = 1
    GROUP BY 1, 2;

-- When an analysed sample joined the queue again, while it is there. Otherwise 0.
ALTER TABLE samples ADD COLUMN requeued BIGINT NOT NULL DEFAULT 0;
UPDATE samples SET requeued = (SELECT max(analysed) FROM samples) WHERE state = 'queued' AND analysed > 0;
DROP INDEX samples_queued;
CREATE INDEX samples_queued ON samples (received, sha256, requeued) WHERE state = 'queued';

-- It is narrow, so that counting a million samples by their action is quick.
CREATE INDEX samples_by_action ON samples (action, label);
-- Its first two columns never vary. Without them SQLite prefers the index above, and sorts the whole queue.
DROP INDEX samples_to_review;
CREATE INDEX samples_to_review ON samples (action, label, confidence, sha256) WHERE action = 'review' AND label = '';
CREATE INDEX samples_failed ON samples (received, sha256) WHERE state = 'failed';
CREATE INDEX samples_by_action_and_time ON samples (action, received, sha256, verdict);
CREATE INDEX samples_by_verdict ON samples (lower(verdict), received, sha256, action);
CREATE INDEX samples_labelled ON samples (received, sha256) WHERE label <> '';
CREATE INDEX audit_by_event ON audit (event, at);

-- What policy says of an archive, which outcomes.go keeps true.
CREATE TABLE headlines (
    sha256   TEXT PRIMARY KEY,
    document TEXT NOT NULL
);
