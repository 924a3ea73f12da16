"""The examples that move data, on real Redis and memcached servers."""

import os
import re
import subprocess
import sys

from harness import ADMIN, WithServer, start_memcached, start_redis


class Example(WithServer):
    def run_example(self, name: str, *arguments: str) -> tuple[int, str]:
        variables = {**os.environ, "RINGWAY_URL": self.server.url, "RINGWAY_TOKEN": ADMIN}
        command = [sys.executable, f"examples/libraries/{name}.py", "moving", *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=180)
        self.assertEqual(done.stderr, "")
        print(done.stdout, file=sys.stderr)
        return done.returncode, done.stdout

    def nodes(self) -> list[str]:
        return [node["id"] for node in self.rest("GET", "moving")["nodes"]]


class Redis(Example):
    def drill(self, *flags: str) -> tuple[int, dict[str, int]]:
        servers = [start_redis(self) for _ in range(6)]
        status, printed = self.run_example("redis_drill", *servers, *flags)
        self.assertCountEqual(self.nodes(), servers[1:])
        return status, {verdict: int(count) for count, verdict in re.findall(r"(\d+) (\w+)", printed)}

    def test_handoffs_lose_nothing(self) -> None:
        status, counts = self.drill()
        # The last audit alone makes 2,000.
        self.assertGreater(counts.pop("right"), 4000)
        self.assertEqual((status, counts), (0, {"lost": 0, "returned": 0, "missed": 0, "stray": 0}))
        summaries = [version["summary"] for version in self.rest("GET", "moving", "/history")["versions"]]
        self.assertEqual([sum(word in each for each in summaries) for word in ["ended", "aborted"]], [3, 1])

    def test_plain_changes_fail_the_same_check(self) -> None:
        status, counts = self.drill("--plain")
        self.assertEqual(status, 1)
        for fault in ["lost", "returned", "missed"]:
            self.assertGreater(counts[fault], 0, counts)


class Memcached(Example):
    def hits(self, *flags: str) -> dict[str, float]:
        servers = [start_memcached(self)[0] for _ in range(4)]
        status, printed = self.run_example("memcached_warming", *servers, *flags)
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
