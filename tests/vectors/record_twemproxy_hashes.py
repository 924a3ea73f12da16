#!/usr/bin/env python3
"""Prints twemproxy-NAME.json, from real gets through nutcracker to stub servers that answer with their own names.

Usage: record_twemproxy_hashes.py hashes | hsieh-jenkins | modula
"""

import hashlib
import json
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time

HASHES = ["crc32a", "crc32", "crc16", "murmur", "one_at_a_time", "fnv1_64", "fnv1a_32", "fnv1_32"]
KEYS = [
    "a",
    "ab",
    "abc",
    "abcd",
    "abcde",
    "0",
    "user:1001",
    "café",
    "ключ",
    "日本語",
    "😀x",
    "{tag}1",
    "x{tag}2",
    "k" * 250,
]
BULK = [f"key-{i}" for i in range(20_000)]
WEIGHTS = {"shard-a": 1, "shard-b": 1, "shard-c": 2, "shard-d": 3, "shard-e": 1}


def low_names() -> list[str]:
    """Names with a point among the few positions that crc32 reaches, so that its keys have more than one owner."""

    def is_low(name: str) -> bool:
        digests = b"".join(hashlib.md5(f"{name}-{i}".encode()).digest() for i in range(20))
        return any(8000 < int.from_bytes(digests[at : at + 4], "little") < 24000 for at in range(0, len(digests), 4))

    return [name for name in (f"low-{i}" for i in range(10_000)) if is_low(name)][:2]


def stub(name: str) -> int:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            for line in self.rfile:
                self.wfile.write(b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (line.split()[1], len(name), name.encode()))

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address[1]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def record(function: str, tag: str | None, ports: dict[str, int], is_modula: bool = False) -> dict[str, object]:
    port, settings = free_port(), {"hash": function} | ({"hash_tag": tag} if tag else {})
    algorithm, distribution = ("twemproxy-modula", "modula") if is_modula else ("twemproxy", "ketama")
    lines = [f"listen: 127.0.0.1:{port}", f"distribution: {distribution}"]
    lines += [*(f'{name}: "{value}"' for name, value in settings.items()), "servers:"]
    lines += [f" - 127.0.0.1:{ports[name]}:{weight} {name}" for name, weight in WEIGHTS.items()]
    with tempfile.NamedTemporaryFile("w") as file:
        print("pool:", *lines, sep="\n  ", file=file, flush=True)
        proxy = subprocess.Popen(
            ["nutcracker", "-c", file.name, "-a", "127.0.0.1", "-s", str(free_port()), "-o", "/dev/null"]
        )
        time.sleep(0.3)
        with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as answers:

            def owners(keys: list[str]) -> list[str]:
                connection.sendall("".join(f"get {key}\r\n" for key in keys).encode())
                return [[answers.readline() for _ in range(3)][1].decode().strip() for _ in keys]

            lookups = [{"key": key, "nodes": [owner]} for key, owner in zip(KEYS, owners(KEYS), strict=True)]
            bulk = "".join(f"{owner}\n" for at in range(0, len(BULK), 1000) for owner in owners(BULK[at : at + 1000]))
        proxy.kill()
    return {
        "name": function + (", with a tag" if tag else ""),
        "ring": {"algorithm": algorithm, **settings, "nodes": [{"id": n, "weight": w} for n, w in WEIGHTS.items()]},
        "bulk": {"prefix": "key-", "count": len(BULK), "sha256": hashlib.sha256(bulk.encode()).hexdigest()},
        "lookups": lookups,
    }


FILE = sys.argv[1]
if FILE != "hashes":
    # Every length of a last block, ending in a byte with its top bit set and in one without.
    KEYS += [f"{'abcdefghijklmnopqrstuvwxyz'[:length]}{end}" for length in range(26) for end in "é7"]
# For modula, these are out of order both by length and by spelling.
WEIGHTS |= {"zz": 2, "shard-10": 1, "Shard-f": 2} if FILE == "modula" else dict.fromkeys(low_names(), 2)
PORTS = {name: stub(name) for name in WEIGHTS}
VERSION = subprocess.run(["nutcracker", "-V"], capture_output=True, text=True).stderr.split()[2]
SOURCE = f"Ran Debian's {VERSION} (x86-64) with record_twemproxy_hashes.py. The peer has no lists, so N = 1 throughout."
FUNCTIONS = {
    "hashes": HASHES,
    "hsieh-jenkins": ["hsieh", "jenkins"],
    "modula": ["fnv1a_64", "md5", "crc32", "crc16", "hsieh", "jenkins"],
}[FILE]
CASES = [record(function, None, PORTS, FILE == "modula") for function in FUNCTIONS]
CASES += [] if FILE == "hsieh-jenkins" else [record("crc32a", "{}", PORTS, FILE == "modula")]
print(f'{{"source": {json.dumps(SOURCE)}, "cases": [', ",\n".join(map(json.dumps, CASES)), "]}", sep="\n")
