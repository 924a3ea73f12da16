"""Routes each line of standard input from a copy of the ring's circle: no request for a key, and no outage."""

import bisect
import json
import random
import struct
import sys
import threading
import time
import zlib
from base64 import b64decode
from collections.abc import Callable
from hashlib import md5
from typing import Any

from ringway import FAILURES, Ring

# For a ring with another `key_hash`, the `rule` in its points says what to add here.
KEY_HASHES: dict[str, Callable[[bytes], int]] = {
    "md5-le": lambda key: int.from_bytes(md5(key, usedforsecurity=False).digest()[:4], "little"),
    "md5-be": lambda key: int.from_bytes(md5(key, usedforsecurity=False).digest()[:4], "big"),
    "crc32": zlib.crc32,
}
# ringway sends something every 15 s, so a longer silence means a dead connection.
SILENCE_SECONDS = 40


class Circle:
    """One version of a ring. It never changes, so threads share it without a lock."""

    def __init__(self, points: dict[str, Any]) -> None:
        if points["key_hash"] not in KEY_HASHES:
            raise NotImplementedError(f"add the key hash {points['key_hash']} to KEY_HASHES")
        self._hash = KEY_HASHES[points["key_hash"]]
        self._tag: bytes = points.get("hash_tag", "").encode()
        self._search = bisect.bisect_left if points["comparison"] == ">=" else bisect.bisect_right
        self._positions = [position for (position,) in struct.iter_unpack("<I", b64decode(points["positions"]))]
        self._addresses: list[str] = [
            points["nodes"][owner]["address"] for (owner,) in struct.iter_unpack("<H", b64decode(points["owners"]))
        ]

    def address(self, key: bytes) -> str | None:
        """Where the key's owner is, or None if no node is up."""
        if not self._positions:
            return None
        if self._tag:
            tagged, closed, _ = key.partition(self._tag[:1])[2].partition(self._tag[1:])
            key = tagged if tagged and closed else key
        return self._addresses[self._search(self._positions, self._hash(key)) % len(self._positions)]


class LocalRouter:
    """Keeps `circle` current. While ringway is away, or the ring is deleted, it holds the last one."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self.circle = Circle(ring.call("GET", "/points"))
        threading.Thread(target=self._follow_forever, daemon=True).start()

    def _follow_forever(self) -> None:
        while True:
            try:
                self._follow()
            except (*FAILURES, NotImplementedError) as error:
                print(f"keeping the last circle: {error}", file=sys.stderr)
            # Random, so that a fleet does not reconnect all at once.
            time.sleep(random.uniform(0.5, 1.5))

    def _follow(self) -> None:
        # A new stream starts with the present version, which covers whatever was missed.
        with self._ring.open("GET", "/watch", timeout=SILENCE_SECONDS) as stream:
            event = b""
            for line in stream:
                field, _, value = line.partition(b": ")
                if field == b"event":
                    event = value.strip()
                elif field == b"data" and event == b"ring" and line.endswith(b"\n"):
                    # Asked for by number, because the next request may reach a replica that lags.
                    version = json.loads(value)["version"]
                    self.circle = Circle(self._ring.call("GET", f"/points?version={version}"))
                    print(f"routing by version {version}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: local_router.py RING <KEYS")
    try:
        router = LocalRouter(Ring(sys.argv[1]))
    except (*FAILURES, NotImplementedError) as error:
        sys.exit(str(error))
    for line in sys.stdin.buffer:
        print(router.circle.address(line.removesuffix(b"\n")) or "no node is up", flush=True)
