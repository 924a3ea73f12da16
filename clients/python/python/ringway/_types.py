import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal, TypeAlias

#: A str stands for its UTF-8, and an int for its decimal text.
Key: TypeAlias = str | bytes | int


@dataclass(frozen=True, slots=True)
class Node:
    """A member of a ring, as it was in one version."""

    id: str
    address: str
    weight: float
    zone: str | None
    state: Literal["up", "down", "expired"]
    meta: Mapping[str, str] = field(hash=False)


def node_from_json(text: str) -> Node:
    node = json.loads(text)
    # Every caller gets the same Node, so none may change it.
    meta = MappingProxyType(node["meta"])
    return Node(node["id"], node["address"], float(node["weight"]), node.get("zone"), node["state"], meta)
