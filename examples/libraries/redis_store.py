"""A store sharded over Redis servers, which can change while it serves. Each node's id is its HOST:PORT.

Every record starts with a stamp, and the newest wins. A delete leaves a record with no value, a tombstone. So it does
not matter in which order a write, a delete and a copy reach a server. The writers' clocks must agree.
"""

import random
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar, cast

import redis
import ringway
from handoff import Handoff

T = TypeVar("T")

# The longest that one operation may take. Each phase of a handoff waits this long for those under way.
SETTLE_SECONDS = 1
STAMP_BYTES = 28
KEEP_NEWEST = f"""
    local held = redis.call('GETRANGE', KEYS[1], 0, {STAMP_BYTES - 1})
    if held < string.sub(ARGV[1], 1, {STAMP_BYTES}) then redis.call('SET', KEYS[1], ARGV[1]) end
"""


@cache
def server(node: str) -> redis.Redis:
    return redis.Redis.from_url(f"redis://{node}", socket_timeout=10)


def load(node: str, key: str) -> bytes | None:
    return cast(bytes | None, server(node).get(key))


def save(node: str, key: str, record: bytes) -> None:
    server(node).eval(KEEP_NEWEST, 1, key, record)


def value_in(record: bytes | None) -> bytes | None:
    """None if there is no record, or only a tombstone."""
    return record[STAMP_BYTES + 1 :] if record and len(record) > STAMP_BYTES else None


class Store:
    """What the application calls. A call raises if a server fails, or if the ring's lease has lapsed."""

    def __init__(self, ring: ringway.Ring) -> None:
        self.ring = ring

    def get(self, key: str) -> bytes | None:
        return value_in(self._in_time(key, lambda holders: load(random.choice(holders.read), key)))

    def set(self, key: str, value: bytes) -> None:
        self._write(key, b"=" + value)

    def delete(self, key: str) -> None:
        self._write(key, b"")

    def _write(self, key: str, content: bytes) -> None:
        record = b"%020d%08d" % (time.time_ns(), random.randrange(10**8)) + content

        def to_all(holders: ringway.Holders) -> None:
            for node in holders.write:
                save(node, key, record)

        self._in_time(key, to_all)

    def _in_time(self, key: str, operation: Callable[[ringway.Holders], T]) -> T:
        """An operation that overran may have gone to nodes that no longer hold the key, so it is done again."""
        for _ in range(3):
            began = time.monotonic()
            outcome = operation(self.ring.holders(key))
            if time.monotonic() - began < SETTLE_SECONDS:
                return outcome
        raise TimeoutError(f"{key} took over {SETTLE_SECONDS} s each time")


class Mover:
    """What the operator calls. It touches only the keys that match `pattern`."""

    def __init__(self, ring: ringway.Ring, pattern: str = "*") -> None:
        self.ring, self.pattern = ring, pattern

    def change(self, change: dict[str, Any], looks_right: Callable[[], bool] = lambda: True) -> None:
        """Makes a change, such as {"add": [...]}. It is undone unless `looks_right` once the new side is read."""
        handoff = Handoff(self.ring.name, change, SETTLE_SECONDS)
        self.copy()
        handoff.advance()  # to switched
        if looks_right():
            handoff.advance()  # to cleaning, with the new side kept
        else:
            handoff.back()  # to copying
            handoff.back()  # to cleaning, with the old side kept
        self.clean()
        handoff.advance()  # to the end

    def copy(self) -> None:
        for node, key, record in self.moves():
            save(node, key, record)

    def moves(self) -> Iterator[tuple[str, str, bytes]]:
        """Tombstones are copied too, or an older write that came late could bring a key back."""
        for node, key in self._keys():
            holders = self.ring.holders(key)
            newcomers = [each for each in holders.write if each not in holders.read]
            if newcomers and node in holders.read and (record := load(node, key)):
                for newcomer in newcomers:
                    yield newcomer, key, record

    def clean(self) -> None:
        for node, key in self._keys():
            if node not in self.ring.holders(key).write:
                server(node).delete(key)

    def _keys(self) -> Iterator[tuple[str, str]]:
        # In a handoff, these are the nodes of both sides.
        for node in self.ring.nodes:
            if node.state != "up":
                raise RuntimeError(f"{node.id} is {node.state}, so it is left out of the holders")
            for key in server(node.id).scan_iter(self.pattern, count=1000):
                yield node.id, key.decode()
