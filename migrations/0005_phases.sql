-- For each ring that has had a handoff, its last change of phase. None of this is backed up.
CREATE TABLE phases (
    ring_id    BIGINT PRIMARY KEY,
    -- The version that began the phase. A follower that holds an earlier one is behind.
    since      BIGINT NOT NULL,
    began_at   BIGINT NOT NULL,
    -- After a restore, followers get until then to list themselves again.
    not_before BIGINT NOT NULL,
    -- When it was first seen that no follower is behind; 0 until then.
    cleared_at BIGINT NOT NULL
);
