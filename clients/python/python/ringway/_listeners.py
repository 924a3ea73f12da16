import logging
from collections.abc import Callable

from ._native import Ring

_log = logging.getLogger("ringway")


class Listeners:
    """Takes a client's events, on a thread of the client's own. It has no lock, which a fork could leave held."""

    def __init__(self) -> None:
        self._callbacks: dict[object, tuple[Ring, Callable[[Ring], object]]] = {}

    def add(self, ring: Ring, callback: Callable[[Ring], object]) -> Callable[[], None]:
        if not callable(callback):
            raise TypeError(f"the callback must be callable, not {type(callback).__name__}")
        ticket = object()
        self._callbacks[ticket] = (ring, callback)

        def cancel() -> None:
            self._callbacks.pop(ticket, None)

        return cancel

    def clear(self) -> None:
        self._callbacks.clear()

    def __call__(self, kind: str, text: str) -> None:
        if kind != "changed":
            _log.log(logging.INFO if kind == "info" else logging.WARNING, "%s", text)
            return
        for ring, callback in self._callbacks.copy().values():
            if ring.name == text:
                try:
                    callback(ring)
                except Exception:
                    _log.exception("a callback for ring %r failed", text)
