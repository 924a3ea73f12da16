-- Runs unchanged on SQLite and PostgreSQL. Times are Unix milliseconds on the database's clock.

-- Every name that has been used. A deleted ring keeps its row, so that its count of versions goes on.
CREATE TABLE rings (
    name    TEXT   PRIMARY KEY,
    id      BIGINT NOT NULL UNIQUE,
    version BIGINT NOT NULL,
    digest  BIGINT NOT NULL,
    deleted BIGINT NOT NULL
);

-- Each creation of a ring. Its id keys the tables below, which are cleared in steps once it is dropped.
CREATE TABLE incarnations (
    ring_id   BIGINT PRIMARY KEY,
    key_count BIGINT NOT NULL,
    dropped   BIGINT NOT NULL
);

-- `serial` and `running_bytes` count up within one ring and kind, so that pruning need not scan.
CREATE TABLE versions (
    ring_id       BIGINT NOT NULL,
    version       BIGINT NOT NULL,
    digest        BIGINT NOT NULL,
    kind          BIGINT NOT NULL,
    serial        BIGINT NOT NULL,
    running_bytes BIGINT NOT NULL,
    made_at       BIGINT NOT NULL,
    author        TEXT   NOT NULL,
    summary       TEXT   NOT NULL,
    format        BIGINT NOT NULL,
    definition    BYTEA  NOT NULL,
    slot_table    BYTEA  NOT NULL,
    PRIMARY KEY (ring_id, version)
);
CREATE INDEX versions_by_kind ON versions (ring_id, kind, serial);

CREATE TABLE tracked_keys (
    ring_id BIGINT NOT NULL,
    key     BYTEA  NOT NULL,
    PRIMARY KEY (ring_id, key)
);

-- One for each node with a TTL. It runs out `span` after `since`: a live node is then due to
-- expire, and an expired one to be forgotten.
CREATE TABLE leases (
    ring_id BIGINT NOT NULL,
    node    TEXT   NOT NULL,
    since   BIGINT NOT NULL,
    span    BIGINT NOT NULL,
    PRIMARY KEY (ring_id, node)
);

-- One row. A new ring's versions start above it; a restore raises it.
CREATE TABLE version_floor (
    version BIGINT NOT NULL
);
INSERT INTO version_floor (version) VALUES (0);
