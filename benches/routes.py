#!/usr/bin/env python3
"""Times every route, on small and large inputs: routes.py [sizes] [key_shapes] [tracked_keys] [placement]

Figures are median milliseconds as a Python client sees them, of which about 0.04 is the client.
"""

import itertools
import random
import statistics
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from harness import Client, encode, main, median_milliseconds, milliseconds, nodes, postgres, ringway

KEYS = [f"user:{i * 7919}" for i in range(1000)]


def time_routes(client: Client, count: int, down: bool) -> dict[str, float]:
    members = [{"id": node, "state": "down" if down and i % 100 else "up"} for i, node in enumerate(nodes(count))]
    ring, serial = encode({"nodes": members}), itertools.count()
    added, removed = itertools.count(), itertools.count()
    client.try_send("DELETE", "r")
    first = client.call("PUT", "r", ring)["version"]
    client.send("PATCH", "r/keys", {"add": KEYS})
    client.send("PUT", f"r/nodes/{nodes(1)[0]}", {"weight": 2, "ttl_seconds": 600})

    def fixed(method: str, path: str, body: object = None) -> Callable[[], object]:
        return partial(client.send, method, path, encode(body))

    def beat() -> float:
        # Back to back, each would wait out the pause between batches.
        time.sleep(0.02)
        return milliseconds(fixed("POST", f"r/nodes/{nodes(1)[0]}/heartbeat"))

    routes = {
        "lookup": fixed("GET", "r/lookup?key=k"),
        "lookup, past version": fixed("GET", f"r/lookup?key=k&version={first}"),
        "list of 3": fixed("GET", "r/lookup-list?key=k&n=3"),
        "list of all": fixed("GET", "r/lookup-list?key=k&n=10000"),
        "1,000 lookups": fixed("POST", "r/lookup", {"keys": KEYS}),
        "1,000 lists of 3": fixed("POST", "r/lookup-list", {"keys": KEYS, "n": 3}),
        "assign 1,000": fixed("POST", "r/assign", {"keys": KEYS}),
        "list rings": fixed("GET", "/v1/rings"),
        "metrics": fixed("GET", "/metrics"),
        "read ring": fixed("GET", "r"),
        "list nodes": fixed("GET", "r/nodes"),
        "read node": fixed("GET", f"r/nodes/{nodes(1)[0]}"),
        "balance": fixed("GET", "r/balance"),
        "points": fixed("GET", "r/points"),
        "preview": fixed("POST", "r/preview", {"remove": nodes(2)[1:]}),
        "diff": fixed("GET", f"r/diff?from={first}"),
        "1,000 tracked keys": fixed("GET", "r/keys"),
        "moves among them": fixed("GET", f"r/moves?from={first}"),
        "history": fixed("GET", "r/history"),
        "add node": lambda: client.send("PUT", f"r/nodes/new-{next(added)}"),
        "remove node": lambda: client.send("DELETE", f"r/nodes/new-{next(removed)}"),
        "reweight node": lambda: client.send("PATCH", f"r/nodes/{nodes(1)[0]}", {"weight": 1 + next(serial) % 2}),
        "same ring again": fixed("PUT", "r", ring),
    }
    figures = {name: median_milliseconds(route) for name, route in routes.items()} | {
        "heartbeat": statistics.median(beat() for _ in range(15)),
        "rollback": median_milliseconds(
            lambda: client.send("POST", "r/rollback", {"version": first + next(serial) % 2})
        ),
    }
    client.send("DELETE", "r")
    return figures | {
        "create and delete": median_milliseconds(lambda: (client.send("PUT", "r", ring), client.send("DELETE", "r")))
    }


def sizes(stack: ExitStack) -> None:
    client = ringway(stack).client()
    # The largest leaves room under the limit for the nodes that are added.
    columns = {f"{count} nodes": time_routes(client, count, False) for count in (10, 1000, 9980)}
    columns["9980, 99% down"] = time_routes(client, 9980, True)
    for other in range(9999):
        client.send("PUT", f"other-{other}", {"nodes": nodes(3)})
    columns["10, 10k rings"] = time_routes(client, 10, False)
    print(" " * 22 + "".join(f"{heading:>16}" for heading in columns))
    for route in columns["10 nodes"]:
        print(f"{route:22}" + "".join(f"{column[route]:16.2f}" for column in columns.values()))


