"""Processes, a ringway server, and a ring for each test. Everything is on loopback."""

import functools
import itertools
import json
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

T = TypeVar("T")
BINARY = os.environ["RINGWAY_BIN"]
# Added to each promised time, for a loaded machine. benches/sync.py measures the real ones.
SLACK = float(os.environ.get("RINGWAY_TEST_SLACK", 2))
# With these, a failed node is out in about 3 s.
QUICKLY = ("--interval", "0.5")
KEYS = [f"user:{number}" for number in range(2000)]
# What outlasts a test.
SHARED = ExitStack()

# Below the ports that the kernel gives to outgoing connections.
_ports = itertools.count(random.randrange(10_000, 30_000))
_opener = build_opener(ProxyHandler({}))


def free_port() -> int:
    while True:
        # It does not listen, as a child that another thread is starting would hold it open for a moment.
        with suppress(OSError), socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", port := next(_ports)))
            return port


def scratch(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def replace(path: Path, text: str) -> None:
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def until(look: Callable[[], T], seconds: float = 40) -> T:
    """The first true answer. A server that is not there yet counts as a false one."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if answer := look():
                return answer
        time.sleep(0.05)
    raise AssertionError(f"not so after {seconds} s")


def fetch(url: str, method: str = "GET", body: object = None, token: str = "") -> tuple[int, str]:
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Authorization": f"Bearer {token}"} if token else {}, method=method)
    try:
        response = _opener.open(request, timeout=30)
    except HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


class Process:
    """It sees none of our variables but PATH, so it cannot find a real cluster, Consul or ringway."""

    def __init__(self, stack: ExitStack, *command: object, **variables: str) -> None:
        self.command, self._folder = list(map(str, command)), scratch(stack)
        self._variables = {"PATH": os.environ["PATH"], "HOME": str(self._folder), **variables}
        self.start()
        stack.callback(self.kill)

    def start(self) -> None:
        with (self._folder / "log").open("a") as log:
            self.popen = subprocess.Popen(
                self.command, cwd=self._folder, env=self._variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def freeze(self) -> None:
        self.popen.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.popen.send_signal(signal.SIGCONT)

    def log(self) -> str:
        return (self._folder / "log").read_text()


class Ringway(Process):
    """Each token is the name of its role."""

    def __init__(self, stack: ExitStack) -> None:
        folder, address = scratch(stack), f"127.0.0.1:{free_port()}"
        tokens = [{"name": role, "token": role, "role": role, "rings": ["*"]} for role in ["read", "member", "write"]]
        (folder / "tokens").write_text(json.dumps({"tokens": tokens}))
        self.url = f"http://{address}"
        flags = ["--listen", address, "--data-dir", folder / "data", "--tokens-file", folder / "tokens"]
        super().__init__(stack, BINARY, "serve", *flags)
        until(lambda: self.popen.poll() or fetch(f"{self.url}/readyz")[0] == 200)
        assert self.popen.poll() is None, self.log()

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, text = fetch(self.url + path, method, body, "write")
        assert status < 300, text
        return json.loads(text or "null")


@functools.cache
def shared_server() -> Ringway:
    return Ringway(SHARED)


class Ring:
    _numbers = itertools.count()

    def __init__(self, server: Ringway, **definition: object) -> None:
        self.server, self.name = server, f"ring-{next(self._numbers)}"
        self.call("PUT", "", definition)

    def call(self, method: str, path: str = "", body: object = None) -> Any:
        return self.server.call(method, f"/v1/rings/{self.name}{path}", body)

    def patch(self, node: str, **fields: object) -> None:
        self.call("PATCH", f"/nodes/{quote(node, safe='')}", fields)

    def version(self) -> int:
        return int(self.call("GET")["version"])

    def known_as(self, node: str) -> str:
        return node

    def each(self, field: str) -> dict[str, Any]:
        return {self.known_as(node["id"]): node.get(field) for node in self.call("GET")["nodes"]}

    def up(self) -> list[str]:
        return [node for node, state in self.each("state").items() if state == "up"]

    def owners(self) -> list[str]:
        return [self.known_as(node) for node in self.call("POST", "/lookup", {"keys": KEYS})["nodes"]]

    def wait_for(self, *up: str) -> float:
        """How long it took for just these nodes to be up."""
        started = time.monotonic()
        try:
            until(lambda: sorted(self.up()) == sorted(up))
        except AssertionError:
            raise AssertionError(f"expected {up} to be up, but found {self.each('state')}") from None
        return time.monotonic() - started


class Sync(Process):
    def __init__(self, stack: ExitStack, *arguments: object, **variables: str) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        # A test that names no source of its own reaches none.
        nowhere = {"KUBECONFIG": os.devnull, "CONSUL_HTTP_ADDR": self.address, "RINGWAY_SYNC_LISTEN": self.address}
        dns = [] if "--dns-server" in arguments else ["--dns-server", self.address]
        super().__init__(stack, BINARY, "sync", *arguments, *dns, **{**nowhere, **variables})

    def get(self, path: str) -> tuple[int, str]:
        return fetch(f"http://{self.address}{path}")

    def metric(self, name: str) -> float:
        return float(re.findall(rf"^ringway_sync_{name}{{.*}} (.*)", self.get("/metrics")[1], re.MULTILINE)[0])

    def wait_until_ready(self) -> None:
        until(lambda: self.get("/readyz")[0] == 200)

    def wait_to_log(self, text: str) -> None:
        until(lambda: text in self.log())

    def finish(self) -> tuple[int, str]:
        return self.popen.wait(40), self.log()


class Transcript:
    """A log, kept for after its folder has gone."""

    def __init__(self, stack: ExitStack, process: Process) -> None:
        self._lines = [" ".join(process.command)]
        stack.callback(lambda: self._lines.extend(process.log().splitlines()[-15:]))

    def tail(self) -> str:
        return "\n    ".join(self._lines)


class Case(unittest.TestCase):
    server: Ringway

    @classmethod
    def setUpClass(cls) -> None:
        cls.server = shared_server()

    def setUp(self) -> None:
        self.stack = self.enterContext(ExitStack())
        self.processes: list[Transcript] = []
        self.ring = Ring(self.server)
        self.file = scratch(self.stack) / "nodes.yaml"

    def sync(self, *flags: object, ring: Ring | None = None, token: str = "member", **variables: str) -> Sync:
        ring = ring or self.ring
        sync = Sync(self.stack, ring.name, *flags, RINGWAY_URL=ring.server.url, RINGWAY_TOKEN=token, **variables)
        self.processes.append(Transcript(self.stack, sync))
        return sync

    def list_nodes(self, *nodes: object) -> tuple[str, str]:
        """Writes the file, and returns the flag that reads it."""
        replace(self.file, json.dumps(nodes))
        return "--from", f"file:{self.file}"

    def assert_within(self, promised: float, taken: float) -> None:
        self.assertLess(taken, promised + SLACK)

    def assert_quiet(self, seconds: float) -> None:
        before = self.ring.call("GET")
        time.sleep(seconds)
        self.assertEqual(self.ring.call("GET"), before)

    def assert_harmless(self, sync: Sync, trouble: Callable[[], object], cause: str) -> None:
        """The trouble is logged and counted, and changes nothing."""
        before, errors, logged = self.ring.call("GET"), sync.metric("source_errors_total"), len(sync.log())
        trouble()
        until(lambda: re.search(f"the source is in trouble.*({cause})", sync.log()[logged:]))
        time.sleep(3)
        self.assertGreater(sync.metric("source_errors_total"), errors)
        self.assertEqual((sync.get("/healthz")[0], sync.get("/readyz")[0]), (200, 503))
        self.assertEqual(self.ring.call("GET"), before)


class Relay:
    """Stands in front of a port, to cut it off or to make it fall silent."""

    def __init__(self, stack: ExitStack, port: int) -> None:
        self.port, self._target = free_port(), port
        self.is_cut = self.is_silent = False
        self._sockets: list[socket.socket] = []
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()
        stack.callback(self.cut)
        stack.callback(hang_up, self._listener)

    def cut(self) -> None:
        self.is_cut = True
        while self._sockets:
            hang_up(self._sockets.pop())

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.is_cut:
                    hang_up(client)
                    continue
                server = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [client, server]
                for ends in [(client, server), (server, client)]:
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                if not self.is_silent:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def hang_up(connection: socket.socket) -> None:
    # Closing alone would not wake a thread that is reading.
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
