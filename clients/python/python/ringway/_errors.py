class Error(Exception):
    """Any failure of ringway's. A bad argument raises ValueError or TypeError instead."""

    __module__ = "ringway"


class UnknownRingError(Error):
    """The ring does not exist, or has been deleted."""

    __module__ = "ringway"


class TokenRefusedError(Error):
    """The server wants a token, does not know this one, or does not let it do this."""

    __module__ = "ringway"


class NoNodesError(Error):
    """The ring has no node that is up, or all of a data ring's holders of the key are down."""

    __module__ = "ringway"


class UnavailableError(Error):
    """No server answered, and there is no copy to answer from. Trying again may work."""

    __module__ = "ringway"


class LeaseLapsedError(Error):
    """This process is out of touch, so `holders` might be wrong. Lookups still answer. Trying again may work."""

    __module__ = "ringway"


class ModeRequiredError(Error):
    """The ring gives no holders until it has a mode. Lookups still answer."""

    __module__ = "ringway"


class RingUnconfirmedError(Error):
    """The data ring was restored or undeleted, and gives no holders until an operator confirms it."""

    __module__ = "ringway"


class HandoffRequiredError(Error):
    """The registration would move a data ring's keys, as a holder's new weight or zone does."""

    __module__ = "ringway"


class ClosedError(Error):
    """The client has been closed."""

    __module__ = "ringway"


_BY_KIND: dict[str, tuple[type[Exception], str]] = {
    "invalid_argument": (ValueError, ""),
    "unknown_ring": (UnknownRingError, "; check the name, or create it with `ringway ring create`"),
    "token_refused": (TokenRefusedError, "; pass a token that allows this, as ringway.Client(url, token=...)"),
    "no_nodes": (NoNodesError, "; ring.nodes shows each node's state"),
    "unavailable": (UnavailableError, "; with ringway.Client(url, cache_dir=...), a ring seen before opens from disk"),
    "lease_lapsed": (LeaseLapsedError, "; fail this operation, and try again once ringway can be reached"),
    "mode_required": (ModeRequiredError, "; set it with `ringway ring set RING --mode MODE`"),
    "ring_unconfirmed": (RingUnconfirmedError, "; check where its keys are, and then run `ringway ring confirm RING`"),
    "handoff_required": (
        HandoffRequiredError,
        "; register the node as the ring has it, or make the change with `ringway handoff run`",
    ),
    "closed": (ClosedError, "; make another ringway.Client"),
}


def exception_for(kind: str, cause: str) -> Exception:
    exception, advice = _BY_KIND.get(kind, (Error, ""))
    return exception(cause + advice)
