#!/usr/bin/env python3
"""Measures the feed and the sidecar: followers.py [fan_out] [sidecar_memory] [php_request]

Contenders take turns, each ratio is the median over rounds, and every answer is checked. Needs Debian's php-cli.
"""

import http.client
import json
import select
import socket
import statistics
import struct
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from harness import (
    HEADERS,
    HERE,
    PINNED,
    ROUNDS,
    Server,
    connect,
    encode,
    keys,
    main,
    nodes,
    pin_client,
    print_ratios,
    request_bytes,
    ringway,
    run,
    scratch,
)

# From <asm-generic/socket.h>; Python has no name for it.
SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("ll")
EXTRA = "10.1.0.1:20880"
FOLLOWERS = 5000
# Each is sent the whole ring at every change.
WATCHERS = 250
CHANGE, CURRENT = b'{"change"', b'{"current"'


class Spread(NamedTuple):
    """What it took to tell every stream of one write."""

    arrived_ms: float
    read_ms: float
    cpu_us_each: float
    bytes_each: float


class Streams:
    """Open streams from one server. The kernel notes when their data arrives, so a slow reader adds nothing."""

    def __init__(self, stack: ExitStack, server: Server, count: int, request: bytes) -> None:
        self.poll = stack.enter_context(select.epoll())
        self.connections = {connection.fileno(): connection for connection in connect(stack, server, count, request)}
        for connection in self.connections.values():
            connection.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            self.poll.register(connection, select.EPOLLIN)

    def discard(self) -> None:
        while ready := self.poll.poll(0):
            for fd, _ in ready:
                if not self.connections[fd].recv(1 << 16):
                    sys.exit("a stream ended")

    def read_until(self, is_whole: Callable[[bytearray], bool]) -> tuple[list[bytearray], int]:
        """Returns what each stream sent, and the time in nanoseconds at which the last of it arrived."""
        received = {fd: bytearray() for fd in self.connections}
        waiting, latest, deadline = set(received), 0, time.monotonic() + 20
        while waiting:
            if time.monotonic() > deadline:
                sys.exit(f"{len(waiting)} streams were never told; one sent {received[waiting.pop()][:500]!r}")
            for fd, _ in self.poll.poll(1):
                data, stamps, _, _ = self.connections[fd].recvmsg(1 << 16, socket.CMSG_SPACE(TIMESPEC.size))
                received[fd] += data or sys.exit(f"a stream ended after {received[fd][:500]!r}")
                if fd in waiting and is_whole(received[fd]):
                    waiting.remove(fd)
                    # What came before stamping began has no stamp.
                    seconds, nanoseconds = TIMESPEC.unpack(stamps[0][2]) if stamps else (0, time.time_ns())
                    latest = max(latest, seconds * 10**9 + nanoseconds)
        return list(received.values()), latest


def line_at(data: bytearray, start: bytes) -> bytes:
    """The first whole line that begins with `start`, or nothing."""
    at = data.find(start)
    return bytes(data[at : data.find(b"\n", at) + 1]) if at >= 0 else b""


def confirms_change(data: bytearray) -> bool:
    """Whether a change has come, and so has the line that ends its batch."""
    return bool(line_at(data[data.find(CHANGE) :], CURRENT))


def ends_event(data: bytearray) -> bool:
    return data.endswith(b"}\n\n\r\n")


