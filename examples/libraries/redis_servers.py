"""What redis_store.py and redis_mover.py share: the records, and connections that check whom they have reached.

A record is a stamp, a time of expiry and a value. The newest stamp wins, so it does not matter in which order a write,
a delete and a copy reach a server. The writers' clocks must agree.
"""

import os
import secrets
import time
from collections.abc import Mapping
from functools import cache
from typing import cast

import redis
import ringway
from redis.backoff import NoBackoff
from redis.connection import Connection
from redis.retry import Retry

# A server has its node's id under this key, so one that loses its data loses its id too.
ID_KEY = b"ringway:node"
RECORD_PREFIX = b"record:"
STAMP_BYTES, EXPIRY_BYTES = 28, 13
NEVER = 10**EXPIRY_BYTES - 1
# A deleted or expired record stays this long, so that an older write or copy that comes late cannot take its place.
TOMBSTONE_MS = 3_600_000
TIMEOUT_SECONDS = 2
READ_STAMPS = f"""
    local stamps = {{}}
    for i, key in ipairs(KEYS) do stamps[i] = redis.call('GETRANGE', key, 0, {STAMP_BYTES - 1}) end
    return stamps
"""
KEEP_NEWEST = f"""
    for i, key in ipairs(KEYS) do
        local record = ARGV[i]
        if redis.call('GETRANGE', key, 0, {STAMP_BYTES - 1}) < record:sub(1, {STAMP_BYTES}) then
            redis.call('SET', key, record)
            local expiry = tonumber(record:sub({STAMP_BYTES + 1}, {STAMP_BYTES + EXPIRY_BYTES}))
            if expiry < {NEVER} then redis.call('PEXPIREAT', key, expiry + {TOMBSTONE_MS}) end
        end
    end
"""


def new_record(value: bytes | None, ttl_seconds: float | None = None) -> bytes:
    """With no value, it is a tombstone."""
    now = time.time_ns()
    lifetime = 0 if value is None else ttl_seconds
    expiry = NEVER if lifetime is None else min(NEVER, now // 10**6 + round(max(0, lifetime) * 1000))
    return b"%020d%08d%013d" % (now, secrets.randbelow(10**8), expiry) + (b"" if value is None else b"=" + value)


def value_in(record: bytes | None) -> bytes | None:
    header = STAMP_BYTES + EXPIRY_BYTES
    if record is None or len(record) == header or int(record[STAMP_BYTES:header]) <= time.time() * 1000:
        return None
    return record[header + 1 :]


class WrongServerError(redis.RedisError):
    """The server at a node's address does not have that node's data."""


class Server:
    """One node's Redis. Each call on many keys is one round trip."""

    def __init__(self, ring: str, node: str, address: str) -> None:
        self.node, self.address, self.id = node, address, f"{ring}/{node}".encode()
        self.redis = self._client(redis_connect_func=self._check_id)

    def load(self, keys: list[bytes]) -> dict[bytes, bytes]:
        records = cast(list[bytes | None], self.redis.mget([RECORD_PREFIX + key for key in keys]))
        return {key: record for key, record in zip(keys, records, strict=True) if record}

    def save(self, records: Mapping[bytes, bytes]) -> None:
        self.redis.eval(KEEP_NEWEST, len(records), *(RECORD_PREFIX + key for key in records), *records.values())

    def erase(self, keys: list[bytes]) -> None:
        self.redis.unlink(*(RECORD_PREFIX + key for key in keys))

    def stamps(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """That of a missing record is empty, and so older than any other."""
        stamps = self.redis.eval(READ_STAMPS, len(keys), *(RECORD_PREFIX + key for key in keys))
        return dict(zip(keys, stamps, strict=True))

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        cursor, names = self.redis.scan(cursor, RECORD_PREFIX + b"*", count)
        return cursor, [name.removeprefix(RECORD_PREFIX) for name in cast(list[bytes], names)]

    def adopt(self) -> None:
        """Gives an empty server the node's id. That is right only while no key is read from the node."""
        with self._client() as unchecked:
            if unchecked.dbsize() == 0:
                unchecked.set(ID_KEY, self.id, nx=True)
        self.redis.ping()

    def _client(self, **options: object) -> redis.Redis:
        return redis.Redis.from_url(
            f"redis://{self.address}",
            password=os.environ.get("REDIS_PASSWORD"),
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            # The caller must ask for the holders again before it repeats anything.
            retry=Retry(NoBackoff(), 0),
            **options,
        )

    def _check_id(self, connection: Connection) -> None:
        connection.on_connect()  # type: ignore[no-untyped-call]
        connection.send_command("GET", ID_KEY)  # type: ignore[no-untyped-call]
        found = connection.read_response()
        if found != self.id:
            instead = f"it is {found.decode()}" if found else "it has no id, so it has lost its data or was never added"
            raise WrongServerError(f"the server at {self.address} should be {self.id.decode()}, but {instead}")


server_at = cache(Server)


def server_of(ring: ringway.Ring, node: str) -> Server:
    found = ring.node(node)
    if found is None:
        raise WrongServerError(f"{node} has just left the ring")
    return server_at(ring.name, node, found.address)
