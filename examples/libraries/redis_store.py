"""A store sharded over Redis servers by a data ring. redis_mover.py changes the servers while it serves.

store = Store(ringway.Client(url, token).ring("shards"))
store.set("user:42", b"alice", ttl_seconds=3600)
"""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import redis
import ringway
from redis_servers import new_record, server_of, value_in

T = TypeVar("T")

# The longest that one operation may take. A handoff's --settle-seconds, 5 by default, must be no less.
SETTLE_SECONDS = 5


class Store:
    """Make one, and share it between threads.

    A call raises redis.RedisError if a server that it needs fails, and ringway.Error if it cannot tell which those
    are. A write that raises may have reached some of the holders, so reads may or may not find it until it is repeated.
    """

    def __init__(self, ring: ringway.Ring) -> None:
        self.ring = ring

    def get(self, key: str) -> bytes | None:
        def from_any(holders: ringway.Holders) -> dict[bytes, bytes]:
            *others, last = random.sample(holders.read, len(holders.read))
            for node in others:
                with suppress(redis.RedisError):
                    return server_of(self.ring, node).load([key.encode()])
            return server_of(self.ring, last).load([key.encode()])

        return value_in(self._in_time(key, from_any).get(key.encode()))

    def set(self, key: str, value: bytes, ttl_seconds: float | None = None) -> None:
        self._write(key, new_record(value, ttl_seconds))

    def delete(self, key: str) -> None:
        self._write(key, new_record(None))

    def _write(self, key: str, record: bytes) -> None:
        def to_all(holders: ringway.Holders) -> None:
            for node in holders.write:
                server_of(self.ring, node).save({key.encode(): record})

        self._in_time(key, to_all)

    def _in_time(self, key: str, operation: Callable[[ringway.Holders], T]) -> T:
        """An operation that overran may have gone to nodes that no longer hold the key, so it is done again."""
        for _ in range(3):
            began = time.monotonic()
            outcome = operation(self.ring.holders(key))
            if time.monotonic() - began < SETTLE_SECONDS:
                return outcome
        raise redis.TimeoutError(f"{key} took over {SETTLE_SECONDS} s each time")
