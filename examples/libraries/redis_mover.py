"""Moves the data of redis_store.py: `copy`, `verify` and `clean` are the commands of `ringway handoff run`.

Each can be killed and run again. `init` is run once, on a new ring.
"""

import argparse
import hashlib
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import redis
import ringway
from redis_servers import Server, server_at, server_of
from redis_store import SETTLE_SECONDS

BATCH = 500
# A mover that is killed holds up the next phase until its lease ends.
LEASE_SECONDS = 10
CURSOR_TTL_SECONDS = 86_400
# No key is read from a node in these states.
IDLE = ("down", "pending")


class MoveError(Exception):
    """Going on could lose data."""


def batches(server: Server, cursor: int = 0) -> Iterator[tuple[list[bytes], int]]:
    """Each comes with the cursor from which to go on, which is 0 after the last."""
    while True:
        cursor, keys = server.scan(cursor, BATCH)
        yield keys, cursor
        if cursor == 0:
            return


def answers(server: Server) -> bool:
    try:
        server.redis.ping()
    except redis.RedisError as error:
        print(f"passing over {server.node}: {error}")
        return False
    return True


class Mover:
    def __init__(self, ring: ringway.Ring) -> None:
        self.ring = ring

    def init(self) -> str:
        servers = [server_of(self.ring, node.id) for node in self.ring.nodes if node.state != "pending"]
        for server in servers:
            # Otherwise, running this again would pass off a server that has lost its data as whole.
            with suppress(redis.RedisError):
                if any(keys for keys, _ in batches(server)):
                    raise MoveError(f"{server.node} has data already; servers join a ring in use by a handoff")
        for server in servers:
            server.adopt()
        return f"gave {len(servers)} servers their ids"

    def copy(self) -> str:
        """Gives each node of a key's `write` the newest record. That fills a new node and repairs a returning one."""
        sources, copied = self._sources(), 0
        version = self.ring.version
        bookmark = self._bookmark(version, sources)
        for source in sources:
            # The cursor is 0 for a source that is done, and missing for one that is not begun.
            saved = source.redis.get(bookmark)
            if saved is not None:
                print(f"{source.node}: resuming an earlier copy")
                if int(saved) == 0:
                    continue
            for keys, cursor in batches(source, int(saved or 0)):
                for target, lacking in self._behind(source, keys).items():
                    records = source.load(list(lacking))
                    target.save(records)
                    copied += len(records)
                source.redis.set(bookmark, cursor, ex=CURSOR_TTL_SECONDS)
        for source in sources:
            source.redis.delete(bookmark)
        if self._bookmark(version, sources) != bookmark:
            raise MoveError("a server restarted meanwhile, and may have lost copies; copy again")
        return f"copied {copied} records"

    def verify(self) -> str:
        """Fails unless all the holders of each key, on both sides, have its newest record."""
        suspects: list[tuple[Server, Server, dict[bytes, bytes]]] = []
        compared = 0
        for source in self._sources():
            for keys, _ in batches(source):
                compared += len(keys)
                suspects += [(source, target, stamps) for target, stamps in self._behind(source, keys).items()]
        if suspects:
            # A write that is under way has reached only some of its holders.
            time.sleep(SETTLE_SECONDS)
        for source, target, stamps in suspects:
            # A tombstone may have run out on both meanwhile.
            if lacking := older_on(target, stamps).keys() & older_on(target, source.stamps(list(stamps))).keys():
                raise MoveError(f"{target.node} lacks records that {source.node} has, such as {min(lacking)!r}")
        return f"verified {compared} records"

    def prepare(self, gaining: list[Server]) -> str:
        """Before a handoff: a record left from an earlier time would bring back a key that has been deleted since."""
        for server in gaining:
            node = self.ring.node(server.node)
            if node is None or node.state in IDLE:
                server.adopt()
        return self._sweep(gaining)

    def clean(self) -> str:
        """A server that is passed over is cleaned before it next gains keys."""
        servers = [server_of(self.ring, node.id) for node in self.ring.nodes if node.state not in IDLE]
        return self._sweep(list(filter(answers, servers)))

    def _sweep(self, servers: list[Server]) -> str:
        erased = 0
        for server in servers:
            for keys, _ in batches(server):
                holders = {key: self.ring.holders(key).write for key in keys}
                strays = [key for key in keys if server.node not in holders[key]]
                # These may be the last copies, if a holder has died or come back empty since it was verified.
                for holder in {node for key in strays for node in holders[key]}:
                    server_of(self.ring, holder).redis.ping()
                if strays:
                    server.erase(strays)
                    erased += len(strays)
        return f"erased {erased} records"

    def _sources(self) -> list[Server]:
        """The nodes of both sides, which must all answer unless they are down. One that is down may be returning."""
        servers = {server_of(self.ring, node.id): node.state for node in self.ring.nodes if node.state != "pending"}
        return [server for server, state in servers.items() if state != "down" or answers(server)]

    def _bookmark(self, version: int, servers: list[Server]) -> str:
        """The key of a copy's cursor. An earlier cursor is no good in another phase, or once a server has restarted."""
        runs = sorted(server.redis.info("server")["run_id"] for server in servers)
        return f"ringway:cursor:{version}:{hashlib.sha256(''.join(runs).encode()).hexdigest()}"

    def _behind(self, source: Server, keys: list[bytes]) -> dict[Server, dict[bytes, bytes]]:
        """For each other holder, the keys of which `source` has a newer record, with their stamps."""
        shared: dict[str, dict[bytes, bytes]] = defaultdict(dict)
        for key, stamp in source.stamps(keys).items():
            holders = self.ring.holders(key).write
            if source.node in holders:
                for node in set(holders) - {source.node}:
                    shared[node][key] = stamp
        targets = {server_of(self.ring, node): stamps for node, stamps in shared.items()}
        return {target: older for target, stamps in targets.items() if (older := older_on(target, stamps))}


def older_on(server: Server, stamps: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Those of `stamps` that are newer than what the server has."""
    return {key: stamps[key] for key, held in server.stamps(list(stamps)).items() if held < stamps[key]}


def connect() -> ringway.Client:
    url, token = os.environ.get("RINGWAY_URL", "http://127.0.0.1:7464"), os.environ.get("RINGWAY_TOKEN")
    return ringway.Client(url, token, ca_cert=os.environ.get("RINGWAY_CA_CERT") or None, lease_seconds=LEASE_SECONDS)


def follow(client: ringway.Client, name: str) -> ringway.Ring:
    """Gives a busy server longer than `client.ring` does to grant the first lease."""
    ring = client.ring(name)
    for _ in range(10 * LEASE_SECONDS):
        with suppress(ringway.LeaseLapsedError):
            ring.holders("")
            break
        time.sleep(0.1)
    return ring


def main(command: str, name: str) -> str:
    with connect() as client:
        mover = Mover(follow(client, name))
        if command == "clean" and os.environ.get("RINGWAY_PHASE") == "before":
            return mover.prepare([server_at(name, *line.rstrip("\n").split("\t")) for line in sys.stdin])
        return {"init": mover.init, "copy": mover.copy, "verify": mover.verify, "clean": mover.clean}[command]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["init", "copy", "verify", "clean"])
    parser.add_argument("--ring", default=os.environ.get("RINGWAY_RING"), required="RINGWAY_RING" not in os.environ)
    arguments = parser.parse_args()
    try:
        print(main(arguments.command, arguments.ring))
    except (MoveError, redis.RedisError, ringway.Error) as error:
        sys.exit(f"{arguments.command} failed: {error}")
