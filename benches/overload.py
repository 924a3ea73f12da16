#!/usr/bin/env python3
"""Shows that lookups go on through every kind of overload at once, under a 1 GiB memory cap.

Needs wrk, and root to make the cgroup. It fails if one lookup does, or if the server is killed.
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

from harness import Server, connect, encode, main, meanwhile, nodes, request_bytes, ringway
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


def overload(stack: ExitStack) -> None:
    server, outcomes, serial = capped(stack), Counter[str](), itertools.count()
    server.client().send("PUT", "r", {"nodes": nodes(1000)})
    server.client().send("PUT", "wide", {"nodes": [f"{i:0255}" for i in range(1000)]})
    largest = encode({"keys": [f"{i:0163}" for i in range(100_000)]})

    def sender(kind: str, method: str, path: Callable[[], str], body: Callable[[], object]) -> Callable[[], None]:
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

    # Each has made a request, so it holds its buffers and is not closed for a missing head.
    for connection in connect(stack, server, 10_000, request_bytes("GET", "r/lookup?key=k")):
        connection.recv(4096)
    print(f"10,000 idle connections: {latencies(server)}; {server.mib():.0f} MiB")

    batches = [sender("batch", "POST", lambda: "wide/lookup", lambda: largest) for _ in range(200)]
    writes = [
        sender("write", "PUT", lambda: f"wide/nodes/n{next(serial) % 500}", lambda: {"zone": str(next(serial) % 7)})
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

    if server.process.poll() is not None:
        sys.exit("the server died")
    print(f"peak {server.mib('VmHWM'):.0f} MiB; others' answers: {dict(sorted(outcomes.items()))}")


if __name__ == "__main__":
    main(overload)
