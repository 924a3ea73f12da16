"""pymemcache's HashClient with a ring as its hasher. Type `set KEY VALUE` or `get KEY`."""

import os
import sys
from typing import Any

import ringway
from pymemcache.client.base import normalize_server_spec  # type: ignore[import-untyped]
from pymemcache.client.hash import HashClient  # type: ignore[import-untyped]
from pymemcache.exceptions import MemcacheError  # type: ignore[import-untyped]


class RingHasher:
    """The ring alone says where a key lives. If each process failed over by itself, they would disagree."""

    def __init__(self, ring: ringway.Ring, client: HashClient) -> None:
        self._ring, self._client = ring, client
        self._names: dict[str, str] = {}

    def get_node(self, key: str | bytes) -> str | None:
        try:
            address = self._ring.lookup_node(key).address
        except ringway.NoNodesError:
            return None
        # Here and not in a callback, which could come after the first key for a new node.
        if address not in self._names:
            server = normalize_server_spec(address)
            self._client.add_server(server)
            self._names[address] = server if isinstance(server, str) else f"{server[0]}:{server[1]}"
        return self._names[address]

    def add_node(self, name: str) -> None:
        pass

    def remove_node(self, name: str) -> None:
        pass


def hash_client(ring: ringway.Ring, **options: Any) -> HashClient:
    """Its servers are the addresses of the ring's nodes, now and later."""
    client = HashClient([], **options)
    client.hasher = RingHasher(ring, client)
    return client


def main(name: str) -> None:
    url = os.environ.get("RINGWAY_URL", "http://127.0.0.1:7464")
    ring = ringway.Client(url, os.environ.get("RINGWAY_TOKEN")).ring(name)
    cache = hash_client(ring, connect_timeout=1, timeout=1, default_noreply=False)
    for line in sys.stdin:
        try:
            match line.split():
                case "set", key, value:
                    print("stored" if cache.set(key, value) else "failed", flush=True)
                case "get", key:
                    print(cache.get(key, b"missing").decode(), flush=True)
        except (OSError, MemcacheError) as error:
            print(f"failed: {error!r}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: memcached.py RING")
    main(sys.argv[1])
