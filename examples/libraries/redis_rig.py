"""What redis_drill.py acts on: Redis servers of its own, a ring of them, and writers that check every answer."""

import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis
import ringway
from redis_mover import Mover, batches, connect, follow
from redis_servers import RECORD_PREFIX, new_record, server_at, server_of, value_in
from redis_store import Store

RINGWAY = os.environ.get("RINGWAY_BIN", "ringway")
MOVER = [sys.executable, str(Path(__file__).with_name("redis_mover.py"))]
COPY, VERIFY, CLEAN = ([f"--{command}", shlex.join([*MOVER, command])] for command in ["copy", "verify", "clean"])
KEYS, WRITERS, PATIENCE_SECONDS = 3000, 4, 240


def wait_until(condition: Callable[[], object], what: str) -> None:
    """A refused connection counts as false."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError(f"gave up waiting until {what}")


class Redis:
    """A redis-server that keeps nothing on disk."""

    def __init__(self, folder: str) -> None:
        # Holding the port keeps the cases that run beside this one from being given it. Redis can still listen on it.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self._folder, self._port = folder, self._reserved.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self.start()

    def start(self) -> None:
        flags = ["--dir", self._folder, "--save", "", "--bind", "127.0.0.1", "--port", str(self._port)]
        self._process = subprocess.Popen(["redis-server", *flags], stdout=subprocess.DEVNULL)
        wait_until(self._is_listening, "Redis listens")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._reserved.close()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _is_listening(self) -> bool:
        with socket.create_connection(("127.0.0.1", self._port)):
            return True


class Rig(ExitStack):
    """A new ring of three servers with their keys, and a spare server."""

    def __init__(self, name: str, copies: int, mode: str) -> None:
        super().__init__()
        self.name, self.copies, self.mode = name, copies, mode
        self.keys = [f"key:{n}" for n in range(KEYS)]
        # No writer touches these, so only the mover can move them, and their TTLs.
        self.resting = set(self.keys[::2])
        # What each key may hold: its last acknowledged write, or any that has failed since.
        self.allowed: dict[str, set[bytes | None]] = {key: {key.encode()} for key in self.keys}
        self.wrong: set[str] = set()
        self.acknowledged: list[bool] = []
        self.refusals: list[str] = []

    def start(self) -> None:
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.servers: list[Redis] = []
        for _ in range(4):
            self.servers.append(Redis(self.folder))
            self.callback(self.servers[-1].close)
        *first, self.spare = self.servers
        addresses = [server.address for server in first]
        self.run("ring", "create", self.name, *addresses, "--mode", self.mode, "--copies", str(self.copies))
        self.ring = follow(self.enter_context(connect()), self.name)
        Mover(self.ring).init()
        records: dict[str, dict[bytes, bytes]] = defaultdict(dict)
        for key in self.keys:
            record = new_record(key.encode(), 3600 if key in self.resting else None)
            for node in self.ring.holders(key).write:
                records[node][key.encode()] = record
        for node, held in records.items():
            server_of(self.ring, node).save(held)

    def run(self, *words: str, failing_with: str | None = None) -> str:
        """Runs `ringway`, which must succeed, or else fail with the message given."""
        try:
            done = subprocess.run([RINGWAY, *words], capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired as error:
            error.add_note((error.stderr or b"").decode())
            raise
        if (done.returncode == 0) != (failing_with is None) or (failing_with or "") not in done.stderr:
            raise RuntimeError(f"ringway {shlex.join(words)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def refused(self, what: str, *words: str, saying: str) -> None:
        self.run(*words, failing_with=saying)
        self.refusals.append(what)

    def hand_off(self, *change: str, failing_with: str | None = None) -> None:
        self.run("handoff", "run", self.name, *change, *COPY, *VERIFY, *CLEAN, failing_with=failing_with)

    def begin_adding(self) -> None:
        """Leaves the handoff settled in `copying`, with nothing copied."""
        change = ["--add", self.spare.address]
        self.run("handoff", "run", self.name, *change, "--copy", "false", *CLEAN, failing_with="--copy failed")

    def sync(self, *flags: str) -> None:
        command = [RINGWAY, "sync", self.name, "--check", "redis", "--log-level", "error", *flags]
        version = self.ring.version
        self.callback(self.enter_context(subprocess.Popen(command)).terminate)
        wait_until(lambda: self.ring.version > version, "sync has taken the nodes over")

    def await_state(self, server: Redis, state: str) -> None:
        what = f"{server.address} is {state}"
        wait_until(lambda: (node := self.ring.node(server.address)) and node.state == state, what)

    @contextmanager
    def under_load(self) -> Iterator[None]:
        busy, done = [key for key in self.keys if key not in self.resting], threading.Event()
        with ThreadPoolExecutor(WRITERS) as pool:
            # Each has keys of its own, so the order of a key's writes is known.
            writers = [pool.submit(self._write, busy[n::WRITERS], done) for n in range(WRITERS)]
            try:
                yield
            finally:
                done.set()
        for writer in writers:
            writer.result()

    def _write(self, keys: list[str], done: threading.Event) -> None:
        store = Store(self.ring)
        while not done.wait(0.1):
            key, value = random.choice(keys), None if random.random() < 0.25 else random.randbytes(8)
            with suppress(redis.RedisError, ringway.LeaseLapsedError):
                if store.get(key) not in self.allowed[key]:
                    self.wrong.add(key)
            try:
                if value is None:
                    store.delete(key)
                else:
                    store.set(key, value)
            except (redis.RedisError, ringway.LeaseLapsedError):
                self.allowed[key].add(value)
                self.acknowledged.append(False)
            else:
                self.allowed[key] = {value}
                self.acknowledged.append(True)

    def audit(self) -> None:
        """Every holder must have the last write and its TTL, and no other server may have the key."""
        holders = {key: self.ring.holders(key).write for key in self.keys}
        used = self.servers if self.ring.node(self.spare.address) else self.servers[:-1]
        for address in [server.address for server in used]:
            server, keys = server_at(self.name, address, address), [key for key in holders if address in holders[key]]
            found = {key.decode() for batch, _ in batches(server) for key in batch}
            self.wrong |= found.difference(keys)
            records, pipeline = server.load([key.encode() for key in keys]), server.redis.pipeline()
            for key in keys:
                pipeline.ttl(RECORD_PREFIX + key.encode())
            for key, ttl in zip(keys, pipeline.execute(), strict=True):
                if value_in(records.get(key.encode())) not in self.allowed[key] or (key in self.resting and ttl < 0):
                    self.wrong.add(key)
