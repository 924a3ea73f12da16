"""Schemathesis hooks. Left alone, it would invent names, versions and ETags, and seldom get past a 404."""

import os
import time
from collections import Counter

import schemathesis
from schemathesis import Case, HookContext, Response
from support import URL, ask, send

NODES = [{"id": f"cache/{n}", "zone": f"zone-{n % 2}", "meta": {"rack": "r4"}, "ttl_seconds": 600} for n in range(4)]
RING = {"mode": "cache", "copies": 2, "hash_tag": "{}", "nodes": NODES[:2]}
FOLLOWER = "web-1"
IN_A_HANDOFF = ["getHandoff", "advanceHandoff", "backHandoff", "listHandoffMoves"]
GUESSED_HEADERS = ["If-Match", "If-None-Match"]
GUESSED_PARAMETERS = ["after", "version", "to"]

calls: Counter[str] = Counter()
# The first version of each operation's own ring, for as long as nothing has written to it.
untouched: dict[str, int] = {}


def operation_id(case: Case) -> str:
    name: str = case.operation.definition.raw["operationId"]
    return name


def make_ring(ring: str) -> int:
    """Makes it anew, with a history, tracked keys, a node that is down, and a follower or a handoff.

    Returns its first version.
    """
    ask("PUT", ring, body={})
    ask("DELETE", ring)
    first: int = ask("PUT", ring, body=RING)["version"]
    ask("PATCH", ring, "/keys", {"add": [f"user:{n}" for n in range(50)]})
    ask("PATCH", ring, "/nodes", {"add": [*NODES[2:], {"id": "resting", "state": "down"}]})
    if ring in IN_A_HANDOFF:
        ask("POST", ring, "/handoff", {"add": ["joining"], "settle_seconds": 0})
        deadline = time.monotonic() + 30
        while not ask("GET", ring, "/handoff")["settled"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return first
    report = {"kind": "library", "lease_seconds": 600, "number": 1, "rings": {ring: first}}
    assert send("PUT", f"{URL}/v1/followers/{FOLLOWER}", report)["accepted"]
    return first


@schemathesis.hook
def before_call(context: HookContext, case: Case, kwargs: dict[str, object]) -> None:
    """Of every four cases, one goes as it is, one to a real ring, and two also have their guesses put right."""
    ring = operation_id(case)
    calls[ring] += 1
    turn = calls[ring] % 4
    # A version that never comes rightly gives a 503 after 2 s. Without those, every 5xx is a fault.
    if str(case.query.get("min_version")).isdigit():
        case.query["min_version"] = 0
    if turn == 0 or "ring" not in case.path_parameters:
        return
    if ring not in untouched:
        untouched[ring] = make_ring(ring)
    case.path_parameters["ring"] = ring
    if "id" in case.path_parameters:
        case.path_parameters["id"] = FOLLOWER if "/followers/" in case.path else "cache%2F0"
    if turn == 3:
        return

    for header in GUESSED_HEADERS:
        case.headers.pop(header, None)
    for parameter in GUESSED_PARAMETERS:
        case.query.pop(parameter, None)
    if ring == "advanceHandoff":
        case.query["force"] = "true"
    if ring in IN_A_HANDOFF and isinstance(case.body, dict):
        case.body["from"] = "copying"
    if "from" in case.query:
        case.query["from"] = untouched[ring]
    if isinstance(case.body, dict) and "version" in case.body:
        case.body["version"] = untouched[ring]


@schemathesis.hook
def after_call(context: HookContext, case: Case, response: Response) -> None:
    if response.status_code >= 300:
        return
    with open(os.environ["SUCCEEDED_OPERATIONS"], "a") as succeeded:
        print(operation_id(case), file=succeeded)
    if case.operation.definition.raw.get("security") != [{"token": ["read"]}]:
        untouched.pop(operation_id(case), None)
