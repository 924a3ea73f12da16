import atexit
import json
import os
from collections.abc import Mapping
from types import TracebackType
from weakref import WeakSet

from . import _native
from ._listeners import Listeners
from ._native import Registration, Ring

# A ring keeps its engine here even after its Client is gone.
_engines: "WeakSet[_native.Engine]" = WeakSet()


class Client:
    """Follows rings on a thread of its own, which never takes the GIL. Make one, and share it between threads.

    It need not be closed, and it goes on following on both sides of a fork.

    Args:
        url: The server, or its replicas with commas between: http://HOST:PORT, https://HOST:PORT or unix:PATH.
        token: A read token is enough to look up keys. Registering takes a member's.
        cache_dir: A folder in which to keep each ring, and to start from while ringway is away.
        ca_cert: A PEM file of the authority to trust, in place of the system's.
        lease_seconds: For how long this process stays on the list of followers if it dies. The default is 300.
    """

    __module__ = "ringway"

    def __init__(
        self,
        url: str,
        token: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        *,
        ca_cert: str | os.PathLike[str] | None = None,
        lease_seconds: int | None = None,
    ) -> None:
        options = {
            "url": url,
            "token": token,
            "cache_dir": None if cache_dir is None else os.fspath(cache_dir),
            "ca_cert": None if ca_cert is None else os.fspath(ca_cert),
            "lease_seconds": lease_seconds,
        }
        self._listeners = Listeners()
        self._engine = _native.Engine(json.dumps(options), self._listeners)
        _engines.add(self._engine)

    def ring(self, name: str) -> Ring:
        """Follows a ring from now on. This waits for its first copy, from a server or else from `cache_dir`.

        Raises:
            UnknownRingError, TokenRefusedError, UnavailableError
        """
        return self._engine.ring(name)

    async def ring_async(self, name: str) -> Ring:
        """The same, without blocking the event loop. The ring's own methods never block."""
        import asyncio  # It takes longer to import than all the rest.

        return await asyncio.to_thread(self.ring, name)

    def register(
        self,
        ring: str,
        id: str,
        *,
        address: str | None = None,
        weight: float | None = None,
        zone: str | None = None,
        meta: Mapping[str, str] | None = None,
        ttl_seconds: int | None = None,
        forget_seconds: int | None = None,
    ) -> Registration:
        """Puts a node in a ring, and sends its heartbeats for as long as this process runs and the client is open.

        It raises if the server refuses the node. If none answers, it returns and keeps trying. The node expires
        `ttl_seconds` (15 by default) after its last heartbeat, and is removed `forget_seconds` after that, if given.

        On a data ring a new node is pending, and holds nothing until a handoff adds it. A holder is never removed.
        """
        node = {
            "id": id,
            "address": address,
            "weight": weight,
            "zone": zone,
            "meta": None if meta is None else dict(meta),
            "ttl_seconds": ttl_seconds,
            "forget_seconds": forget_seconds,
        }
        return self._engine.register(ring, json.dumps(node))

    def close(self) -> None:
        """Stops following and sending heartbeats. Its rings raise ClosedError from then on."""
        self._listeners.clear()
        self._engine.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


def _resume_in_child() -> None:
    for engine in list(_engines):
        engine.resume()


@atexit.register
def _stop_at_exit() -> None:
    for engine in list(_engines):
        engine.stop_at_exit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
