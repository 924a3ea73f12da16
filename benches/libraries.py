#!/usr/bin/env python3
"""What a lookup costs its caller: by each library, by what it replaces, by REST and by a sidecar.

It builds the three packages, and installs them in a scratch folder with uhashring and hashring. That needs pip, npm,
a JDK and Rust. Each language's program, in the folder `libraries`, times all its contenders in one process.
They take turns, and each runs twice in its turn and is timed the second time, so that it has the processor's caches.
"""

import hashlib
import json
import os
import statistics
import struct
import subprocess
import sys
from bisect import bisect
from collections import Counter, defaultdict
from contextlib import ExitStack

from harness import HERE, ROUNDS, main, nodes, ringway, run, scratch

CLIENTS, PROGRAMS = HERE.parent / "clients", HERE / "libraries"
# Four times what hashring caches.
KEYS = 20_000
SHAPES = {
    "short": "user:{}:profile",
    "long": "https://example.com/" + "a-long-path/" * 14 + "?id={}",
    "non-ASCII": "用户:{}:资料",
}

HANDOFFS = {
    "add 100": {"add": nodes(1100)[1000:]},
    "to balanced": {"ring": {"algorithm": "balanced"}},
    # This one hashes keys in another way, so each is hashed twice.
    "to nginx": {"ring": {"algorithm": "nginx"}},
}


def undisputed(keys: list[str], ids: list[str]) -> list[str]:
    """Without the few on which ketama clients disagree: those exactly on a point, or just before a tie."""

    def words(text: str) -> tuple[int, ...]:
        return struct.unpack("<4I", hashlib.md5(text.encode()).digest())

    counts = Counter(point for node in ids for label in range(40) for point in words(f"{node}-{label}"))
    points = sorted(counts)

    def is_undisputed(position: int) -> bool:
        first = bisect(points, position)
        return position not in counts and all(counts[point] == 1 for point in points[first : first + 4])

    return [key for key in keys if is_undisputed(words(key)[0])]


def measure(stack: ExitStack, algorithm: str, command: list[object], variables: dict[str, str]) -> None:
    """A program prints a line for each round of each work: its name, and each contender's nanoseconds a key."""
    server, folder = ringway(stack), scratch(stack)
    for count in (10, 1000):
        server.client().send("PUT", f"nodes-{count}", {"algorithm": algorithm, "nodes": nodes(count), "copies": 3})
    sidecar = ringway(stack, ["--follow", server.url, "--data-dir", folder], unix=folder / "socket")
    # Java's HTTP clients cannot use a Unix socket.
    sidecar_address = sidecar.port if command[0] == "java" else folder / "socket"

    def race(ring: str, extent: str) -> dict[str, list[dict[str, float]]]:
        arguments = [*command, server.port, sidecar_address, ring, folder / "keys", ROUNDS, extent]
        printed = subprocess.check_output(list(map(str, arguments)), env={**os.environ, **variables}, text=True)
        works = defaultdict[str, list[dict[str, float]]](list)
        for work, costs in map(json.loads, printed.splitlines()):
            works[work].append(costs)
        return works

    for count, shape in [(1000, "short"), (1000, "long"), (1000, "non-ASCII"), (10, "short")]:
        keys = [SHAPES[shape].format(serial * 7919 + 1000003) for serial in range(KEYS)]
        (folder / "keys").write_text("\n".join(undisputed(keys, nodes(count))), encoding="utf-8")
        extent = "all" if (count, shape) == (1000, "short") else "lookups"
        print(f"{count} nodes, {shape} keys of {len(keys[-1].encode())} bytes")
        for work, rounds in race(f"nodes-{count}", extent).items():
            report(work, rounds)

    print("On a data ring of 1000 nodes: `holders` and its `write` list, as a multiple of `lookup`")
    for copies in (1, 2):
        for number, (label, change) in enumerate({"no handoff": None, **HANDOFFS}.items()):
            ring = f"handoff-{copies}-{number}"
            spec = {"mode": "data", "algorithm": algorithm, "nodes": nodes(1000), "copies": copies}
            server.client().send("PUT", ring, spec)
            if change:
                server.client().send("POST", f"{ring}/handoff?remap=true&force=true", change)
            rounds = race(ring, "handoff")["handoff"]
            lookup, holders = (statistics.median(costs[name] for costs in rounds) for name in ("lookup", "holders"))
            ratio = statistics.median(costs["holders"] / costs["lookup"] for costs in rounds)
            print(f"  copies {copies}, {label:12} {lookup:5.0f} and {holders:5.0f} ns a key {ratio:6.2f}x", flush=True)


def report(work: str, rounds: list[dict[str, float]]) -> None:
    """The first contender is the one to beat."""
    first = next(iter(rounds[0]))
    for name in rounds[0]:
        ratios = sorted(costs[first] / costs[name] for costs in rounds)
        speed = f"{statistics.median(ratios):6.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})" if name != first else ""
        print(f"  {work:12} {name:12} {statistics.median(costs[name] for costs in rounds):9.0f} ns a key {speed}")


def python(stack: ExitStack) -> None:
    site = scratch(stack)
    run(sys.executable, "-m", "pip", "install", "--target", site, CLIENTS / "python", "uhashring==2.5")
    measure(stack, "ketama", [sys.executable, PROGRAMS / "lookups.py"], {"PYTHONPATH": str(site)})


def node(stack: ExitStack) -> None:
    folder = scratch(stack)
    run("npm", "pack", CLIENTS / "node", "--pack-destination", folder)
    run("npm", "install", "--prefix", folder, *folder.glob("*.tgz"), "hashring@3.2.0")
    measure(stack, "ketama", ["node", PROGRAMS / "lookups.cjs"], {"NODE_PATH": str(folder / "node_modules")})


def java(stack: ExitStack) -> None:
    classes, jar = scratch(stack), subprocess.check_output([CLIENTS / "java/build"], text=True).strip()
    run("javac", "-cp", jar, "-d", classes, PROGRAMS / "Lookups.java", HERE / "baselines/Baseline.java")
    # A heap that grows would charge its page faults to whichever contender meets them.
    measure(
        stack, "dubbo", ["java", "-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-cp", f"{jar}:{classes}", "Lookups"], {}
    )


if __name__ == "__main__":
    main(python, node, java)
