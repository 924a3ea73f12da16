"""Python's part of ../libraries.py."""

import json
import os
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import ringway
from uhashring import HashRing  # type: ignore[import-not-found]

Contender = Callable[[list[str]], object]
BATCH, THREADS, CALLS = 1000, 8, 500

_, port, socket_path, name, keys_file, rounds, extent = sys.argv
token = os.environ.get("RINGWAY_TOKEN")
ring = ringway.Client(f"http://127.0.0.1:{port}", token).ring(name)
all_keys = Path(keys_file).read_text(encoding="utf-8").split("\n")


def race(work: str, keys: list[str], **contenders: Contender) -> None:
    answers = [contender(keys) for contender in contenders.values()]
    assert all(answer == answers[0] for answer in answers), f"the answers differ: {work}"
    for _ in range(int(rounds)):
        costs = {}
        for label, contender in contenders.items():
            contender(keys)
            began = time.perf_counter_ns()
            contender(keys)
            costs[label] = (time.perf_counter_ns() - began) / len(keys)
        print(json.dumps([work, costs]))


def each(lookup: Callable[[str], object]) -> Contender:
    return lambda keys: [lookup(key) for key in keys]


def batches(keys: list[str]) -> list[str]:
    owners = []
    for start in range(0, len(keys), BATCH):
        owners += ring.lookup_many(keys[start : start + BATCH])
    return owners


def on_threads(contender: Contender) -> Contender:
    def share(keys: list[str]) -> object:
        with ThreadPoolExecutor(THREADS) as pool:
            return [*pool.map(contender, [keys[: len(keys) // THREADS]] * THREADS)][-1]

    return share


def by_http(connected: socket.socket) -> Contender:
    connection, headers = HTTPConnection("localhost"), {"Authorization": f"Bearer {token}"} if token else {}
    connection.sock = connected

    def lookup(key: str) -> object:
        connection.request("GET", f"/v1/rings/{name}/lookup?key={quote(key)}", headers=headers)
        return json.loads(connection.getresponse().read())["node"]

    return each(lookup)


def count_owners(keys: list[str]) -> int:
    return len([None for key in keys if ring.lookup(key)])


def count_holders(keys: list[str]) -> int:
    """It keeps no list, as a caller would not, so the collector has none to go over."""
    return len([None for key in keys if ring.holders(key).write])


if extent == "handoff":
    race("handoff", all_keys, lookup=count_owners, holders=count_holders)
    sys.exit()
peer = HashRing([node.id for node in ring.nodes], hash_fn="ketama")
race("owner", all_keys, uhashring=each(peer.get_node), lookup=each(ring.lookup), batch=batches)
if extent == "all":
    race(
        "list of 3",
        all_keys[:500],
        uhashring=each(lambda key: [node["nodename"] for node in peer.range(key, 3)]),
        lookup_list=each(lambda key: ring.lookup_list(key, 3)),
        holders=each(lambda key: ring.holders(key).read),
    )
    race("8 threads", all_keys * 4, uhashring=on_threads(each(peer.get_node)), lookup=on_threads(each(ring.lookup)))
    sidecar = socket.socket(socket.AF_UNIX)
    sidecar.connect(socket_path)
    server = socket.create_connection(("127.0.0.1", int(port)))
    race("over HTTP", all_keys[:CALLS], REST=by_http(server), sidecar=by_http(sidecar), lookup=each(ring.lookup))
