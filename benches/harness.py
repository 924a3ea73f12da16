"""What the benchmarks share: servers on loopback, a client, wrk and PostgreSQL. Linux only."""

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


def encode(body: object) -> bytes:
    return body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()


def request_bytes(method: str, path: str, body: object = None) -> bytes:
    content = encode(body)
    headers = {"Host": "localhost", "Content-Length": len(content), **HEADERS}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} /v1/rings/{path} HTTP/1.1\r\n{head}\r\n".encode() + content


class Client:
    """One connection. A path that does not start with / is under /v1/rings/."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def try_send(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        self.connection.request(method, path if path[0] == "/" else f"/v1/rings/{path}", encode(body), HEADERS)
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
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) * 1e9 / os.sysconf("SC_CLK_TCK")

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


def number(pattern: str, text: str) -> float:
    return float(re.findall(pattern, text)[0])


def scratch(stack: contextlib.ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def ringway(stack: contextlib.ExitStack, store: Sequence[object] = (), prefix: Sequence[object] = ()) -> Server:
    """A ready server with default settings, on an empty SQLite store unless given other flags."""
    flags = store or ["--data-dir", scratch(stack)]
    server = Server(stack, lambda port: [*prefix, BINARY, "serve", "--listen", f"127.0.0.1:{port}", *flags])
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
