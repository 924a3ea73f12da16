"""Each generated client's tour prints what the server itself says about the versions that the tour made."""

import unittest
from datetime import datetime
from typing import Any

from support import Program, ask

COMMANDS = {
    "python": ["python3", "generated/python/tour.py"],
    "typescript": ["node", "generated/typescript/build/tour.js"],
    "go": ["generated/go/build/tour"],
}
NODE = "unix:/run/cache d.sock"
KEY = "a+b c/é&d"
KEYS = [f"user:{number}" for number in range(25)]
TOUR_PAGE_SIZE = 4


def transcript(ring: str) -> list[str]:
    def with_node(path: str, body: object = None, **query: object) -> Any:
        return ask("POST" if body else "GET", ring, path, body, version=2, **query)

    span = {"from": 1, "to": 2}
    moved = f"{ask('GET', ring, '/diff', **span)['moved']:.4f}"
    moves = ask("GET", ring, "/moves", **span)["moves"]
    assert len(moves) > 2 * TOUR_PAGE_SIZE, "too few moves to need paging"
    history = ask("GET", ring, "/history")["versions"]
    lines = [
        ["created: 1"],
        ["refused: 304 not modified"],
        ["sent back: 1"],
        ["would move:", moved],
        ["registered:", NODE, "up"],
        ["refused: 412 precondition_failed"],
        ["address:", with_node("/lookup", key=KEY, **{"as": "address"})["node"]],
        ["list:", *with_node("/lookup-list", key=KEY, n=3)["nodes"]],
        ["batch:", *with_node("/lookup", {"keys": KEYS})["nodes"]],
        ["last list:", *with_node("/lookup-list", key=KEYS[-1])["nodes"]],
        ["assigned:", *with_node("/assign", {"keys": KEYS, "max_load": 1.1})["nodes"]],
        ["key hash:", with_node("/points")["key_hash"]],
        ["tracked: 25"],
        ["held:", *(tracked["key"] for tracked in with_node("/keys", node=NODE)["keys"])],
        *(["move:", move["key"], *move["from"], "->", *move["to"]] for move in moves),
        ["moved:", moved],
        [f"max load: {with_node('/balance')['max_load']:.4f}"],
        ["patched: down"],
        ["deleted:", NODE],
        ["refused: 404 node_not_found"],
        ["missing:", NODE],
        ["nodes: cache-1 cache-2 cache-3"],
        ["history:", *(f"{e['version']}@{int(datetime.fromisoformat(e['at']).timestamp())}" for e in history)],
    ]
    return [" ".join(words) for words in lines]


class GeneratedClients(unittest.TestCase):
    maxDiff = None

    def test_the_tours(self) -> None:
        for language, command in COMMANDS.items():
            with self.subTest(language):
                ring = f"tour/{language}"
                self.assertEqual(Program(self, [*command, ring]).output(), transcript(ring))
                first = ask("GET", ring, version=1)
                self.assertEqual((first["copies"], first["nodes"][0]["meta"]), (2, {"rack": "r4"}))