def whole_version(server: Server) -> Any:
    """The id of the version that a new follower is given."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)) as connection:
        connection.request("POST", "/v1/feed", encode({"rings": ["r"]}), HEADERS)
        return next(json.loads(line)["whole"]["id"] for line in connection.getresponse() if line.strip())


def spread(
    server: Server, streams: Streams, method: str, start: bytes, is_whole: Callable[[bytearray], bool]
) -> tuple[Spread, bytes]:
    """Adds or removes a node. Also returns the line that begins with `start`, which must be the same on all streams."""
    with ExitStack() as stack:
        # The answer to the write is not waited for, as it may queue behind the streams.
        writer, cpu, started = connect(stack, server, 1)[0], server.cpu_ns(), time.time_ns()
        writer.sendall(request_bytes(method, f"r/nodes/{EXTRA}"))
        received, arrived = streams.read_until(is_whole)
        read, cpu = time.time_ns(), server.cpu_ns() - cpu
        if not (answer := writer.recv(1 << 16)).startswith(b"HTTP/1.1 2"):
            sys.exit(f"the write failed: {answer!r}")
    line, *others = {line_at(data, start) for data in received}
    if others:
        sys.exit("the streams disagree")
    size = statistics.mean(map(len, received))
    return Spread((arrived - started) / 1e6, (read - started) / 1e6, cpu / 1e3 / len(received), size), line


def fan_out(stack: ExitStack) -> None:
    """One node joins or leaves a 5,000-node ring. Each server has one core, and the streams are read on another."""
    fed, watched = ringway(stack, prefix=PINNED), ringway(stack, prefix=PINNED)
    for server in (fed, watched):
        server.client().send("PUT", "r", {"nodes": nodes(5000)})
    pin_client(stack)
    request = request_bytes("POST", "/v1/feed", {"rings": ["r"], "held": {"r": whole_version(fed)}})
    feeds = Streams(stack, fed, FOLLOWERS, request)
    watches = Streams(stack, watched, WATCHERS, request_bytes("GET", "r/watch"))
    watches.read_until(ends_event)

    def by_feed(method: str) -> Spread:
        # Writing just after a round of the periodic confirmations keeps their cost out of this write's.
        feeds.discard()
        feeds.read_until(lambda data: CURRENT in data)
        result, line = spread(fed, feeds, method, CHANGE, confirms_change)
        if json.loads(line)["change"]["to"] != whole_version(fed) or EXTRA.encode() not in line:
            sys.exit(f"the wrong change: {line!r}")
        return result

    def by_watch(method: str) -> Spread:
        result, line = spread(watched, watches, method, b"data: ", ends_event)
        if json.loads(line.removeprefix(b"data: ")) != watched.client().call("GET", "r"):
            sys.exit("the wrong ring")
        return result

    methods = [("PUT", "DELETE")[turn % 2] for turn in range(ROUNDS)]
    rounds = [{"feed": by_feed(method), "watch": by_watch(method)} for method in methods]
    for name, count in (("feed", FOLLOWERS), ("watch", WATCHERS)):
        results = [result[name] for result in rounds]
        median = Spread(*map(statistics.median, zip(*results, strict=True)))
        print(
            f"{name}, {count:,} streams: all have it after {median.arrived_ms:.0f} ms",
            f"(worst {max(result.arrived_ms for result in results):.0f}; read here after {median.read_ms:.0f}),",
            f"for {median.cpu_us_each * count / 1e3:.0f} ms of server CPU and {median.bytes_each:,.0f} bytes each",
        )
    costs = [{name: result.cpu_us_each for name, result in both.items()} for both in rounds]
    print_ratios(costs, "µs of CPU a stream", "feed")


def start_sidecar(stack: ExitStack, source: Server) -> tuple[Server, Path]:
    """A sidecar, and its Unix socket."""
    folder = scratch(stack)
    return ringway(stack, ["--follow", source.url, "--data-dir", folder], unix=folder / "socket"), folder / "socket"


def sidecar_memory(stack: ExitStack) -> None:
    """Each round starts a server and its sidecar, and leaves them idle for longer than a follower's report takes."""
    probe, results = {"keys": keys(100)}, list[dict[str, tuple[float, float]]]()
    for _ in range(min(ROUNDS, 5)):
        with ExitStack() as processes:
            source = ringway(processes)
            source.client().send("PUT", "r", {"nodes": nodes(100)})
            servers = {"sidecar": start_sidecar(processes, source)[0], "its server": source}
            answers = [server.client().call("POST", "r/lookup", probe) for server in servers.values()]
            if answers[0] != answers[1]:
                sys.exit("the sidecar disagrees with its server")
            time.sleep(7)
            results.append({name: (server.mib(), server.mib("RssAnon")) for name, server in servers.items()})
            listed = source.client().call("GET", "r/followers")["followers"]
            if "sidecar" not in [follower["kind"] for follower in listed]:
                sys.exit("the sidecar is not following")
    for name in results[0]:
        resident, anonymous = zip(*(result[name] for result in results), strict=True)
        print(
            f"{name:18} {statistics.median(resident):5.1f} MiB resident ({min(resident):.1f} to {max(resident):.1f}),",
            f"of which {statistics.median(anonymous):.1f} anonymous",
        )


def php_request(stack: ExitStack) -> None:
    """Real requests to PHP's own web server: as under FPM, only OPcache and persistent connections outlive each."""
    if "Zend OPcache" not in run("php", "-m"):
        sys.exit("PHP lacks OPcache")
    source, sample, nodes_file = ringway(stack), keys(500), scratch(stack) / "nodes.php"
    source.client().send("PUT", "r", {"algorithm": "flexihash", "nodes": nodes(100)})
    owners = source.client().call("POST", "r/lookup", {"keys": sample})["nodes"]
    nodes_file.write_text(f"<?php return {json.dumps(nodes(100))};")
    settings = [f"RINGWAY_URL=unix:{start_sidecar(stack, source)[1]}", f"NODES_FILE={nodes_file}"]
    options = ["-q", "-d", "opcache.enable=1", "-d", "opcache.file_update_protection=0", "-t", HERE]
    php = Server(stack, lambda port: ["env", *settings, "php", *options, "-S", f"127.0.0.1:{port}"])
    client = php.client()

    def microseconds(way: str) -> tuple[float, float]:
        """The mean time to find the owner, and the mean CPU time of the whole request in PHP."""
        before = php.cpu_ns()
        answers = [client.call("GET", f"/request.php?by={way}&key={key}") for key in sample]
        cpu = php.cpu_ns() - before
        if [owner for owner, _ in answers] != owners:
            sys.exit(f"wrong answers by {way}")
        return statistics.mean(taken for _, taken in answers) / 1e3, cpu / 1e3 / len(sample)

    rounds = [{way: microseconds(way) for way in ("sidecar", "building")} for _ in range(ROUNDS + 1)][1:]
    for column, unit in enumerate(("µs to find the owner", "µs of PHP's CPU for the whole request")):
        print_ratios([{way: costs[column] for way, costs in both.items()} for both in rounds], unit, "sidecar")


if __name__ == "__main__":
    main(fan_out, sidecar_memory, php_request)
