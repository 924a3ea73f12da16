-- Each process that holds copies of rings. It counts until `lease` after `seen`. None of this is backed up.
CREATE TABLE followers (
    id       TEXT   PRIMARY KEY,
    kind     TEXT   NOT NULL,
    -- The name of its token. No other may report for it.
    reporter TEXT   NOT NULL,
    -- The number of its last report, which the next one must name unless it is complete.
    report   BIGINT NOT NULL,
    seen     BIGINT NOT NULL,
    lease    BIGINT NOT NULL
);

CREATE TABLE holdings (
    follower TEXT   NOT NULL,
    ring     TEXT   NOT NULL,
    version  BIGINT NOT NULL,
    PRIMARY KEY (follower, ring)
);
CREATE INDEX holdings_by_ring ON holdings (ring);
