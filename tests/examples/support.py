"""What the checks share. They ask the server themselves, never through an example's client."""

import json
import os
import queue
import socket
import subprocess
import threading
import unittest
from contextlib import suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import Request, urlopen

URL = os.environ["RINGWAY_URL"]
ADMIN_TOKEN = os.environ["RINGWAY_ADMIN_TOKEN"]
READ_TOKEN = os.environ["RINGWAY_READ_TOKEN"]
# A copy of examples/ in which everything has been generated and compiled.
BUILT = Path(os.environ.get("BUILT_EXAMPLES", "examples"))
PATIENCE_SECONDS = 30


def ask(method: str, ring: str, path: str = "", body: object = None, **query: object) -> Any:
    return send(method, f"{URL}/v1/rings/{quote(ring, safe='')}{path}?{urlencode(query)}", body)


def send(method: str, url: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, {"Authorization": f"Bearer {ADMIN_TOKEN}"}, method=method)) as response:
        return json.loads(response.read() or "null")


def owners(ring: str, keys: list[str], **query: object) -> list[str]:
    nodes: list[str] = ask("POST", ring, "/lookup", {"keys": keys}, **query)["nodes"]
    return nodes


def addresses(ring: str, keys: list[str]) -> list[str]:
    return owners(ring, keys, **{"as": "address"})


class Lines:
    """A pipe's lines, read without the risk of waiting for ever."""

    def __init__(self, pipe: IO[str] | None) -> None:
        assert pipe
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._read, args=[pipe], daemon=True).start()

    def _read(self, pipe: IO[str]) -> None:
        with pipe:
            for line in pipe:
                self._lines.put(line.removesuffix("\n"))
        self._lines.put(None)

    def take(self, count: int) -> list[str]:
        """The next lines; fewer if the pipe closes first."""
        taken: list[str] = []
        while len(taken) < count and (line := self._lines.get(timeout=PATIENCE_SECONDS)) is not None:
            taken.append(line)
        return taken

    def wait_for(self, text: str) -> None:
        seen: list[str] = []
        while not seen or text not in seen[-1]:
            line = self.take(1)
            assert line and len(seen) < PATIENCE_SECONDS, f"expected {text!r}, saw {seen}"
            seen += line


class Program:
    """An example, running until the test ends."""

    def __init__(self, test: unittest.TestCase, command: list[str], url: str = URL, token: str = ADMIN_TOKEN) -> None:
        environment = {**os.environ, "RINGWAY_URL": url, "RINGWAY_TOKEN": token, "LC_ALL": "C.UTF-8"}
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, cwd=BUILT, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8"
        )
        self.pid = self._process.pid
        self.out, self.errors = Lines(self._process.stdout), Lines(self._process.stderr)
        test.addCleanup(self._stop)

    def type(self, lines: list[str]) -> None:
        print(*lines, sep="\n", file=self._process.stdin, flush=True)

    def answers_to(self, lines: list[str]) -> list[str]:
        self.type(lines)
        return self.out.take(len(lines))

    def exit_status(self) -> int:
        return self._process.wait(PATIENCE_SECONDS)

    def output(self) -> list[str]:
        """All that it prints, provided that it succeeds."""
        assert self.exit_status() == 0, "\n".join(self.errors.take(100))
        return self.out.take(10_000)

    def _stop(self) -> None:
        self._process.terminate()
        self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()


class Relay:
    """Stands in front of the server, to record what is sent to it and to make it go away."""

    def __init__(self, test: unittest.TestCase) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self._is_away = False
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"http://{self.address}"
        self.sent_by_connection: list[bytearray] = []
        threading.Thread(target=self._accept, daemon=True).start()
        test.addCleanup(self._close)

    def go_away(self) -> None:
        self._is_away = True
        while self._sockets:
            hang_up(self._sockets.pop())

    def come_back(self) -> None:
        self._is_away = False

    def _close(self) -> None:
        self.go_away()
        hang_up(self._listener)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self._is_away:
                    hang_up(client)
                    continue
                server = socket.create_connection(("127.0.0.1", urlsplit(URL).port))
                self._sockets += [client, server]
                self.sent_by_connection.append(sent := bytearray())
                for ends in [(client, server, sent), (server, client, bytearray())]:
                    threading.Thread(target=copy, args=ends, daemon=True).start()


def copy(source: socket.socket, sink: socket.socket, record: bytearray) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            record += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def hang_up(connection: socket.socket) -> None:
    # Closing alone would not wake a thread that is reading.
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
