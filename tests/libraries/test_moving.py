"""The examples that move data, on real Redis and memcached servers."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

import redis
import redis_mover
import ringway
from harness import ADMIN, WithServer, start_memcached, start_redis
from redis_mover import MoveError
from redis_servers import Server, WrongServerError, new_record, server_at, server_of
from redis_store import Store
from servers import wait_until

CASES = ["freeze-keep", "freeze-flush", "plain-add", "old-file", "out-mid-handoff"]
CASES += ["new-server-emptied", "returns-stale", "returns-empty", "remove"]


class Example(WithServer):
    def run_example(self, name: str, *arguments: str) -> tuple[int, str]:
        variables = {**os.environ, "RINGWAY_URL": self.server.url, "RINGWAY_TOKEN": ADMIN}
        command = [sys.executable, f"examples/libraries/{name}.py", *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
        self.assertEqual(done.stderr, "", done.stdout + done.stderr)
        print(done.stdout, file=sys.stderr)
        return done.returncode, done.stdout

    def nodes(self) -> list[str]:
        return [node["id"] for node in self.rest("GET", "moving")["nodes"]]


class Drill(Example):
    def drill(self, *flags: str) -> tuple[int, dict[tuple[str, int], int]]:
        """Gives the number of wrong keys, by case and copies."""
        status, printed = self.run_example("redis_drill", *flags)
        rows = re.findall(r"(\S+) +copies=(\d) wrong=(\d+) writes=(\d+)", printed)
        # A load that never ran would find nothing wrong.
        self.assertGreater(sum(int(writes) for *_, writes in rows), 20 * len(rows))
        return status, {(case, int(copies)): int(wrong) for case, copies, wrong, _ in rows}

    def test_a_data_ring_loses_nothing_where_a_cache_does(self) -> None:
        with ThreadPoolExecutor() as pool:
            as_cache = pool.submit(self.drill, "as-cache", "--as-cache")
            self.assertEqual(self.drill("as-data"), (0, {(case, copies): 0 for case in CASES for copies in [1, 2]}))
        status, wrong = as_cache.result()
        self.assertEqual((status, [count > 0 for count in wrong.values()]), (1, [True, True]), wrong)


class Mover(Example):
    """Starts with a data ring of two servers that hold 3,000 keys, and a spare server."""

    def setUp(self) -> None:
        super().setUp()
        self.first, self.second, self.spare = (start_redis(self) for _ in range(3))
        self.put("moving", mode="data", nodes=[self.first, self.second])
        self.assertEqual(self.run_example("redis_mover", "init", "--ring=moving")[0], 0)
        self.ring = self.enterContext(ringway.Client(self.server.url, ADMIN)).ring("moving")
        self.store, self.mover = Store(self.ring), redis_mover.Mover(self.ring)
        self.keys = [f"key:{n}".encode() for n in range(3000)]
        for node in [self.first, self.second]:
            held = [key for key in self.keys if self.ring.lookup(key) == node]
            server_of(self.ring, node).save({key: new_record(key) for key in held})

    def reach(self, handoff: Any) -> None:
        wait_until(lambda: self.rest("GET", "moving", "/handoff")["settled"], "the phase has settled")
        self.assertGreaterEqual(self.ring.version, handoff["version"])

    def add_spare(self) -> Server:
        spare = server_at("moving", self.spare, self.spare)
        self.mover.prepare([spare])
        self.reach(self.rest("POST", "moving", "/handoff", {"add": [self.spare], "settle_seconds": 0}))
        return spare

    def advance(self, phase: str) -> None:
        self.reach(self.rest("POST", "moving", "/handoff/advance", {"from": phase}))

    def lose_data(self, address: str) -> None:
        """Like a restart, it drops the connections too."""
        with redis.Redis.from_url(f"redis://{address}") as client:
            client.flushall()
            client.client_kill_filter(_type="normal")

    def test_a_copy_resumes_and_verify_waits_for_all_of_it(self) -> None:
        self.add_spare()
        scan, scanned = Server.scan, []

        def scan_or_die(server: Server, cursor: int, count: int) -> tuple[int, list[bytes]]:
            scanned.append((server.node, cursor))
            if len(scanned) == 2:
                raise KeyboardInterrupt
            return scan(server, cursor, count)

        with patch.object(Server, "scan", scan_or_die):
            self.assertRaises(KeyboardInterrupt, self.mover.copy)
            self.assertRaisesRegex(MoveError, "lacks records", self.mover.verify)
            earlier = len(scanned)
            self.mover.copy()
        self.assertEqual(scanned[earlier], scanned[1])
        self.mover.verify()

    def test_an_emptied_server_is_refused_and_keeps_the_old_copies_from_being_cleaned(self) -> None:
        self.add_spare()
        self.mover.copy()
        self.advance("copying")
        self.advance("switched")
        self.lose_data(self.spare)
        moved = next(key for key in self.keys if self.ring.lookup(key) == self.spare)
        self.assertRaisesRegex(WrongServerError, "has no id", self.store.get, moved.decode())
        self.assertRaises(WrongServerError, self.mover.clean)
        self.assertEqual(
            sum(len(server_of(self.ring, node).load(self.keys)) for node in [self.first, self.second]), 3000
        )

    def test_only_an_empty_server_that_holds_no_keys_is_given_an_id(self) -> None:
        with self.assertRaisesRegex(WrongServerError, f"it is moving/{self.first}"):
            self.mover.prepare([server_at("moving", "newcomer", self.first)])
        self.lose_data(self.first)
        self.assertRaisesRegex(MoveError, "has data already", self.mover.init)
        self.assertRaisesRegex(WrongServerError, "has no id", self.mover.prepare, [server_of(self.ring, self.first)])

    def test_a_pending_node_is_no_source_and_can_be_added(self) -> None:
        self.rest("PUT", "moving", f"/nodes/{self.spare}", {"ttl_seconds": 300})
        version = self.rest("GET", "moving")["version"]
        wait_until(lambda: self.ring.version == version, "the library has the node")
        self.assertEqual(self.mover.verify(), "verified 3000 records")
        spare = self.add_spare()
        self.mover.copy()
        self.assertTrue(spare.load(self.keys))

    def test_a_late_copy_does_not_undo_a_delete_or_an_expiry(self) -> None:
        late = new_record(b"old")
        self.store.delete("deleted")
        self.store.set("expired", b"new", ttl_seconds=0)
        self.store.set("living", b"new", ttl_seconds=600)
        for key, value in {"deleted": None, "expired": None, "living": b"new"}.items():
            server_of(self.ring, self.ring.lookup(key)).save({key.encode(): late})
            self.assertEqual(self.store.get(key), value)


class Memcached(Example):
    def hits(self, *flags: str) -> dict[str, float]:
        servers = [start_memcached(self)[0] for _ in range(4)]
        status, printed = self.run_example("memcached_warming", "moving", *servers, *flags)
        self.assertEqual(status, 0)
        self.assertCountEqual(self.nodes(), servers)
        return {when: float(share) for when, share in re.findall(r"(\w+): ([\d.]+)% hits", printed)}

    def test_a_handoff_has_no_dip(self) -> None:
        later = ["warm", "copying", "switched", "cleaning", "added"]
        self.assertEqual(self.hits(), {"cold": 0, **dict.fromkeys(later, 100)})

    def test_a_plain_change_misses_the_new_servers_share(self) -> None:
        hits = self.hits("--plain")
        self.assertEqual(hits["warm"], 100)
        self.assertAlmostEqual(hits["added"], 75, delta=12)
