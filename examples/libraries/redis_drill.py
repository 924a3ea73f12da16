"""Grows redis_store.py from four servers to six, aborts a change and drains a server, under a load that checks it.

It creates the ring, and writes keys that start with the ring's name. It exits 1 if any answer was wrong.
"""

import argparse
import queue
import random
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import ringway
from handoff import TOKEN, URL, call
from redis_store import SETTLE_SECONDS, Mover, Store, load, save, server, value_in

KEYS = 1000
# Longer than an operation may take, so that waiting for those alone would not be enough.
LAG_SECONDS = SETTLE_SECONDS + 0.5


class Ledger:
    """What each key must hold. Writers take turns at a key, so there is only ever one right answer."""

    def __init__(self, keys: list[str]) -> None:
        self.values: dict[str, bytes | None] = dict.fromkeys(keys)
        self.turns = {key: threading.Lock() for key in keys}
        self.verdicts: list[str] = []

    def write(self, store: Store, key: str, value: bytes | None) -> None:
        if value is None:
            store.delete(key)
        else:
            store.set(key, value)
        self.values[key] = value

    def judge(self, key: str, found: bytes | None) -> None:
        expected = self.values[key]
        fault = "returned" if expected is None else "missed" if found is None else "lost"
        self.verdicts.append("right" if found == expected else fault)

    def work(self, store: Store, done: threading.Event) -> None:
        keys = list(self.values)
        while not done.wait(0.002):
            key = random.choice(keys)
            with self.turns[key]:
                self.judge(key, store.get(key))
                self.write(store, key, None if random.random() < 0.25 else random.randbytes(8))

    def audit(self, ring: ringway.Ring, servers: list[str]) -> None:
        """Every holder has the last write, and no other server has anything."""
        for key in self.values:
            holders = ring.holders(key).read
            for node in holders:
                self.judge(key, value_in(load(node, key)))
        for node in servers:
            held = [key.decode() for key in server(node).scan_iter(f"{ring.name}:*", count=1000)]
            self.verdicts += ["stray" for key in held if node not in ring.holders(key).read]


def in_background(work: Callable[..., object], *arguments: object) -> None:
    def run() -> None:
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


def lagging(url: str) -> str:
    """Starts a relay that delays all that ringway sends, and returns its URL."""
    target, listener = urlsplit(url), socket.create_server(("127.0.0.1", 0))

    def pass_on(source: socket.socket, sink: socket.socket, delay: float) -> None:
        chunks = queue.SimpleQueue[tuple[float, bytes]]()

        def deliver() -> None:
            for due, chunk in iter(chunks.get, None):
                time.sleep(max(0, due - time.monotonic()))
                if not chunk:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(chunk)

        in_background(deliver)
        while chunk := source.recv(65536):
            chunks.put((time.monotonic() + delay, chunk))
        chunks.put((time.monotonic() + delay, b""))

    def accept() -> None:
        while True:
            near, far = listener.accept()[0], socket.create_connection((target.hostname, target.port or 80))
            in_background(pass_on, near, far, 0)
            in_background(pass_on, far, near, LAG_SECONDS)

    in_background(accept)
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


class SlowMover(Mover):
    """Lets writes overtake its copies, which on a fast network they would seldom do."""

    def moves(self) -> Iterator[tuple[str, str, bytes]]:
        moves = list(super().moves())
        time.sleep(0.5)
        return iter(moves)


class PlainMover(Mover):
    """The same copying with no handoff, to show what goes wrong. Do not copy this."""

    def change(self, change: dict[str, Any], looks_right: Callable[[], bool] = lambda: True) -> None:
        before = self.ring.version
        self._apply("PATCH", "/nodes", change)
        if not looks_right():
            self._apply("POST", "/rollback", {"version": before})

    def _apply(self, method: str, path: str, body: object) -> None:
        nodes, version = self.ring.nodes, call(method, self.ring.name, path, body)["version"]
        while self.ring.version < version:
            time.sleep(0.01)
        for node in nodes:
            for key in map(bytes.decode, server(node.id).scan_iter(self.pattern, count=1000)):
                holders = self.ring.holders(key).write
                if node.id not in holders and (record := load(node.id, key)):
                    for holder in holders:
                        save(holder, key, record)
                    server(node.id).delete(key)
        time.sleep(2 * LAG_SECONDS)


def follow(url: str, name: str) -> ringway.Ring:
    ring = ringway.Client(url, TOKEN).ring(name)
    # Behind the relay, the first lease may come later than `ring` waits for it.
    for _ in range(100):
        with suppress(ringway.LeaseLapsedError):
            ring.holders("")
            break
        time.sleep(0.1)
    return ring


def main(name: str, servers: list[str], is_plain: bool) -> bool:
    call("PUT", name, "", {"nodes": servers[:4], "copies": 2})
    ring = follow(URL, name)
    mover = (PlainMover if is_plain else SlowMover)(ring, f"{name}:*")
    # Each writer follows the ring by itself, as separate processes would.
    stores = [Store(follow(url, name)) for url in [URL, URL, lagging(URL)]]
    # No writer touches the second half, so only the copying can move it.
    ledger, resting = (Ledger([f"{name}:{half}:{n}" for n in range(KEYS // 2)]) for half in ["busy", "resting"])
    for each in [ledger, resting]:
        for key in each.values:
            each.write(stores[0], key, b"first")

    done = threading.Event()
    with ThreadPoolExecutor(len(stores)) as pool:
        writers = [pool.submit(ledger.work, store, done) for store in stores]
        try:
            mover.change({"add": servers[4:]})
            print("grew to six servers", flush=True)
            mover.change({"remove": servers[:2]}, looks_right=lambda: False)
            print("aborted the removal of two", flush=True)
            mover.change({"remove": servers[:1]})
            print("drained one", flush=True)
        finally:
            done.set()
    for writer in writers:
        writer.result()

    for each in [ledger, resting]:
        each.audit(ring, servers)
    counts = Counter(ledger.verdicts + resting.verdicts)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ["right", "lost", "returned", "missed", "stray"]))
    return set(counts) == {"right"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ring")
    parser.add_argument("servers", nargs=6, metavar="HOST:PORT")
    parser.add_argument("--plain", action="store_true", help="make plain changes in place of handoffs")
    arguments = parser.parse_args()
    sys.exit(0 if main(arguments.ring, arguments.servers, arguments.plain) else 1)
