"""What the benchmarks share: servers on loopback, a client, wrk and PostgreSQL. Linux only.

RINGWAY_BIN is the path of the binary to measure, and ROUNDS the number of turns that each contender takes.
"""

import contextlib
import http.client
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = os.environ.get("RINGWAY_BIN", str(HERE.parent / "target/release/ringway"))
# With this set, every server requires it and every request carries it.
TOKEN = os.environ.get("RINGWAY_ADMIN_TOKEN")
HEADERS = {"Authorization": f"Bearer {TOKEN}"} if TOKEN else {}
SERVER_CORE, CLIENT_CORE = map(str, sorted(os.sched_getaffinity(0))[:2])
PINNED = ["taskset", "-c", SERVER_CORE]
ROUNDS = int(os.environ.get("ROUNDS", 15))

if TOKEN:
    os.environ.update(RINGWAY_TOKEN=TOKEN, RINGWAY_FOLLOW_TOKEN=TOKEN)
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
    return done.stdout + done.stderr


def nodes(count: int) -> list[str]:
    return [f"10.0.{n // 250}.{n % 250 + 1}:20880" for n in range(count)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def percentile(values: Sequence[float], fraction: float) -> float:
    return sorted(values)[int(fraction * (len(values) - 1))]


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1e3


def median_milliseconds(work: Callable[[], object], rounds: int = 15) -> float:
    return statistics.median(milliseconds(work) for _ in range(rounds))


def keys(count: int) -> list[str]:
    """The same keys as load.lua sends."""
    return [f"user:{serial * 7919 + 1000003}:profile" for serial in range(1, count + 1)]


def pin_client(stack: contextlib.ExitStack) -> None:
    """Keeps this process, and those that it starts from now on, off the core of the pinned servers."""
    stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    os.sched_setaffinity(0, {int(CLIENT_CORE)})


def print_ratios(results: Sequence[dict[str, float]], unit: str, ours: str = "ringway") -> None:
    """Each result has one round's cost for every contender."""
    for name in results[0]:
        ratios = [result[name] / result[ours] for result in results]
        cost = statistics.median(result[name] for result in results)
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name:18} {cost:9.1f} {unit}   {ours} is {statistics.median(ratios):5.2f}x as fast ({spread})")


def encode(body: object) -> bytes:
    return body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()


def full_path(path: str) -> str:
    """A path that does not start with / is under /v1/rings/."""
    return path if path[0] == "/" else f"/v1/rings/{path}"


def request_bytes(method: str, path: str, body: object = None) -> bytes:
    content = encode(body)
    headers = {"Host": "localhost", "Content-Length": len(content), **HEADERS}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {full_path(path)} HTTP/1.1\r\n{head}\r\n".encode() + content


class Client:
    """One connection."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def try_send(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        self.connection.request(method, full_path(path), encode(body), HEADERS)
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def send(self, method: str, path: str, body: object = None) -> bytes:
        status, answer = self.try_send(method, path, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {status} {answer[:300]!r}")
        return answer

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send(method, path, body))


class Server:
    def __init__(self, stack: contextlib.ExitStack, command: Callable[[int], Sequence[object]]) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = subprocess.Popen(
            list(map(str, command(self.port))), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        stack.callback(self.stop)
        for _ in range(2000):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.005)
        sys.exit(f"{self.process.args!r} did not start")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def client(self) -> Client:
        return Client(self.port)

    def cpu_ns(self) -> float:
        # The clock of clock_getcpuclockid(3), which Python lacks. /proc counts only in steps of 10 ms.
        return time.clock_gettime_ns(~self.process.pid << 3 | 2)

    def mib(self, field: str = "VmRSS") -> float:
        return number(rf"{field}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text()) / 1024

    def wrk(self, path: str, keys: int, connections: int, seconds: int = 1, prefix: Sequence[str] = ()) -> str:
        """Sends lookups of `keys` keys each, and returns wrk's report."""
        headers = [f"-H{name}: {value}" for name, value in HEADERS.items()]
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "--timeout=10s", *headers]
        report = run(*prefix, "wrk", *options, "-s", HERE / "load.lua", self.url + path, "--", keys)
        if "Non-2xx" in report or "Socket errors" in report:
            sys.exit(f"failed requests:\n{report}")
        return report


def connect(stack: contextlib.ExitStack, server: Server, count: int, request: bytes = b"") -> list[socket.socket]:
    connections = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(count)]
    for connection in connections:
        connection.sendall(request)
    return connections


def number(pattern: str, text: str) -> float:
    return float(re.findall(pattern, text)[0])


def scratch(stack: contextlib.ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def ringway(
    stack: contextlib.ExitStack, store: Sequence[object] = (), prefix: Sequence[object] = (), unix: Path | None = None
) -> Server:
    """A ready server with default settings, on an empty SQLite store unless given other flags."""
    flags, also = store or ["--data-dir", scratch(stack)], f",unix:{unix}" if unix else ""
    server = Server(stack, lambda port: [*prefix, BINARY, "serve", "--listen", f"127.0.0.1:{port}{also}", *flags])
    while server.client().try_send("GET", "/readyz")[0] != 200:
        time.sleep(0.005)
    return server


def postgres(stack: contextlib.ExitStack) -> list[object]:
    """Starts a private PostgreSQL, and returns the flags that use it."""
    folder, port = scratch(stack), free_port()
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = ["runuser", "-u", "nobody", "--"] if os.geteuid() == 0 else []
    if user:
        run("chown", "nobody", folder)
    run(*user, programs / "initdb", "-D", folder, "-U", "ringway", "-A", "trust", "-E", "UTF8", "--no-sync")
    control = [*user, programs / "pg_ctl", "-D", folder, "-l", folder / "log", "-w"]
    run(*control, "-o", f"-h 127.0.0.1 -p {port} -k ''", "start")
    stack.callback(run, *control, "-m", "immediate", "stop")
    return ["--database-url", f"postgres://ringway@127.0.0.1:{port}/postgres"]


@contextlib.contextmanager
def meanwhile(*steps: Callable[[], object]) -> Iterator[None]:
    """Repeats each step on a thread of its own until the block ends."""
    done, failures = threading.Event(), list[Exception]()

    def repeat(step: Callable[[], object]) -> None:
        try:
            while not done.is_set():
                step()
        except Exception as failure:
            failures.append(failure)

    threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    if failures:
        raise failures[0]


def main(*benchmarks: Callable[[contextlib.ExitStack], None]) -> None:
    """Runs the benchmarks named on the command line, or all of them."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"choose from: {' '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        print(f"== {name}", flush=True)
        with contextlib.ExitStack() as stack:
            by_name[name](stack)
