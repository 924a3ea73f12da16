#!/usr/bin/env python3
"""Compares ringway with what a team would use instead: compare.py [single] [pipelined] [multiplexed] [batch] [writes]

Every contender holds the same 1,000-node Dubbo ring and must give the same answers. Servers run on
one core and the load on another. The figure is server CPU time per key, so a load generator that
cannot keep up does not hide a difference. Contenders take turns, and each ratio is the median over
rounds, because a shared machine's speed drifts by a factor of two within a minute.

Needs go, java, and Debian's wrk, nghttp2-client, nginx-light, libnginx-mod-http-lua and lua-cjson.
"""

import itertools
import re
import select
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import quote

from harness import (
    CLIENT_CORE,
    HEADERS,
    HERE,
    PINNED,
    ROUNDS,
    Server,
    connect,
    keys,
    main,
    meanwhile,
    nodes,
    number,
    pin_client,
    print_ratios,
    request_bytes,
    ringway,
    run,
    scratch,
)

BASELINES = HERE / "baselines"
LOOKUP = "/v1/rings/bench/lookup"
CONNECTIONS = 64
# Lookups in flight on each connection, when they are pipelined or multiplexed.
DEPTH = 16
KEYS = keys(128 * DEPTH)
PATHS = [f"{LOOKUP}?key={quote(key)}" for key in KEYS]


def ns_per_key(server: Server, size: int, path: str = LOOKUP) -> float:
    before = server.cpu_ns()
    report = server.wrk(path, size, CONNECTIONS if size == 1 else 8, prefix=["taskset", "-c", CLIENT_CORE])
    return (server.cpu_ns() - before) / number(r"(\d+) requests in", report) / size


def start_ringway(stack: ExitStack) -> Server:
    server = ringway(stack, prefix=PINNED)
    server.client().send("PUT", "bench", {"algorithm": "dubbo", "nodes": nodes(1000)})
    return server


def start_nginx(stack: ExitStack, protocol: str = "") -> Server:
    work, modules = scratch(stack), re.findall(r"--modules-path=(\S+)", run("nginx", "-V"))[0]

    def command(port: int) -> list[object]:
        config = (BASELINES / "nginx.conf").read_text().replace("@MODULES@", modules)
        (work / "nginx.conf").write_text(config.replace("@LISTEN@", f"127.0.0.1:{port} {protocol}"))
        return [*PINNED, "nginx", "-p", work, "-c", "nginx.conf", "-e", "stderr"]

    return Server(stack, command)


def start_all(stack: ExitStack) -> tuple[Server, Server, Server]:
    """ringway, the Go service and nginx."""
    service = scratch(stack) / "service"
    run("env", "CGO_ENABLED=0", "go", "build", "-o", service, BASELINES / "service.go")
    servers = start_ringway(stack), Server(stack, lambda port: [*PINNED, service, port]), start_nginx(stack)
    probe = {"keys": [f"probe-{i}" for i in range(5000)]}
    if len({tuple(server.client().call("POST", LOOKUP, probe)["nodes"]) for server in servers}) != 1:
        sys.exit("the contenders disagree")
    return servers


def take_turns(contenders: dict[str, Callable[[], float]]) -> None:
    print_ratios([{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)], "ns/key")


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


def check_owners(answers: str, owners: list[str]) -> None:
    if re.findall(r'"node":"([^"]*)"', answers) != owners:
        sys.exit(f"wrong or missing answers among:\n{answers[:500]}")


def pipelined_ns(server: Server, owners: list[str]) -> float:
    """Each connection goes through the keys, DEPTH to a write. Answers are checked once the clock has stopped."""
    requests = [request_bytes("GET", path) for path in PATHS]
    groups = [b"".join(requests[at : at + DEPTH]) for at in range(0, len(requests), DEPTH)]
    with ExitStack() as stack:
        poll = stack.enter_context(select.epoll())
        connections = {connection.fileno(): connection for connection in connect(stack, server, CONNECTIONS)}
        received, answered = {fd: list[bytes]() for fd in connections}, dict.fromkeys(connections, 0)
        before = server.cpu_ns()
        for connection in connections.values():
            poll.register(connection, select.EPOLLIN)
            connection.sendall(groups[0])
        while connections:
            for fd, _ in poll.poll(10) or sys.exit("the server stopped answering"):
                data = connections[fd].recv(1 << 16) or sys.exit("the server hung up")
                received[fd].append(data)
                # Each answer has one closing brace, at its end.
                before_this, answered[fd] = answered[fd], answered[fd] + data.count(b"}")
                if answered[fd] >= len(PATHS):
                    poll.unregister(connections.pop(fd))
                elif answered[fd] > before_this and answered[fd] % DEPTH == 0:
                    connections[fd].sendall(groups[answered[fd] // DEPTH])
        spent = server.cpu_ns() - before
    for pieces in received.values():
        answers = b"".join(pieces).decode()
        check_owners(answers, owners)
        if answers.count("HTTP/1.1 200 ") != len(owners):
            sys.exit(f"failed requests among:\n{answers[:500]}")
    return spent / CONNECTIONS / len(PATHS)


def pipelined(stack: ExitStack) -> None:
    ours, nginx = start_ringway(stack), start_nginx(stack)
    owners = nginx.client().call("POST", LOOKUP, {"keys": KEYS})["nodes"]
    pin_client(stack)
    take_turns({"ringway": lambda: pipelined_ns(ours, owners), "nginx+lua": lambda: pipelined_ns(nginx, owners)})


def multiplexed_ns(server: Server, owners: list[str], url_file: Path) -> float:
    """h2load drops the bodies. So nghttp first checks each, and h2load must then count exactly as many bytes."""
    headers = [f"-H{name}: {value}" for name, value in HEADERS.items()]
    urls, count = [server.url + path for path in PATHS], CONNECTIONS * len(PATHS)
    # Streams may be answered in any order, but their ids follow the order of the requests.
    # With the usual window, an answer would be split over two frames.
    frames = run("nghttp", "--verbose", "--no-dep", "--timeout=10", "--connection-window-bits=24", *headers, *urls)
    bodies = re.findall(r"({.*})\[[ \d.]+\] recv DATA frame <.*stream_id=(\d+)>", frames)
    answers = "".join(body for body, _ in sorted(bodies, key=lambda found: int(found[1])))
    check_owners(answers, owners)
    url_file.write_text("\n".join(urls))
    before = server.cpu_ns()
    report = run("h2load", f"-c{CONNECTIONS}", f"-m{DEPTH}", f"-n{count}", "-N10", *headers, "-i", url_file)
    spent = server.cpu_ns() - before
    if number(r"(\d+) 2xx", report) != count or number(r"\((\d+)\) data", report) != CONNECTIONS * len(answers):
        sys.exit(f"failed requests:\n{report}")
    return spent / count


def multiplexed(stack: ExitStack) -> None:
    ours, nginx = start_ringway(stack), start_nginx(stack, "http2")
    owners = ours.client().call("POST", LOOKUP, {"keys": KEYS})["nodes"]
    measure = partial(multiplexed_ns, owners=owners, url_file=scratch(stack) / "urls")
    pin_client(stack)
    take_turns({"ringway": lambda: measure(ours), "nginx+lua": lambda: measure(nginx)})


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
    main(single, pipelined, multiplexed, batch, writes)
