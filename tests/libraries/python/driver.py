"""Makes the calls that `Driver` in harness.py sends."""

import dataclasses
import gc
import hashlib
import json
import logging
import sys
from collections.abc import Callable
from typing import Any

import ringway

client: ringway.Client
ring: ringway.Ring
registration: ringway.Registration
cancel: Callable[[], None]
heard: list[str] = []


def call(*words: Any) -> object:
    global client, ring, registration, cancel
    match words:
        case "open", url, token, folder, lease:
            client = ringway.Client(url, token, folder, lease_seconds=lease)
        case "ring", name:
            ring = client.ring(name)
        case "lookup", key:
            return ring.lookup(key)
        case "lookupNode", key:
            return ring.lookup_node(key)
        case "list", key, n:
            return ring.lookup_list(key, n)
        case "many", *keys:
            return ring.lookup_many(keys)
        case "holders", key:
            holders = ring.holders(key)
            return {"read": holders.read, "write": holders.write, "version": holders.version}
        case "callKey", *arguments:
            return ring.call_key(*arguments).hex()
        case "digest", prefix, count:
            owners = ring.lookup_many(f"{prefix}{n}" for n in range(count))
            return hashlib.sha256("\n".join([*owners, ""]).encode()).hexdigest()
        case "node", node:
            return ring.node(node)
        case ["version" | "nodes" | "staleness"]:
            return getattr(ring, words[0])
        case ["watch"]:
            cancel = ring.on_change(lambda ring: heard.append(ring.lookup("key")))
        case ["unwatch"]:
            cancel()
        case ["heard"]:
            return heard
        case "register", name, node, ttl:
            meta = {"k": '"😀'}
            registration = client.register(
                name, node, address="10.0.0.1:80", weight=2, zone="é", meta=meta, ttl_seconds=ttl
            )
        case ["stop"]:
            registration.stop()
        case ["leave"]:
            registration.leave()
        case ["forget"]:
            del client, registration
            gc.collect()
        case ["close"]:
            client.close()
        case _:
            sys.exit(f"there is no call {words[0]}")
    return None


def value_of(word: str) -> object:
    kind, text = word.split(":")
    if kind == "str":
        return bytes.fromhex(text).decode("utf-16-be", "surrogatepass")
    return bytes.fromhex(text) if kind == "bytes" else json.loads(text)


logging.getLogger("ringway").setLevel(logging.ERROR)
for line in sys.stdin:
    name, *words = line.split()
    try:
        answer = {"value": call(name, *map(value_of, words))}
    except Exception as error:
        answer = {"error": type(error).__name__, "message": str(error)}
    print(json.dumps(answer, default=dataclasses.asdict), flush=True)
