"""Real memcached and Redis servers."""

import time

from peers import PASSWORD, Cache, Memcached, Redis
from support import KEYS, QUICKLY, Case, Sync, until


class Caches(Case):
    def start(self, kind: type[Memcached | Redis], on_return: str, *flags: str, count: int = 3) -> Sync:
        """The caches are warm before sync first sees them."""
        self.caches: dict[str, Cache] = {name: kind(self.stack) for name in "abcde"[:count]}
        for cache in self.caches.values():
            cache.store(["warm"], "yes")
        self.ring.call("PUT", "", {"mode": "cache"})
        source = self.list_nodes(*({"id": name, "address": cache.address} for name, cache in self.caches.items()))
        self.flags = (*source, "--check", kind.__name__.lower(), "--on-return", on_return, *flags)
        sync = self.sync(*self.flags, RINGWAY_REDIS_PASSWORD=PASSWORD)
        self.ring.wait_for(*self.caches)
        return sync

    def warm(self) -> str:
        return "".join(name for name, cache in self.caches.items() if cache.count(["warm"], "yes"))

    def shares(self) -> list[tuple[Cache, list[str]]]:
        owners = dict(zip(KEYS, self.ring.owners(), strict=True))
        return [(self.caches[name], [key for key in KEYS if owners[key] == name]) for name in set(owners.values())]

    def stale_values(self, kind: type[Memcached | Redis], on_return: str) -> int:
        """How many old values are served after every key was rewritten while one cache was frozen."""
        sync = self.start(kind, on_return, *QUICKLY)
        for cache, keys in self.shares():
            cache.store(keys, "old")
        self.caches["b"].freeze()
        self.ring.wait_for("a", "c")
        for cache, keys in self.shares():
            cache.store(keys, "new")
        self.caches["b"].thaw()
        self.ring.wait_for("a", "b", "c")
        stale = sum(cache.count(keys, "old") for cache, keys in self.shares())
        self.assertEqual((self.warm(), sync.metric("flushes_total")), ("ac", 1) if on_return == "flush" else ("abc", 0))
        self.assertNotIn(PASSWORD, sync.log())
        return stale

    def test_memcached_serves_stale_values_if_kept(self) -> None:
        self.assertGreater(self.stale_values(Memcached, "keep"), len(KEYS) / 5)

    def test_memcached_serves_none_if_flushed(self) -> None:
        self.assertEqual(self.stale_values(Memcached, "flush"), 0)

    def test_redis_serves_stale_values_if_kept(self) -> None:
        self.assertGreater(self.stale_values(Redis, "keep"), len(KEYS) / 5)

    def test_redis_serves_none_if_flushed(self) -> None:
        self.assertEqual(self.stale_values(Redis, "flush"), 0)

    def test_a_data_ring_keeps_its_owners_and_is_never_flushed(self) -> None:
        sync = self.start(Redis, "flush", *QUICKLY)
        self.ring.call("PUT", "", {"mode": "data"})
        owners = self.ring.owners()
        self.caches["b"].freeze()
        self.ring.wait_for("a", "c")
        self.assertEqual(self.ring.owners(), owners)
        self.caches["b"].thaw()
        self.ring.wait_for("a", "b", "c")
        self.assertEqual((self.warm(), sync.metric("flushes_total")), ("abc", 0))

        self.caches["d"] = Redis(self.stack)
        self.list_nodes(*({"id": name, "address": self.caches[name].address} for name in "abd"))
        until(lambda: self.ring.each("state").get("d") == "pending")
        self.assertEqual(self.ring.owners(), owners)

    def test_keeping_needs_the_ring_to_have_a_mode(self) -> None:
        self.sync("--check", "redis", "--on-return", "keep").wait_to_log("mode")

    def lose_two(self, kind: type[Memcached | Redis]) -> None:
        self.start(kind, "flush", count=5)
        owners = self.ring.owners()
        self.caches["b"].freeze()
        self.caches["d"].kill()
        self.assert_within(10, self.ring.wait_for("a", "c", "e"))
        self.caches["b"].thaw()
        self.caches["d"].start()
        self.ring.wait_for(*"abcde")
        self.assertEqual(self.ring.owners(), owners)

    def test_a_frozen_and_a_killed_memcached_are_out_in_ten_seconds(self) -> None:
        self.lose_two(Memcached)

    def test_a_frozen_and_a_killed_redis_are_out_in_ten_seconds(self) -> None:
        self.lose_two(Redis)

    def test_a_new_sync_flushes_only_the_cache_that_was_out(self) -> None:
        first = self.start(Memcached, "flush", *QUICKLY)
        self.caches["b"].freeze()
        self.ring.wait_for("a", "c")
        first.kill()
        self.caches["b"].thaw()
        self.sync(*self.flags)
        self.ring.wait_for("a", "b", "c")
        self.assertEqual(self.warm(), "ac")

    def test_taking_over_a_ring_flushes_nothing(self) -> None:
        self.caches = {name: Memcached(self.stack) for name in "ab"}
        for name, cache in self.caches.items():
            cache.store(["warm"], "yes")
            self.ring.call("PUT", f"/nodes/{name}", {"address": cache.address})
        self.sync("--check", "memcached", "--on-return", "flush", *QUICKLY, token="write")
        until(lambda: all(self.ring.each("checked").values()))
        self.assert_quiet(2)
        self.assertEqual(self.warm(), "ab")

    def test_a_cache_that_was_marked_down_is_flushed_before_it_is_up(self) -> None:
        self.start(Memcached, "flush", *QUICKLY)
        self.ring.patch("b", state="down")
        time.sleep(3)
        self.assertEqual((self.ring.each("state")["b"], self.warm()), ("down", "abc"))
        self.ring.patch("b", state="up")
        self.ring.wait_for("a", "b", "c")
        self.assertEqual(self.warm(), "ac")

    def test_a_cache_that_cannot_be_flushed_stays_out(self) -> None:
        sync = self.start(Redis, "flush", *QUICKLY)
        redis = self.caches["b"]
        assert isinstance(redis, Redis)
        redis.run("ACL SETUSER default -flushall")
        redis.freeze()
        self.ring.wait_for("a", "c")
        redis.thaw()
        sync.wait_to_log("cannot flush a node")
        self.assert_quiet(2)
        self.assertEqual((self.ring.up(), sync.metric("flush_failures_total")), (["a", "c"], 1))

    def test_a_wrong_or_missing_password_ejects_nobody(self) -> None:
        self.start(Redis, "flush", *QUICKLY, "--patience-seconds", "1").kill()
        self.sync(*self.flags, RINGWAY_REDIS_PASSWORD="wrong").wait_to_log("did not accept RINGWAY_REDIS_PASSWORD")
        self.sync(*self.flags).wait_to_log("NOAUTH")
        self.assert_quiet(5)
        self.assertEqual((self.ring.up(), self.warm()), (["a", "b", "c"], "abc"))

    def test_a_closed_connection_is_not_a_failure(self) -> None:
        sync = self.start(Redis, "keep", count=1)
        redis = self.caches["a"]
        assert isinstance(redis, Redis)
        self.assertEqual(redis.run("CLIENT KILL TYPE normal")[1], ":1")
        until(lambda: any("cmd=ping" in line for line in redis.run("CLIENT LIST")))
        self.assertEqual(sync.metric("check_failures_total"), 0)

    def test_a_redis_user(self) -> None:
        redis = Redis(self.stack)
        redis.run("ACL SETUSER prober on >secret +ping +flushall")
        flags = (*self.list_nodes(redis.address), "--check", "redis", "--on-return", "flush")
        self.sync(*flags, RINGWAY_REDIS_USERNAME="prober", RINGWAY_REDIS_PASSWORD="secret\n")
        self.ring.wait_for(redis.address)
