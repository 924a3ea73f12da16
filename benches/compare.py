#!/usr/bin/env python3
"""Compares ringway with what a team would use instead: compare.py [single] [batch] [writes]

Every contender holds the same 1,000-node Dubbo ring and must give the same answers. Servers run on
one core and wrk on another. The figure is server CPU time per key, so a load generator that cannot
keep up does not hide a difference. Contenders take turns, and each ratio is the median over rounds,
because a shared machine's speed drifts by a factor of two within a minute.

Needs go, java, and Debian's wrk, nginx-light, libnginx-mod-http-lua and lua-cjson.
"""

import itertools
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from harness import CLIENT_CORE, HERE, SERVER_CORE, Server, main, meanwhile, nodes, number, ringway, run, scratch

BASELINES = HERE / "baselines"
LOOKUP = "/v1/rings/bench/lookup"
PINNED = ["taskset", "-c", SERVER_CORE]
ROUNDS = int(os.environ.get("ROUNDS", 15))


def ns_per_key(server: Server, size: int, path: str = LOOKUP) -> float:
    before = server.cpu_ns()
    report = server.wrk(path, size, 64 if size == 1 else 8, prefix=["taskset", "-c", CLIENT_CORE])
    return (server.cpu_ns() - before) / number(r"(\d+) requests in", report) / size


def start_ringway(stack: ExitStack) -> Server:
    server = ringway(stack, prefix=PINNED)
    server.client().send("PUT", "bench", {"algorithm": "dubbo", "nodes": nodes(1000)})
    return server


def start_all(stack: ExitStack) -> tuple[Server, Server, Server]:
    """ringway, the Go service and nginx."""
    work = scratch(stack)
    run("env", "CGO_ENABLED=0", "go", "build", "-o", work / "service", BASELINES / "service.go")

    def nginx(port: int) -> list[object]:
        modules = re.findall(r"--modules-path=(\S+)", run("nginx", "-V"))[0]
        config = (BASELINES / "nginx.conf").read_text().replace("@MODULES@", modules).replace("@PORT@", str(port))
        (work / "nginx.conf").write_text(config)
        return [*PINNED, "nginx", "-p", work, "-c", "nginx.conf", "-e", "stderr"]

    servers = start_ringway(stack), Server(stack, lambda port: [*PINNED, work / "service", port]), Server(stack, nginx)
    probe = {"keys": [f"probe-{i}" for i in range(5000)]}
    if len({tuple(server.client().call("POST", LOOKUP, probe)["nodes"]) for server in servers}) != 1:
        sys.exit("the contenders disagree")
    return servers


def take_turns(contenders: dict[str, Callable[[], float]]) -> None:
    results = [{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)]
    for name in contenders:
        ratios = [result[name] / result["ringway"] for result in results]
        cost = statistics.median(result[name] for result in results)
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name:18} {cost:9.1f} ns/key   ringway is {statistics.median(ratios):5.2f}x as fast ({spread})")


def single(stack: ExitStack) -> None:
    ours, go, nginx = start_all(stack)
    take_turns(
        {
            "go": lambda: ns_per_key(go, 1),
            "ringway": lambda: ns_per_key(ours, 1),
            "nginx+lua": lambda: ns_per_key(nginx, 1),
            "nginx fixed reply": lambda: ns_per_key(nginx, 1, "/floor"),
        }
    )


def batch(stack: ExitStack) -> None:
    (ours, go, nginx), classes = start_all(stack), scratch(stack)
    run("javac", "-d", classes, BASELINES / "Baseline.java")
    take_turns(
        {
            "go": lambda: ns_per_key(go, 1000),
            "ringway": lambda: ns_per_key(ours, 1000),
            "nginx+lua": lambda: ns_per_key(nginx, 1000),
            "java in process": lambda: float(run("java", "-cp", classes, "Baseline", 1000).split()[0]),
        }
    )


def writes(stack: ExitStack) -> None:
    """The writes share the server's one core, and their CPU time counts against the lookups."""
    server = start_ringway(stack)
    writer, methods = server.client(), itertools.cycle(["PUT", "DELETE"])

    def write() -> None:
        writer.send(next(methods), "bench/nodes/extra:1")
        time.sleep(0.05 - time.monotonic() % 0.05)

    def while_writing() -> float:
        with meanwhile(write):
            return ns_per_key(server, 1)

    take_turns({"ringway": while_writing, "without writes": lambda: ns_per_key(server, 1)})


if __name__ == "__main__":
    main(single, batch, writes)
