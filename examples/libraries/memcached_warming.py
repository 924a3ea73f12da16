"""Adds a memcached server with no dip in hits. It creates the ring, and adds the last server given.

The readers warm the new server: during `copying`, each hit on a key that moves is passed on to it. So stay in that
phase until the keys that matter have been read. One that nobody reads meanwhile misses once.
"""

import argparse
import json
import os
import time
from functools import cache
from typing import Any
from urllib.request import Request, urlopen

import ringway
from pymemcache.client.base import PooledClient  # type: ignore[import-untyped]

URL = os.environ.get("RINGWAY_URL", "http://127.0.0.1:7464")
TOKEN = os.environ.get("RINGWAY_TOKEN")
# It also bounds the life of a value that a reader stores just after a writer's `forget`, as in any such cache.
TTL_SECONDS = 300


@cache
def server(node: str) -> PooledClient:
    return PooledClient(node, connect_timeout=1, timeout=1, default_noreply=False)


class Cache:
    def __init__(self, ring: ringway.Ring) -> None:
        self.ring = ring

    def get(self, key: str) -> bytes | None:
        holders = self.ring.holders(key)
        value: bytes | None = server(holders.read[0]).get(key)
        if value is not None:
            for node in holders.write:
                if node not in holders.read:
                    # Unlike `set`, this never overwrites a newer value.
                    server(node).add(key, value, TTL_SECONDS)
        return value

    def set(self, key: str, value: bytes) -> None:
        for node in self.ring.holders(key).write:
            server(node).set(key, value, TTL_SECONDS)

    def forget(self, key: str) -> None:
        for node in self.ring.holders(key).write:
            server(node).delete(key)


def call(method: str, ring: str, path: str = "", body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {TOKEN}"} if TOKEN else {}
    with urlopen(Request(f"{URL}/v1/rings/{ring}{path}", data, headers, method=method), timeout=30) as response:
        return json.load(response)


def main(name: str, servers: list[str], is_plain: bool) -> None:
    call("PUT", name, "", {"mode": "cache", "nodes": servers[:-1]})
    ring = ringway.Client(URL, TOKEN).ring(name)
    pages, keys = Cache(ring), [f"{name}:{n}" for n in range(1000)]

    def serve(when: str) -> None:
        """Stands for the application's traffic."""
        misses = [key for key in keys if pages.get(key) is None]
        for key in misses:
            pages.set(key, b"from the database")
        print(f"{when}: {1 - len(misses) / len(keys):.1%} hits", flush=True)

    serve("cold")
    serve("warm")
    if is_plain:
        version = call("PATCH", name, "/nodes", {"add": servers[-1:]})["version"]
        while ring.version < version:
            time.sleep(0.01)
    else:
        phase = call("POST", name, "/handoff", {"add": servers[-1:], "settle_seconds": 1})["phase"]
        # There is nothing to clean, since the old copies expire.
        while phase != "ended":
            while not call("GET", name, "/handoff")["settled"]:
                time.sleep(0.1)
            serve(phase)
            phase = call("POST", name, "/handoff/advance", {"from": phase})["phase"]
    serve("added")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ring")
    parser.add_argument("servers", nargs="+", metavar="HOST:PORT")
    parser.add_argument("--plain", action="store_true", help="make a plain change in place of the handoff")
    arguments = parser.parse_args()
    main(arguments.ring, arguments.servers, arguments.plain)
