"""The file source, and what holds for every source."""

import json
import subprocess
import time

from support import BINARY, QUICKLY, Case, Ring, replace, until


class File(Case):
    def test_a_node_that_leaves_is_out_at_once_and_keeps_its_place_for_a_while(self) -> None:
        self.sync(*self.list_nodes("a", "b", "c"), "--forget-seconds", "6")
        self.ring.wait_for(*"abc")
        owners = self.ring.owners()
        self.list_nodes("a", "c")
        self.assert_within(1, self.ring.wait_for(*"ac"))
        self.list_nodes("a", "c", {"id": "b", "address": "elsewhere:1"})
        self.ring.wait_for(*"abc")
        self.assertEqual(list(self.ring.each("address").values()), ["a", "elsewhere:1", "c"])
        self.assertEqual(self.ring.owners(), owners)

        self.list_nodes("a", "c")
        started = time.monotonic()
        until(lambda: "b" not in self.ring.each("state"))
        self.assertGreater(time.monotonic() - started, 6)

    def test_weights_are_taken_as_far_as_the_algorithm_can(self) -> None:
        source = self.list_nodes({"id": "a", "weight": 2.4, "zone": "z", "meta": {"rack": "7"}}, "b")
        for algorithm, weight in [("ketama", 2.4), ("nginx", 2), ("dubbo", 1)]:
            ring = Ring(self.server, algorithm=algorithm)
            self.sync(*source, ring=ring)
            ring.wait_for("a", "b")
            self.assertEqual((ring.each("weight"), ring.each("zone")), ({"a": weight, "b": 1}, {"a": "z", "b": None}))
            self.assertEqual(ring.each("meta")["a"]["rack"], "7")

    def test_weight_zero_is_not_rounded_up(self) -> None:
        self.ring = Ring(self.server, algorithm="nginx")
        self.sync(*self.list_nodes({"id": "a", "weight": 0}, "b")).wait_to_log("whole weights of 1 or more")
        self.ring.wait_for("b")

    def test_ids_can_be_addresses(self) -> None:
        source = self.list_nodes({"id": "a", "address": "a.test:11211"}, {"id": "b", "address": "b.test:11212"})
        for algorithm, first in [("libmemcached", "a.test:11211"), ("twemproxy", "a.test")]:
            ring = Ring(self.server, algorithm=algorithm)
            self.sync(*source, "--id", "address", ring=ring)
            ring.wait_for(first, "b.test:11212")
            self.assertEqual(ring.each("address")[first], "a.test:11211")

    def test_other_nodes_are_left_alone(self) -> None:
        self.ring.call("PATCH", "/nodes", {"add": ["fixed", {"id": "beating", "ttl_seconds": 600}]})
        before = self.ring.call("GET")["nodes"]
        other = self.file.with_name("other.yaml")
        other.write_text("- theirs\n")
        self.sync("--from", f"file:{other}", "--forget-seconds", "0")
        self.sync(*self.list_nodes("a", "b"), "--forget-seconds", "0", *QUICKLY, token="write")
        self.ring.wait_for("fixed", "beating", "theirs", "a", "b")
        self.list_nodes("a")
        until(lambda: "b" not in self.ring.each("state"))
        self.assert_quiet(3)
        self.assertEqual(self.ring.call("GET")["nodes"][:2], before)
        self.assertEqual(set(self.ring.up()), {"fixed", "beating", "theirs", "a"})

    def test_an_operators_down_and_weight_stand(self) -> None:
        flags = (*self.list_nodes(*"abcde"), "--forget-seconds", "0", *QUICKLY)
        sync = self.sync(*flags)
        self.ring.wait_for(*"abcde")
        self.ring.patch("a", weight=0.5)
        self.ring.patch("b", state="down")
        self.list_nodes(*"cde")
        self.ring.wait_for(*"cde")
        time.sleep(1)
        sync.kill()
        self.list_nodes(*({"id": name, "weight": 3} for name in "abcde"))
        self.sync(*flags)
        self.ring.wait_for(*"acde")
        self.assert_quiet(3)
        self.assertEqual((self.ring.each("weight")["a"], self.ring.each("weight")["c"]), (0.5, 3))
        self.ring.patch("b", state="up")
        self.ring.wait_for(*"abcde")

    def test_an_empty_broken_or_missing_file_changes_nothing(self) -> None:
        sync = self.sync(*self.list_nodes("a", "b"), "--patience-seconds", "0", "--forget-seconds", "0", *QUICKLY)
        self.ring.wait_for("a", "b")
        self.assert_harmless(sync, lambda: replace(self.file, ""), "lists no node")
        self.assert_harmless(sync, lambda: replace(self.file, "- a\n- {id: "), "cannot use")
        self.assert_harmless(sync, self.file.unlink, "cannot read")
        self.list_nodes("a", "b", "c")
        self.ring.wait_for(*"abc")
        self.assertEqual(sync.get("/readyz")[0], 200)

    def test_losing_most_of_the_list_is_believed_only_if_it_lasts(self) -> None:
        sync = self.sync(*self.list_nodes(*"abcde"), "--patience-seconds", "6")
        self.ring.wait_for(*"abcde")
        version = self.ring.version()
        self.list_nodes("a", "b")
        sync.wait_to_log("too many nodes are lost at once")
        self.list_nodes(*"abcde")
        until(lambda: sync.metric("held_back_nodes") == 0)
        self.assertEqual(self.ring.version(), version)
        self.list_nodes("a", "b")
        self.assertGreater(self.ring.wait_for("a", "b"), 6)

    def test_nodes_that_the_ring_refuses_do_not_block_the_others(self) -> None:
        # A member may not take over a fixed node.
        fixed = [f"fixed-{number}" for number in range(70)]
        self.ring.call("PUT", "", {"nodes": fixed})
        sync = self.sync(*self.list_nodes("a", {"id": "10.0.0.3:6379:2"}, *fixed, "b"))
        self.ring.wait_for("a", "b", *fixed)
        self.assertGreaterEqual(sync.metric("refusals_total"), 71)
        self.assertIn("a weight after its port", sync.log())

    def test_a_dry_run_prints_the_plan_and_changes_nothing(self) -> None:
        sync = self.sync(*self.list_nodes(*"abc"))
        self.ring.wait_for(*"abc")
        sync.kill()
        before = self.ring.call("GET")
        source = self.list_nodes("a", {"id": "b", "address": "new:1"}, {"id": "d", "weight": 2})
        status, said = self.sync(*source, "--dry-run", "--json", token="read").finish()
        actions = [(action["action"], action["id"], action["weight"]) for action in json.loads(said)["actions"]]
        self.assertEqual((status, actions), (0, [("update", "b", None), ("add", "d", 2), ("expire", "c", None)]))
        for nodes, cause in [([], "lists no node"), (["a", {"id": "10.0.0.3:6379:2"}], "a weight after its port")]:
            status, said = self.sync(*self.list_nodes(*nodes), "--dry-run").finish()
            self.assertEqual(status, 1)
            self.assertIn(cause, said)
        self.assertEqual(self.ring.call("GET"), before)

    def test_health_metrics_and_a_clean_stop(self) -> None:
        sync = self.sync(*self.list_nodes("a", "b"))
        self.ring.wait_for("a", "b")
        sync.wait_until_ready()
        self.assertEqual((sync.metric("ready"), sync.metric("fit_nodes"), sync.get("/other")[0]), (1, 2, 404))
        subprocess.run(["promtool", "check", "metrics"], input=sync.get("/metrics")[1], text=True, check=True)
        # As the image's health check does.
        subprocess.run([BINARY, "health", "--listen", sync.address], env={}, check=True)
        sync.popen.terminate()
        self.assertEqual((sync.finish()[0], self.ring.up()), (0, ["a", "b"]))

    def test_bad_usage(self) -> None:
        for flags, advice in [
            ("", "--from"),
            ("--check memcached", "--on-return flush"),
            ("--check redis", "--on-return flush"),
            ("--check tcp --on-return flush", "needs --check redis"),
            ("--check http://host/health", "http:/PATH"),
            ("--check tcp --interval 0", "from 0.1"),
            ("--check tcp --id address", "--from"),
            ("--from nodes.yaml", "file:PATH"),
            ("--from dns:cache.test", "dns:NAME:PORT"),
            ("--from kubernetes:cache", "NAMESPACE/SERVICE"),
        ]:
            status, said = self.sync(*flags.split()).finish()
            self.assertEqual(status, 2, flags)
            self.assertIn(advice, said)

    def test_it_stops_at_a_poor_token_or_a_missing_ring(self) -> None:
        source = self.list_nodes("a")
        self.assertEqual([self.sync(*source, token=token).finish()[0] for token in ["read", "wrong"]], [5, 5])
        self.ring.call("DELETE")
        self.assertEqual(self.sync(*source).finish()[0], 3)
