#!/usr/bin/env python3
"""Times algorithms beside the libraries whose answers they give: peers.py [ALGORITHM...]

Each peer runs in a process of its own, and reports its time a key. ringway's are those of one batch through the
Python library, and of one over REST, without making or parsing the JSON. All must give the same owners.

Needs go; Debian's php-memcached, ruby-dalli and golang-github-bradfitz-gomemcache-dev; and from PyPI, pymemcache,
kafka-python, jump-consistent-hash and xxhash; and `pip install ./clients/python`.
"""

import contextlib
import json
import sys
from collections.abc import Sequence
from functools import partial

import harness
import ringway
from harness import HERE, ROUNDS, encode, median_milliseconds, print_ratios, run

NODES, KEYS = 100, 20_000


def compare(server: harness.Server, stack: contextlib.ExitStack, algorithm: str, peer: Sequence[object]) -> None:
    folder, client = harness.scratch(stack), server.client()
    nodes = [str(number + 1) for number in range(NODES)] if algorithm == "haproxy" else harness.nodes(NODES)
    # pymemcache takes half a millisecond a key.
    keys = harness.keys(KEYS // 20 if algorithm == "pymemcache" else KEYS)
    for name, lines in [("nodes", nodes), ("keys", keys)]:
        (folder / name).write_text("\n".join(lines))
    client.send("PUT", algorithm, {"algorithm": algorithm, "nodes": nodes})
    batch = partial(client.send, "POST", f"{algorithm}/lookup", encode({"keys": keys}))
    library, results = stack.enter_context(ringway.Client(server.url)).ring(algorithm), []
    ways = {"ringway": partial(library.lookup_many, keys), "ringway by REST": batch}
    for _ in range(ROUNDS):
        result = {name: median_milliseconds(way, 9) * 1e6 / len(keys) for name, way in ways.items()}
        if peer:
            nanoseconds, *owners = run(*peer, folder / "nodes", folder / "keys").split()
            if not owners == json.loads(batch())["nodes"] == library.lookup_many(keys):
                sys.exit(f"{algorithm} and its peer disagree")
            result["peer"] = float(nanoseconds)
        results.append(result)
    print(f"== {algorithm}")
    print_ratios(results, "ns a key")


def main() -> None:
    with contextlib.ExitStack() as stack:
        server, built, source = harness.ringway(stack), harness.scratch(stack), HERE / "peers"
        go = ["env", "CGO_ENABLED=0", "GO111MODULE=off", "GOPATH=/usr/share/gocode", "go"]
        run(*go, "build", "-o", built, source / "gomemcache.go")
        peers: dict[str, list[object]] = {
            "libmemcached-consistent": ["php", source / "memcached.php"],
            "dalli": ["ruby", source / "ring.rb"],
            "modulo": [built / "gomemcache"],
            **{name: [sys.executable, source / "from_pypi.py", name] for name in ["pymemcache", "kafka", "jump"]},
            # Their peers are proxies, or libraries that neither Debian nor PyPI has.
            **{name: [] for name in ["rendezvous", "envoy", "maglev", "haproxy"]},
        }
        for algorithm in sys.argv[1:] or peers:
            compare(server, stack, algorithm, peers[algorithm])


if __name__ == "__main__":
    main()
