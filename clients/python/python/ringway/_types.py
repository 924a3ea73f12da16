import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NoReturn, TypeAlias

#: A str stands for its UTF-8, and an int for its decimal text.
Key: TypeAlias = str | bytes | int


@dataclass(frozen=True, slots=True)
class Node:
    """A member of a ring, as it was in one version."""

    id: str
    address: str
    weight: float
    zone: str | None
    state: Literal["up", "down", "expired", "pending"]
    meta: Mapping[str, str] = field(hash=False)


class _Labels(dict[str, str]):
    """Every caller gets the same Node, so none may change it. A mappingproxy could not be pickled or copied."""

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise TypeError("a node's meta cannot be changed; copy it with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return _Labels, (dict(self),)


def node_from_json(text: str) -> Node:
    node = json.loads(text)
    meta = _Labels(node["meta"])
    return Node(node["id"], node["address"], float(node["weight"]), node.get("zone"), node["state"], meta)
