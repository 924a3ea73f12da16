-- 1 if the ring had no mode at this version. A definition that names none is otherwise a cache's.
ALTER TABLE versions ADD COLUMN has_no_mode BIGINT NOT NULL DEFAULT 0;

-- A follower that sends a secret is listed under `name`, and its `id` is a digest that only it can give.
ALTER TABLE followers ADD COLUMN name TEXT NOT NULL DEFAULT '';
-- The latest format of definitions that it can read.
ALTER TABLE followers ADD COLUMN format BIGINT NOT NULL DEFAULT 2;
-- 0 if the follower gave none.
ALTER TABLE holdings ADD COLUMN digest BIGINT NOT NULL DEFAULT 0;

-- Equal to `began_at` once the phase has settled. Replicas time that by their own clocks, so only those of an earlier
-- release still use `not_before` and `cleared_at`.
ALTER TABLE phases ADD COLUMN settled BIGINT NOT NULL DEFAULT 0;
