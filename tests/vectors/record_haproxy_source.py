#!/usr/bin/env python3
"""Prints haproxy-source.json, from real requests through HAProxy, which is told each client's address in a header."""

import hashlib
import json
import random
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from ipaddress import IPv4Address, IPv6Address

RANDOM = random.Random(7464)
KEYS = ["0.0.0.0", "255.255.255.255", "127.0.0.1", "::1", "::ffff:192.0.2.7", "2001:DB8:0:0:0:0:0:1"]
KEYS += [str(kind(RANDOM.getrandbits(bits))) for kind, bits in [(IPv4Address, 32), (IPv6Address, 128)] * 30]
BULK = [f"198.51.100.{number}" for number in range(256)]
WEIGHTS = {1: 1, 2: 3, 7: 2, 30: 10, 4: 5}


def record(hash_type: str, avalanche: bool) -> dict[str, object]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        lines = ["defaults", "mode http", *(f"timeout {side} 5s" for side in ["connect", "client", "server"])]
        lines += ["frontend stub", f"bind {folder}/stub", "http-request return status 200"]
        lines += ["listen pool", f"bind 127.0.0.1:{port}", "http-request set-src hdr(Client)"]
        lines += ["balance source", f"hash-type {hash_type}", "http-response set-header Reached %s"]
        lines += [f"server {id} {folder}/stub id {id} weight {weight}" for id, weight in WEIGHTS.items()]
        with open(f"{folder}/haproxy.cfg", "w") as file:
            print(*lines, sep="\n", file=file)
        proxy = subprocess.Popen(["haproxy", "-q", "-f", file.name])
        time.sleep(0.5)
        with closing(HTTPConnection("127.0.0.1", port)) as connection:

            def owner(key: str) -> str:
                connection.request("GET", "/", headers={"Client": key})
                with connection.getresponse() as response:
                    return response.headers["Reached"]

            lookups = [{"key": key, "nodes": [owner(key)]} for key in KEYS]
            bulk = "".join(f"{owner(key)}\n" for key in BULK)
        proxy.kill()
    nodes = [{"id": str(id), "weight": weight} for id, weight in WEIGHTS.items()]
    return {
        "name": hash_type,
        "ring": {"algorithm": "haproxy", "hash": "source", "avalanche": avalanche, "nodes": nodes},
        "bulk": {"prefix": "198.51.100.", "count": len(BULK), "sha256": hashlib.sha256(bulk.encode()).hexdigest()},
        "lookups": lookups,
    }


VERSION = subprocess.run(["haproxy", "-v"], capture_output=True, text=True).stdout.split()[2]
SOURCE = f"Ran Debian's HAProxy {VERSION} with record_haproxy_source.py. The peer has no lists, so N = 1 throughout."
CASES = [record("consistent", True), record("consistent sdbm", False), record("consistent crc32 avalanche", True)]
print(f'{{"source": {json.dumps(SOURCE)}, "cases": [', ",\n".join(map(json.dumps, CASES)), "]}", sep="\n")
