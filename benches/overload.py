#!/usr/bin/env python3
"""Shows that lookups go on through every kind of overload at once, under a 1 GiB memory cap.

Needs wrk, and root to make the cgroup. It fails if the server is killed, or if one lookup, operator's write
or scrape does.
"""

import contextlib
import itertools
import os
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness import Server, connect, encode, main, meanwhile, milliseconds, nodes, request_bytes, ringway
from scenarios import latencies

CAP = 1 << 30


def capped(stack: ExitStack) -> Server:
    root = Path("/sys/fs/cgroup")
    parent, limit = (root / "memory", "memory.limit_in_bytes") if (root / "memory").is_dir() else (root, "memory.max")
    group = parent / f"ringway-overload-{os.getpid()}"
    group.mkdir()
    stack.callback(group.rmdir)
    (group / limit).write_text(str(CAP))
    return ringway(stack, prefix=["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"])


def sender(
    server: Server, outcomes: Counter[str], kind: str, method: str, path: Callable[[], str], body: Callable[[], object]
) -> Callable[[], None]:
    client = server.client()

    def send() -> None:
        try:
            status = client.try_send(method, path(), body())[0]
        except OSError as error:
            client.connection.close()
            outcomes[f"{kind} {type(error).__name__}"] += 1
            return
        outcomes[f"{kind} {status}"] += 1
        time.sleep(1 if status in (429, 503) else 0)

    return send


def overload(stack: ExitStack) -> None:
    server, outcomes, serial = capped(stack), Counter[str](), itertools.count()
    server.client().send("PUT", "r", {"nodes": nodes(1000)})
    server.client().send("PUT", "wide", {"nodes": [f"{i:0255}" for i in range(1000)]})
    largest = encode({"keys": [f"{i:0163}" for i in range(100_000)]})

    # Each has made a request, so it holds its buffers and is not closed for a missing head.
    for connection in connect(stack, server, 10_000, request_bytes("GET", "r/lookup?key=k")):
        connection.recv(4096)
    print(f"10,000 idle connections: {latencies(server)}; {server.mib():.0f} MiB")

    batches = [sender(server, outcomes, "batch", "POST", lambda: "wide/lookup", lambda: largest) for _ in range(200)]
    writes = [
        sender(
            server,
            outcomes,
            "write",
            "PUT",
            lambda: f"wide/nodes/n{next(serial) % 500}",
            lambda: {"zone": str(next(serial) % 7)},
        )
        for _ in range(100)
    ]
    with meanwhile(*batches):
        print(f"and 200 largest batches: {latencies(server, 8)}")
    with meanwhile(*batches, *writes):
        print(f"and a storm of writes: {latencies(server, 8)}")

    never_read = [
        (1000, request_bytes("GET", "wide/watch")),
        (500, request_bytes("GET", "wide/points")),
        (100, request_bytes("POST", "wide/lookup-list", {"keys": list(range(10_000)), "n": 24})),
        (500, request_bytes("GET", "wide/lookup-list?key=k&n=10") * 500),
    ]
    for count, request in never_read:
        for connection in connect(stack, server, count):
            with contextlib.suppress(BlockingIOError):
                connection.send(request, socket.MSG_DONTWAIT)
    with meanwhile(*batches, *writes):
        print(f"and 2,100 readers that never read: {latencies(server, 15)}")

    report(server, outcomes)


def report(server: Server, outcomes: Counter[str]) -> None:
    if server.process.poll() is not None:
        sys.exit("the server died")
    print(f"peak {server.mib('VmHWM'):.0f} MiB; others' answers: {dict(sorted(outcomes.items()))}")


def without_credit(streams: int) -> bytes:
    """The start of an HTTP/2 connection that asks for much, and lets no answer be sent."""

    def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    requests = [frame(1, 5, 2 * i + 1, b"\x82\x86\x04\x09/v1/rings") for i in range(streams)]
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"\0\4\0\0\0\0") + b"".join(requests)


def stalls(stack: ExitStack) -> None:
    """Clients that stall or ask for costly things, beside an operator who must still be served."""
    server, outcomes, serial = capped(stack), Counter[str](), itertools.count()
    server.client().send("PUT", "r", {"nodes": nodes(1000)})
    server.client().send("PUT", "large", {"nodes": nodes(10_000)})
    server.client().send("PUT", "calls", {"algorithm": "dubbo", "arguments": [0] * 255, "nodes": nodes(100)})
    operator, waits = server.client(), list[float]()

    def operate() -> None:
        waits.append(milliseconds(lambda: operator.send("PUT", "r/nodes/n", {"zone": str(next(serial))})))
        waits.append(milliseconds(lambda: operator.send("GET", "/metrics")))
        time.sleep(0.1)

    def measure(load: str, *senders: Callable[[], None]) -> None:
        waits.clear()
        with meanwhile(operate, *senders):
            lookups = latencies(server, 5)
        print(f"{load}: {lookups}; slowest write or scrape {max(waits):.0f} ms; {server.mib():.0f} MiB")

    def leave(count: int, request: bytes) -> None:
        for connection in connect(stack, server, count):
            with contextlib.suppress(OSError):
                connection.send(request, socket.MSG_DONTWAIT)

    def many(count: int, kind: str, method: str, path: str, body: object = None) -> list[Callable[[], None]]:
        return [sender(server, outcomes, kind, method, lambda: path, lambda: body) for _ in range(count)]

    measure(
        "5 clients previewing 10,000 nodes", *many(5, "preview", "POST", "large/preview", {"ring": {"points": 400}})
    )
    measure("100 clients fetching their points", *many(100, "points", "GET", "large/points"))
    measure("calls with 255 arguments", *many(4, "calls", "POST", "calls/lookup", {"args": [["a"]] * 20_000}))
    leave(4000, without_credit(200))
    measure("4,000 HTTP/2 connections with 200 streams and no credit")
    leave(2000, request_bytes("POST", "r/lookup", {"keys": ["k" * 1000] * 120})[:-1])
    measure("and 2,000 bodies that stop short")
    report(server, outcomes)


if __name__ == "__main__":
    main(overload, stalls)
