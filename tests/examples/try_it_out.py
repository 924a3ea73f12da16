"""Sends every operation as Swagger UI's "Try it out" fills it in, to a server that has no rings yet."""

import json
import time
import unittest
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from support import ADMIN_TOKEN, READ_TOKEN, URL

DOCUMENT = json.loads(Path("openapi/openapi.json").read_text())
OPERATIONS = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
}
# A follower can be forgotten only once it has reported.
FIRST = ["putRing", "reportFollower"]
# No node can be removed during a handoff.
LAST = ["deleteNode", "beginHandoff", "getHandoff", "listHandoffMoves", "advanceHandoff", "backHandoff", "deleteRing"]


def send(method: str, path: str, operation: dict[str, Any], token: str) -> tuple[int, bytes]:
    def examples(place: str) -> dict[str, Any]:
        return {p["name"]: p["example"] for p in operation["parameters"] if p["in"] == place and "example" in p}

    url = f"{URL}{path.format(**examples('path'))}?{urlencode(examples('query'))}"
    body = operation.get("requestBody")
    data = body and json.dumps(body["content"]["application/json"]["example"]).encode()
    headers = {"Authorization": f"Bearer {token}", **examples("header")}
    try:
        with urlopen(Request(url, data, headers, method=method)) as response:
            return response.status, b""
    except HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read()


def send_once_settled(method: str, path: str, operation: dict[str, Any], token: str) -> tuple[int, bytes]:
    deadline = time.monotonic() + 30
    while b"not_settled" in (answer := send(method, path, operation, token))[1] and time.monotonic() < deadline:
        time.sleep(0.2)
    return answer


class TryItOut(unittest.TestCase):
    def test_every_example_succeeds_and_names_whether_reading_is_enough(self) -> None:
        for name in [*FIRST, *(name for name in OPERATIONS if name not in FIRST + LAST), *LAST]:
            with self.subTest(name):
                method, path, operation = OPERATIONS[name]
                status, problem = send_once_settled(method, path, operation, READ_TOKEN)
                if operation.get("security") not in (None, [{"token": ["read"]}]):
                    self.assertEqual(status, 403)
                    status, problem = send_once_settled(method, path, operation, ADMIN_TOKEN)
                self.assertLess(status, 300, problem)


if __name__ == "__main__":
    unittest.main()
