"""A small client of the REST API."""

import json
import os
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen


class RingwayError(Exception):
    """A refusal. Branch on `code`, which is stable; the rest is for people."""

    def __init__(self, response: HTTPError) -> None:
        # A proxy in between may answer with a page of its own.
        is_problem = response.headers.get_content_type() == "application/problem+json"
        problem = json.load(response) if is_problem else {"code": "http_error", "detail": response.reason}
        self.code: str = problem["code"]
        super().__init__(f"{response.code} {self.code}: {problem['detail']}")


FAILURES = (RingwayError, OSError, HTTPException)


class Ring:
    def __init__(self, name: str) -> None:
        server = os.environ.get("RINGWAY_URL", "http://127.0.0.1:7464").rstrip("/")
        token = os.environ.get("RINGWAY_TOKEN")
        self._url = f"{server}/v1/rings/{quote(name, safe='')}"
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})

    def lookup(self, key: str) -> str:
        node: str = self.call("GET", f"/lookup?{urlencode({'key': key})}")["node"]
        return node

    def lookup_batch(self, keys: list[str]) -> list[str]:
        """The owners in the order of the keys, all from one version of the ring."""
        nodes: list[str] = self.call("POST", "/lookup", {"keys": keys})["nodes"]
        return nodes

    def register(self, node: str, ttl_seconds: int) -> None:
        self.call("PUT", f"/nodes/{quote(node, safe='')}", {"ttl_seconds": ttl_seconds})

    def heartbeat(self, node: str, ttl_seconds: int) -> None:
        """Keeps the node alive, registering it again if the ring has forgotten it."""
        try:
            self.call("POST", f"/nodes/{quote(node, safe='')}/heartbeat")
        except RingwayError as error:
            if error.code != "node_not_found":
                raise
            self.register(node, ttl_seconds)

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        try:
            with urlopen(Request(self._url + path, data, self._headers, method=method), timeout=5) as response:
                return None if response.status == 204 else json.load(response)
        except HTTPError as refusal:
            with refusal:
                raise RingwayError(refusal) from None