def key_shapes(stack: ExitStack) -> None:
    client, chance = ringway(stack).client(), random.Random(1)
    client.send("PUT", "r", {"nodes": nodes(1000)})
    shapes: dict[str, Callable[[], object]] = {
        "8 bytes": lambda: chance.randbytes(4).hex(),
        "integers": lambda: chance.randrange(10**12),
        "UUIDs": lambda: str(uuid.UUID(bytes=chance.randbytes(16))),
        "URLs of 30 to 150": lambda: f"https://example.com/img/{chance.randbytes(chance.randint(3, 63)).hex()}",
        "non-ASCII, escaped": lambda: f"用户:{chance.randrange(10**8)}:配置",
        "quotes and tabs": lambda: f'"a"\t{chance.randrange(10**8)}\\',
        "8 to 500 bytes": lambda: chance.randbytes(chance.randint(4, 250)).hex(),
        "500 bytes": lambda: chance.randbytes(250).hex(),
    }
    for name, key in shapes.items():
        body = encode({"keys": [key() for _ in range(20_000)]})
        print(f"{name:22} {median_milliseconds(partial(client.send, 'POST', 'r/lookup', body)) * 50:7.0f} ns/key")


def page_through(client: Client, path: str) -> None:
    page = client.call("GET", path)
    while page["next"]:
        page = client.call("GET", f"{path}&after={page['next']}")


def time_tracked_keys(stack: ExitStack, store: list[object]) -> None:
    server, chance, methods = ringway(stack, store), random.Random(1), itertools.cycle(["PUT", "DELETE"])
    client = server.client()
    client.send("PUT", "r", {"nodes": nodes(100), "copies": 2})

    def report(keys: str) -> None:
        change = median_milliseconds(lambda: client.send(next(methods), "r/nodes/extra"), 30)
        print(f"  with {keys} keys: a node change takes {change:.2f} ms, the server holds {server.mib():.0f} MiB")

    report("no")
    batches = [encode({"add": [chance.randbytes(12).hex() for _ in range(100_000)]}) for _ in range(10)]
    print(
        "  each 100,000 added, ms:", *(round(milliseconds(partial(client.send, "PATCH", "r/keys", b))) for b in batches)
    )
    for path in ("r/keys?limit=10000", f"r/keys?limit=1000&node={nodes(1)[0]}", "r/moves?limit=1000&from=1&to=2"):
        print(f"  all pages of {path}: {milliseconds(partial(page_through, client, path)):.0f} ms")
    report("1,000,000")


def tracked_keys(stack: ExitStack) -> None:
    for name, store in {"SQLite": [], "PostgreSQL": postgres(stack)}.items():
        print(name)
        time_tracked_keys(stack, store)


def placement(stack: ExitStack) -> None:
    """Shares, not timings: each algorithm with 100 equal nodes, over 20 sets of ids."""
    client = ringway(stack).client()
    print(f"{'':24}{'busiest':>9}{'moved by an add':>17}{'between old nodes':>19}")
    # Under `kafka` and `haproxy` ids are numbers, so there is only one usual set.
    for algorithm in (entry["name"] for entry in client.call("GET", "/v1/algorithms")["algorithms"]):
        rows = []
        for network in range(20):
            ring, ids = f"{algorithm}-{network}", [f"10.{network}.0.{host}:6379" for host in range(1, 102)]
            ids = [str(number) for number in range(1, 102)] if algorithm in ("kafka", "haproxy") else ids
            client.send("PUT", ring, {"algorithm": algorithm, "nodes": ids[:100]})
            diff = client.call("POST", f"{ring}/preview", {"add": ids[100:]})
            needless = sum(transfer["share"] for transfer in diff["transfers"] if transfer["to"] != ids[100])
            rows.append((client.call("GET", f"{ring}/balance")["max_load"], diff["moved"], needless))
        busiest, moved, needless = map(statistics.median, zip(*rows, strict=True))
        print(f"{algorithm:24}{busiest:9.3f}{moved:17.2%}{needless:19.2%}")


if __name__ == "__main__":
    main(sizes, key_shapes, tracked_keys, placement)
