#!/usr/bin/env python3
"""Times what happens to a whole server: scenarios.py [NAME...]. Needs wrk and Debian's postgresql."""

import asyncio
import itertools
import re
import selectors
import socket
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from harness import (
    BINARY,
    Server,
    connect,
    encode,
    main,
    meanwhile,
    median_milliseconds,
    milliseconds,
    nodes,
    percentile,
    postgres,
    request_bytes,
    ringway,
    scratch,
)


def latencies(server: Server, seconds: int = 4) -> str:
    report = server.wrk("/v1/rings/r/lookup", 1, 4, seconds)
    return ", ".join(f"p{rank} {time}" for rank, time in re.findall(r"^\s+(50|99)%\s+(\S+)", report, re.MULTILINE))


def memory(stack: ExitStack) -> None:
    server = ringway(stack)
    time.sleep(3)
    idle = server.mib()
    for ring in range(50):
        server.client().send("PUT", f"r{ring}", {"nodes": nodes(1000)})
    time.sleep(5)
    print(f"idle {idle:.1f} MiB; {(server.mib() - idle) * 2**20 / 8e6:.1f} bytes a point over 50 rings of 1,000 nodes")


def start_up(stack: ExitStack) -> None:
    for rings, count in ((10_000, 20), (20, 10_000)):
        store = ["--data-dir", scratch(stack)]
        server, ring = ringway(stack, store), encode({"nodes": nodes(count)})
        client = server.client()
        for name in range(rings):
            client.send("PUT", f"r{name}", ring)
        server.stop()
        print(f"{rings} rings of {count} nodes: ready in {milliseconds(partial(ringway, stack, store)):.0f} ms")


def registering(stack: ExitStack) -> None:
    server = ringway(stack)
    server.client().send("PUT", "r", {})
    connections, started = connect(stack, server, 1000), time.perf_counter()
    for connection, node in zip(connections, nodes(1000), strict=True):
        connection.sendall(request_bytes("PUT", f"r/nodes/{node}", {"ttl_seconds": 60}))
    statuses = Counter(connection.recv(4096)[9:12].decode() for connection in connections)
    elapsed, versions = (time.perf_counter() - started) * 1e3, server.client().call("GET", "r")["version"] - 1
    print(f"1,000 nodes at once: {elapsed:.0f} ms, {versions} versions, statuses {dict(statuses)}")


def stalls(stack: ExitStack) -> None:
    server, points = ringway(stack), itertools.cycle([160, 164])
    client = server.client()
    client.send("PUT", "r", {"nodes": nodes(1000)})
    client.send("PUT", "large", {"nodes": nodes(10_000), "points": 4})
    batch = encode({"keys": [f"user:{i}:profile" for i in range(100_000)]})
    loads: dict[str, Callable[[], object]] = {
        "nothing else": lambda: time.sleep(0.1),
        "100,000-key batches": lambda: client.send("POST", "r/lookup", batch),
        "10,000-node builds": lambda: client.send("PUT", "large?remap=true", {"points": next(points)}),
    }
    for name, load in loads.items():
        with meanwhile(load):
            print(f"single lookups beside {name}: {latencies(server)}")


def await_events(connections: list[socket.socket], selector: selectors.BaseSelector) -> None:
    """Reads until one more event has ended on each connection."""
    waiting = len(connections)
    while waiting:
        for ready, _ in selector.select():
            waiting -= ready.data.recv(1 << 16).endswith(b"}\n\n\r\n")


def select_on(stack: ExitStack, connections: list[socket.socket]) -> selectors.BaseSelector:
    selector = stack.enter_context(selectors.DefaultSelector())
    for connection in connections:
        selector.register(connection, selectors.EVENT_READ, connection)
    await_events(connections, selector)
    return selector


def time_until_told(stack: ExitStack, writer: Server, watched: Server, watchers: int, rounds: int) -> list[float]:
    connections = connect(stack, watched, watchers, request_bytes("GET", "r/watch"))
    selector, client, methods = select_on(stack, connections), writer.client(), itertools.cycle(["PUT", "DELETE"])

    def write_and_wait() -> None:
        client.send(next(methods), "r/nodes/extra")
        await_events(connections, selector)

    return [milliseconds(write_and_wait) for _ in range(rounds)]


def watchers(stack: ExitStack) -> None:
    server = ringway(stack)
    server.client().send("PUT", "r", {"nodes": nodes(100)})
    times = time_until_told(stack, server, server, 5000, 20)
    print(f"5,000 watchers all told: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


def replicas(stack: ExitStack) -> None:
    store = postgres(stack)
    first, second = ringway(stack, store), ringway(stack, store)
    first.client().send("PUT", "r", {"nodes": nodes(1000)})
    times = time_until_told(stack, first, second, 1, 1000)
    print(f"from a write's start to another replica's watcher: p50 {percentile(times, 0.5):.1f} ms,", end=" ")
    print(f"p99 {percentile(times, 0.99):.1f} ms")


async def beat_for(server: Server, seconds: int) -> list[float]:
    """10,000 nodes, each every 5 s, over 100 connections."""
    times: list[float] = []
    start = time.monotonic()

    async def beat(offset: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        for turn, node in enumerate(nodes(10_000)[offset::100] * (seconds // 5)):
            await asyncio.sleep(start + (turn + offset / 100) / 20 - time.monotonic())
            sent = time.monotonic()
            writer.write(request_bytes("POST", f"r/nodes/{node}/heartbeat"))
            if not (answer := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 204"):
                raise RuntimeError(answer)
            times.append((time.monotonic() - sent) * 1e3)
        writer.close()

    await asyncio.gather(*map(beat, range(100)))
    return times


def heartbeats(stack: ExitStack) -> None:
    for name, store in {"SQLite": [], "PostgreSQL": postgres(stack)}.items():
        server = ringway(stack, store)
        server.client().send("PUT", "r", {"nodes": [{"id": node, "ttl_seconds": 15} for node in nodes(10_000)]})
        before, times = server.cpu_ns(), asyncio.run(beat_for(server, 20))
        cores, version = (server.cpu_ns() - before) / 20e9, server.client().call("GET", "r")["version"]
        print(f"{name}: {cores:.0%} of a core, p99 {percentile(times, 0.99):.0f} ms, still at version {version}")
        server.stop()


def command_line(stack: ExitStack) -> None:
    server, keys = ringway(stack), scratch(stack) / "keys.txt"
    server.client().send("PUT", "r", {"nodes": nodes(1000)})
    keys.write_text("".join(f"user:{i}:profile\n" for i in range(5_000_000)))

    def look_up(*flags: str) -> None:
        with keys.open() as source:
            command = [BINARY, "lookup", "r", "--url", server.url, *flags]
            subprocess.run(command, stdin=source, stdout=subprocess.DEVNULL, check=True)

    for flags in ([], ["-n", "3"], ["--json"]):
        rate = 5000 / median_milliseconds(partial(look_up, *flags), 3)
        print(f"ringway lookup {' '.join(flags)}: {rate:.1f} million keys a second")


if __name__ == "__main__":
    main(memory, start_up, registering, stalls, watchers, replicas, heartbeats, command_line)
