"""Joins a ring, looks up keys, and stays a member until it is stopped."""

import sys
import time

from rest_client import FAILURES, Ring

TTL_SECONDS = 6


def main(ring: Ring, node: str, keys: list[str]) -> None:
    ring.register(node, TTL_SECONDS)
    print(f"lookup: {keys[0]} -> {ring.lookup(keys[0])}", flush=True)
    for key, owner in zip(keys, ring.lookup_batch(keys), strict=True):
        print(f"batch: {key} -> {owner}", flush=True)

    while True:
        # Three beats to a TTL, so that losing one does no harm.
        time.sleep(TTL_SECONDS / 3)
        try:
            ring.heartbeat(node, TTL_SECONDS)
        except FAILURES as error:
            print(f"heartbeat failed: {error}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit("usage: member.py RING NODE KEY...")
    try:
        main(Ring(sys.argv[1]), sys.argv[2], sys.argv[3:])
    except FAILURES as error:
        sys.exit(str(error))
