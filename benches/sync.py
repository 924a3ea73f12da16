#!/usr/bin/env python3
"""Measures `ringway sync`: sync.py [cpu] [failures] [departures]

Needs Debian's memcached and redis-server.
"""

import json
import random
import signal
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import BINARY, ROUNDS, Server, main, number, ringway, scratch

NODES = 5000
SECONDS = 10


def memcached(stack: ExitStack) -> Server:
    flags = ["-u", "nobody", "-t", 1, "-c", 2 * NODES, "-b", 4096, "-l", "127.0.0.1"]
    return Server(stack, lambda port: ["memcached", *flags, "-p", port])


def redis(stack: ExitStack) -> Server:
    flags = ["--save", "", "--maxclients", 2 * NODES, "--tcp-backlog", 4096, "--bind", "127.0.0.1"]
    return Server(stack, lambda port: ["redis-server", *flags, "--port", port])


def wait(is_so: Callable[[], bool]) -> float:
    started = time.monotonic()
    while not is_so():
        if time.monotonic() - started > 90:
            sys.exit("the ring did not follow")
        time.sleep(0.02)
    return time.monotonic() - started


class Synced:
    """A ring that a sync with default settings keeps in step with a file."""

    def __init__(self, stack: ExitStack, server: Server, ring: str, nodes: list[Server], check: str = "") -> None:
        self.client, self.ring, self.file = server.client(), ring, Path(scratch(stack), "nodes.json")
        self.client.send("PUT", ring, {"mode": "cache"})
        self.write(nodes)
        flags = [*(["--check", check, "--on-return", "keep"] if check else []), "--from", f"file:{self.file}"]
        command = [BINARY, "sync", ring, "--url", server.url, *flags]
        self.sync = Server(stack, lambda port: [*command, "--listen", f"127.0.0.1:{port}"])
        self.wait_for(len(nodes))

    def write(self, nodes: list[Server]) -> None:
        listed = [{"id": f"node-{n}", "address": f"127.0.0.1:{node.port}"} for n, node in enumerate(nodes)]
        self.file.with_suffix(".new").write_text(json.dumps(listed))
        self.file.with_suffix(".new").replace(self.file)

    def wait_for(self, up: int) -> float:
        return wait(lambda: sum(node["state"] == "up" for node in self.client.call("GET", self.ring)["nodes"]) == up)

    def counts(self) -> tuple[int, float]:
        """The ring's version, and how many checks have failed."""
        metrics = self.sync.client().send("GET", "/metrics").decode()
        return self.client.call("GET", self.ring)["version"], number(r"check_failures_total\{.*\} (\d+)", metrics)


def cpu(_: ExitStack) -> None:
    """One server stands for all the nodes, each of which has its own connection."""
    peers: dict[str, Callable[[ExitStack], Server]]
    peers = {"memcached": memcached, "redis": redis, "http:/healthz": ringway, "tcp": memcached}
    for check, peer in peers.items():
        with ExitStack() as stack:
            server = ringway(stack)
            synced = Synced(stack, server, "fleet", [peer(stack)] * NODES, check)
            time.sleep(2)
            counts, processes = synced.counts(), [synced.sync, server]
            before = [process.cpu_ns() for process in processes]
            time.sleep(SECONDS)
            ours, servers = ((each.cpu_ns() - ns) / SECONDS / 1e9 for each, ns in zip(processes, before, strict=True))
            versions, failed = (now - then for now, then in zip(synced.counts(), counts, strict=True))
            print(
                f"{check:14} sync {ours:5.1%} of a core, {synced.sync.mib():3.0f} MiB; server {servers:5.1%};"
                f" {versions} versions, {failed:.0f} failed checks",
                flush=True,
            )


def report(event: str, seconds: list[float]) -> None:
    print(f"{event:10} out after {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")


def failures(stack: ExitStack) -> None:
    """Each round has its own ring, and strikes at a random point between two checks."""
    server = ringway(stack)
    steady = memcached(stack)

    def strike(how: signal.Signals, rig: tuple[Synced, Server]) -> float:
        synced, victim = rig
        time.sleep(3 + 2 * random.random())
        victim.process.send_signal(how)
        return synced.wait_for(2)

    for event, how in [("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)]:
        with ExitStack() as rigs, ThreadPoolExecutor(ROUNDS) as pool:
            victims = [memcached(rigs) for _ in range(ROUNDS)]
            rings = [
                (Synced(rigs, server, f"{event}-{n}", [steady, steady, victim], "memcached"), victim)
                for n, victim in enumerate(victims)
            ]
            report(event, list(pool.map(partial(strike, how), rings)))


def departures(stack: ExitStack) -> None:
    server, seconds = ringway(stack), []
    synced = Synced(stack, server, "fleet", [server] * 3)
    for _ in range(ROUNDS):
        time.sleep(random.random() / 2)
        synced.write([server] * 2)
        seconds.append(synced.wait_for(2))
        synced.write([server] * 3)
        synced.wait_for(3)
    report("unlisted", seconds)


if __name__ == "__main__":
    main(cpu, failures, departures)
