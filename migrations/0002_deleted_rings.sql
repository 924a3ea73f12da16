-- Rings that were deleted and can still be brought back. Their history and tracked keys stay until
-- the row goes, when their incarnation is dropped.
CREATE TABLE deleted_rings (
    ring_id    BIGINT PRIMARY KEY,
    name       TEXT   NOT NULL,
    version    BIGINT NOT NULL,
    deleted_at BIGINT NOT NULL
);
CREATE INDEX deleted_rings_by_name ON deleted_rings (name);
