"""The operator's side of a handoff, over the API. `ringway handoff` takes the same steps from a shell."""

import json
import os
import time
from typing import Any
from urllib.request import Request, urlopen

URL = os.environ.get("RINGWAY_URL", "http://127.0.0.1:7464")
TOKEN = os.environ.get("RINGWAY_TOKEN")


def call(method: str, ring: str, path: str = "", body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {TOKEN}"} if TOKEN else {}
    with urlopen(Request(f"{URL}/v1/rings/{ring}{path}", data, headers, method=method), timeout=30) as response:
        return json.load(response)


class Handoff:
    """Each step returns once its phase has settled, which is when that phase's work may start."""

    def __init__(self, ring: str, change: dict[str, Any], settle_seconds: int) -> None:
        self.ring = ring
        self._step("", {**change, "settle_seconds": settle_seconds})

    def advance(self) -> None:
        self._step("/advance", {"from": self.phase})

    def back(self) -> None:
        self._step("/back", {"from": self.phase})

    def _step(self, path: str, body: object) -> None:
        status = call("POST", self.ring, f"/handoff{path}", body)
        while not status["settled"]:
            time.sleep(0.1)
            status = call("GET", self.ring, "/handoff")
        self.phase: str = status["phase"]
