-- How often the node has expired lately, when it last did, and since when it has beaten without a
-- break; 0 until its first heartbeat after that. None of this is backed up.
ALTER TABLE leases ADD COLUMN lapses BIGINT NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN lapsed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN steady_since BIGINT NOT NULL DEFAULT 0;

-- The replicas that take heartbeats. Each renews its row several times a second, so that the others
-- can tell when it is cut off.
CREATE TABLE listeners (
    id   TEXT   PRIMARY KEY,
    seen BIGINT NOT NULL
);
