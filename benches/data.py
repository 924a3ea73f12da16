#!/usr/bin/env python3
"""Measures data rings: data.py [dead_holder] [holders] [lookups]

`lookups` sets this build beside the earlier release that RINGWAY_BASELINE_BIN names.
"""

import os
import subprocess
import time
from contextlib import ExitStack

from compare import ns_per_key
from harness import BINARY, PINNED, ROUNDS, Server, keys, main, nodes, print_ratios, ringway, run, scratch


def dead_holder(stack: ExitStack) -> None:
    """One command, with default settings, until a sidecar no longer writes to the node."""
    server, dead = ringway(stack), nodes(5)[0]
    client = server.client()
    for ring in ("alone", "with-a-follower"):
        client.send("PUT", ring, {"mode": "data", "copies": 2, "nodes": nodes(5)})
    sidecar, other = (ringway(stack, ["--follow", server.url, "--data-dir", scratch(stack)]) for _ in range(2))

    def is_written(ring: str) -> bool:
        holders = sidecar.client().call("POST", f"{ring}/holders", {"keys": keys(100)})["holders"]
        return any(dead in each["write"] for each in holders)

    def take_down(ring: str) -> "subprocess.Popen[str]":
        command = [BINARY, "handoff", "run", ring, "--url", server.url, "--down", dead]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    time.sleep(2)
    started = time.monotonic()
    with take_down("alone") as command:
        while is_written("alone") and command.poll() in (None, 0):
            time.sleep(0.02)
        print(f"out of `write` after {time.monotonic() - started:.1f} s")
    print(f"the command ended with {command.returncode} after {time.monotonic() - started:.1f} s")

    other.stop()
    started = time.monotonic()
    with take_down("with-a-follower") as command:
        advice = next(line for line in command.stderr or [] if "--forget" in line)
        print(f"with a dead follower, it said after {time.monotonic() - started:.1f} s: {advice.strip()}")
        command.kill()


def holders(stack: ExitStack) -> None:
    """Server CPU for `holders`, beside `lookup` on the same ring."""
    server = ringway(stack, prefix=PINNED)
    for copies in (1, 2):
        ring = f"/v1/rings/copies-{copies}"
        server.client().send("PUT", ring, {"mode": "data", "copies": copies, "nodes": nodes(1000)})
        for size in (1, 1000):
            print(f"{copies} copies, {size} keys a request")
            routes = ("holders", "lookup")
            costs = [{route: ns_per_key(server, size, f"{ring}/{route}") for route in routes} for _ in range(ROUNDS)]
            print_ratios(costs, "ns a key", ours="lookup")


def lookups(stack: ExitStack) -> None:
    """Server CPU for `lookup`, on a cache and on a data ring with a node out."""
    baseline = os.environ["RINGWAY_BASELINE_BIN"]
    flags = ["serve", "--data-dir", scratch(stack), "--listen"]
    old, new = (
        Server(stack, lambda port: [*PINNED, baseline, *flags, f"127.0.0.1:{port}"]),
        ringway(stack, prefix=PINNED),
    )
    ring = {"algorithm": "dubbo", "copies": 2, "nodes": nodes(1000)}
    old.client().send("PUT", "cache", ring)
    new.client().send("PUT", "cache", ring)
    new.client().send("PUT", "data", {**ring, "mode": "data"})
    new.client().send("PUT", "outage", {**ring, "mode": "data"})
    run(BINARY, "handoff", "run", "outage", "--url", new.url, "--down", nodes(1)[0], "--settle-seconds", 0)
    contenders = {"earlier": (old, "cache"), **{name: (new, name) for name in ("cache", "data", "outage")}}
    for size in (1, 1000):
        print(f"{size} keys a request")
        costs = [
            {
                label: ns_per_key(server, size, f"/v1/rings/{name}/lookup")
                for label, (server, name) in contenders.items()
            }
            for _ in range(ROUNDS)
        ]
        print_ratios(costs, "ns a key", ours="earlier")


if __name__ == "__main__":
    main(dead_holder, holders, lookups)
