"""Consistent hashing in your process, kept current by a ringway server.

client = ringway.Client("http://a:7464,http://b:7464", cache_dir="/var/cache/my-app/rings")
ring = client.ring("cache")
ring.lookup("user:42")
"""

from ._client import Client
from ._errors import (
    ClosedError,
    Error,
    HandoffRequiredError,
    LeaseLapsedError,
    ModeRequiredError,
    NoNodesError,
    RingUnconfirmedError,
    TokenRefusedError,
    UnavailableError,
    UnknownRingError,
)
from ._native import Holders, Registration, Ring, __version__
from ._types import Key, Node

__all__ = [
    "Client",
    "ClosedError",
    "Error",
    "HandoffRequiredError",
    "Holders",
    "Key",
    "LeaseLapsedError",
    "ModeRequiredError",
    "NoNodesError",
    "Node",
    "Registration",
    "Ring",
    "RingUnconfirmedError",
    "TokenRefusedError",
    "UnavailableError",
    "UnknownRingError",
    "__version__",
]
