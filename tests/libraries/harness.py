"""A server for each test, and programs that use the libraries. `.ci/libraries` installs the packages first."""

import json
import queue
import socket
import subprocess
import threading
import time
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from servers import PATIENCE_SECONDS, Server, free_address, scratch_folder, wait_until

HERE = Path(__file__).resolve().parent
ADMIN, READER, MEMBER = "libraries-admin-token", "libraries-read-token", "libraries-member-token"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xcheck:jni", "-cp", "ringway.jar:classes"]
NODES = [f"node-{n}" for n in range(100)]


class Failure(Exception):
    """What a library threw, with the name of its class."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(f"{name}: {message}")
        self.name = name


class Program:
    def __init__(self, test: unittest.TestCase, *command: object) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, encoding="utf-8")
        self._lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        test.addCleanup(self._kill)

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout:
            for line in self.process.stdout:
                self._lines.put(line.removesuffix("\n"))
        self._lines.put("the program has ended")

    def line(self) -> str:
        return self._lines.get(timeout=PATIENCE_SECONDS)

    def answer(self, line: str) -> str:
        print(line, file=self.process.stdin, flush=True)
        return self.line()

    def finish(self) -> int:
        assert self.process.stdin
        self.process.stdin.close()
        return self.process.wait(PATIENCE_SECONDS)

    def _kill(self) -> None:
        self.process.kill()
        self.finish()


class Driver(Program):
    """Makes a library's calls. It reads typed words, as Java has no JSON parser, and answers in JSON."""

    def __call__(self, name: str, *values: object) -> Any:
        line = self.answer(" ".join([name, *map(word, values)]))
        assert line.startswith("{"), line
        answer = json.loads(line)
        if "error" in answer:
            raise Failure(answer["error"], answer["message"])
        return answer.get("value")


def word(value: object) -> str:
    match value:
        case str():
            # UTF-16 can carry a lone surrogate.
            return "str:" + value.encode("utf-16-be", "surrogatepass").hex()
        case bytes():
            return "bytes:" + value.hex()
    return f"{type(value).__name__}:{json.dumps(value)}"


def vectors() -> Iterator[tuple[str, Any]]:
    """Every recorded case, with a name for its ring."""
    files = sorted((HERE.parent / "vectors").glob("*.json"))
    assert files
    for file in files:
        cases = json.loads(file.read_bytes())["cases"]
        assert cases, file
        for number, case in enumerate(cases):
            yield f"{file.stem}-{number}", case


def connect(address: str) -> socket.socket:
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), PATIENCE_SECONDS)


def is_listening(address: str) -> bool:
    try:
        connect(address).close()
    except ConnectionRefusedError:
        return False
    return True


def start_listener(test: unittest.TestCase, *command: str) -> tuple[str, subprocess.Popen[bytes]]:
    """The command is given a free port as its last word."""
    address = free_address()
    process = subprocess.Popen([*command, address.split(":")[1]], stdout=subprocess.DEVNULL)
    test.addCleanup(process.wait)
    test.addCleanup(process.kill)
    wait_until(lambda: is_listening(address), f"{command[0]} listens")
    return address, process


def start_memcached(test: unittest.TestCase) -> tuple[str, subprocess.Popen[bytes]]:
    return start_listener(test, "memcached", "-u", "nobody", "-l", "127.0.0.1", "-p")


def start_redis(test: unittest.TestCase) -> str:
    folder = str(scratch_folder(test))
    return start_listener(test, "redis-server", "--dir", folder, "--save", "", "--bind", "127.0.0.1", "--port")[0]


class WithServer(unittest.TestCase):
    """Starts with one ring, `cache`."""

    # The ring that handoffs, members and followers are about.
    ring_name = "cache"

    def setUp(self) -> None:
        self.folder = scratch_folder(self)
        member = {"name": "member", "token": MEMBER, "role": "member", "rings": ["cache", "store"]}
        (self.folder / "tokens.json").write_text(json.dumps({"tokens": [member]}))
        variables = {
            "RINGWAY_LISTEN": free_address(),
            "RINGWAY_DATA_DIR": str(self.folder / "store"),
            "RINGWAY_TOKENS_FILE": str(self.folder / "tokens.json"),
            "RINGWAY_ADMIN_TOKEN": ADMIN,
            "RINGWAY_READ_TOKEN": READER,
        }
        self.server = Server(self, variables)
        self.server.start()
        self.put("cache", mode="cache", nodes=NODES, copies=2)

    def rest(self, method: str, ring: str, path: str = "", body: object = None, **query: object) -> Any:
        url = f"{self.server.url}/v1/rings/{quote(ring, safe='')}{path}?{urlencode(query)}"
        data = None if body is None else json.dumps(body).encode()
        request = Request(url, data, {"Authorization": f"Bearer {ADMIN}"}, method=method)
        with urlopen(request, timeout=PATIENCE_SECONDS) as response:
            return json.loads(response.read() or "null")

    def put(self, ring: str, **definition: object) -> int:
        """Returns the new version."""
        self.rest("PUT", ring, body=definition, force="true")
        return int(self.rest("GET", ring)["version"])

    def owner(self, key: object, ring: str = "cache") -> str:
        return str(self.rest("GET", ring, "/lookup", key=key)["node"])

    def begin(self, **change: object) -> None:
        self.rest("POST", self.ring_name, "/handoff", {**change, "settle_seconds": 0}, remap="true", force="true")

    def settled(self) -> Any:
        wait_until(lambda: self.rest("GET", self.ring_name, "/handoff")["settled"], "the phase has settled")
        return self.rest("GET", self.ring_name, "/handoff")

    def step(self, direction: str = "advance") -> Any:
        return self.rest("POST", self.ring_name, f"/handoff/{direction}", {"from": self.settled()["phase"]})

    def libraries(self) -> list[Any]:
        """Those that are listed as following the ring."""
        return [
            each for each in self.rest("GET", self.ring_name, "/followers")["followers"] if each["kind"] == "library"
        ]

    def assert_none_stays_listed(self) -> None:
        wait_until(lambda: not self.libraries(), "no library is listed")
        # Long enough for a report that a goodbye has overtaken.
        time.sleep(0.5)
        self.assertEqual(self.libraries(), [])

    def assert_passes(self, *command: object) -> None:
        """Runs a program that makes its own checks, given the server's URL and a token. It must end by itself."""
        arguments = [*map(str, command), self.server.url, ADMIN]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS)
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "passed\n", ""), done.stderr)
