"""The Python libraries: prints the nanoseconds a key, and then each key's owner."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import jump  # type: ignore[import-not-found]
from kafka.partitioner.default import murmur2  # type: ignore[import-not-found]
from pymemcache.client.rendezvous import RendezvousHash  # type: ignore[import-not-found]
from xxhash import xxh64_intdigest  # type: ignore[import-not-found]

nodes, keys = (Path(name).read_text().split() for name in sys.argv[2:])
count = len(nodes)
peers: dict[str, Callable[[str], str]] = {
    "pymemcache": RendezvousHash(nodes).get_node,
    "jump": lambda key: nodes[jump.hash(xxh64_intdigest(key.encode()), count)],
    "kafka": lambda key: nodes[(murmur2(key.encode()) & 0x7FFFFFFF) % count],
}
started = time.perf_counter_ns()
owners = list(map(peers[sys.argv[1]], keys))
print((time.perf_counter_ns() - started) / len(keys), *owners)
