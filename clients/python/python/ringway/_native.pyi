from collections.abc import Callable, Iterable
from types import TracebackType
from typing import final

from ._types import Key, Node

__all__ = ["Engine", "Holders", "Registration", "Ring", "__version__"]
__version__: str

@final
class Ring:
    """A followed ring. Each call answers from the newest version in memory, and never waits.

    Any of them raises UnknownRingError while the ring is deleted. A lookup raises NoNodesError if no node is up.
    """

    @property
    def name(self) -> str: ...
    @property
    def version(self) -> int: ...
    @property
    def staleness(self) -> float:
        """The seconds since a server last confirmed this copy. It is normally under 2."""

    @property
    def nodes(self) -> list[Node]:
        """All its nodes, up or not. In a handoff, those of both sides."""

    def node(self, id: str, /) -> Node | None:
        """The node with this id, if the ring has it."""

    def lookup(self, key: Key, /) -> str:
        """The id of the key's owner."""

    def lookup_node(self, key: Key, /) -> Node:
        """The key's owner, with its address and other fields."""

    def lookup_list(self, key: Key, n: int | None = None) -> list[str]:
        """`n` distinct ids, the owner first, or all that are up if they are fewer. `n` defaults to `copies`."""

    def lookup_many(self, keys: Iterable[Key], /) -> list[str]:
        """The owner of each key, all from one version. Several times cheaper per key than `lookup`."""

    def holders(self, key: Key, /) -> Holders:
        """The nodes to read the key from and to write it to.

        Raises:
            LeaseLapsedError, ModeRequiredError, RingUnconfirmedError
        """

    def call_key(self, *arguments: object) -> bytes:
        """The key that a dubbo ring makes of a call. An argument that it uses must be a str, an int, a bool or None."""

    def on_change(self, callback: Callable[[Ring], object], /) -> Callable[[], None]:
        """Calls back after each change, on another thread. Returns a function that cancels this."""

@final
class Holders:
    """The nodes that hold a key. Outside a handoff or an outage, both lists are its `copies` holders."""

    @property
    def read(self) -> list[str]:
        """Any of these has the key."""

    @property
    def write(self) -> list[str]:
        """A write or a delete must reach all of these. On a data ring, that includes holders that are expired."""

    @property
    def version(self) -> int: ...

@final
class Registration:
    """A node that this process keeps alive. As a context manager, it leaves at the end."""

    def stop(self) -> None:
        """Stops the heartbeats. The node expires, and keeps its place for its return."""

    def leave(self) -> None:
        """Stops the heartbeats and removes the node, which moves its keys. A data ring's holder only expires."""

    def __enter__(self) -> Registration: ...
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None, /
    ) -> None: ...

@final
class Engine:
    def __new__(cls, options: str, listeners: Callable[[str, str], None]) -> Engine: ...
    def ring(self, name: str) -> Ring: ...
    def register(self, ring: str, node: str) -> Registration: ...
    def resume(self) -> None: ...
    def close(self) -> None: ...
    def stop_at_exit(self) -> None: ...
