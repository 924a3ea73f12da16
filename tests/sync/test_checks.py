"""HTTP and TCP checks, and what happens when the prober is the one in trouble."""

import time

from peers import Memcached, Web
from support import QUICKLY, Case, Ring, Ringway, Sync, until


class Checks(Case):
    def setUp(self) -> None:
        super().setUp()
        self.webs = {name: Web(self.stack) for name in "abcd"}
        self.nodes = [{"id": name, "address": web.address} for name, web in self.webs.items()]

    def start(self, *flags: str, caller: str = "one") -> Sync:
        sync = self.sync(*self.list_nodes(*self.nodes), "--check", f"http:/health?{caller}", *QUICKLY, *flags)
        until(lambda: sync.metric("fit_nodes") == 4)
        self.ring.wait_for(*"abcd")
        return sync

    def test_a_bad_status_takes_a_node_out_and_a_redirect_passes(self) -> None:
        sync, owners = self.start(), self.ring.owners()
        self.webs["b"].status = 500
        self.ring.wait_for(*"acd")
        self.assertIn("it answered 500", sync.log())
        self.assertEqual((sync.metric("fit_nodes"), sync.metric("unfit_nodes")), (3, 1))
        self.webs["b"].status = 302
        self.ring.wait_for(*"abcd")
        self.assertEqual(self.ring.owners(), owners)

    def test_one_failure_is_not_a_verdict(self) -> None:
        sync, version = self.start(), self.ring.version()
        self.webs["b"].script = [500, 200, 200] * 3
        until(lambda: not self.webs["b"].script)
        self.assertGreaterEqual(sync.metric("check_failures_total"), 3)
        self.assertEqual(self.ring.version(), version)

    def test_a_node_joins_only_once_it_passes(self) -> None:
        self.webs["b"].status = 503
        self.sync(*self.list_nodes(*self.nodes), "--check", "http:/health", *QUICKLY)
        self.ring.wait_for(*"acd")
        self.assertNotIn("b", self.ring.each("state"))
        self.webs["b"].status = 200
        self.ring.wait_for(*"abcd")

    def test_tcp(self) -> None:
        server = Memcached(self.stack)
        self.sync(*self.list_nodes(*self.nodes, server.address), "--check", "tcp", *QUICKLY)
        self.ring.wait_for(*"abcd", server.address)
        server.kill()
        self.ring.wait_for(*"abcd")
        server.start()
        self.ring.wait_for(*"abcd", server.address)

    def test_without_a_source_it_checks_the_rings_own_nodes(self) -> None:
        self.ring.call("PUT", "", {"nodes": self.nodes[:3]})
        self.assertEqual(self.sync("--check", "http:/health").finish()[0], 5)
        self.sync("--check", "http:/health", *QUICKLY, token="write")
        self.webs["b"].status = 500
        self.ring.wait_for(*"ac")
        # The operator's list still says who belongs, and does not revive a node.
        self.ring.call("PUT", "", {"nodes": self.nodes[1:]})
        self.assertEqual(self.ring.up(), ["c", "d"])
        self.webs["b"].status, self.webs["d"].status = 200, 500
        self.ring.wait_for(*"bc")

    def test_a_dry_run_shows_who_fails(self) -> None:
        self.ring.call("PUT", "", {"nodes": self.nodes})
        before, self.webs["b"].status = self.ring.call("GET"), 500
        status, said = self.sync("--check", "http:/health", "--dry-run", token="read").finish()
        self.assertEqual((status, self.ring.call("GET")), (0, before))
        self.assertRegex(said, r"(?s)it answered 500.*take over +a .*expire +b\s*$")

    def test_a_quiet_fleet_makes_no_versions_and_a_dead_sync_ejects_nobody(self) -> None:
        sync, version = self.start(), self.ring.version()
        self.assert_quiet(4)
        sync.kill()
        # Past the four TTLs that a silent majority would get.
        self.assert_quiet(10)
        self.start()
        self.assert_quiet(2)
        self.assertEqual(self.ring.version(), version)

    def test_most_nodes_failing_is_believed_only_if_it_lasts(self) -> None:
        sync, version = self.start("--patience-seconds", "9"), self.ring.version()

        def answer(status: int) -> None:
            for name in "bcd":
                self.webs[name].status = status

        answer(500)
        until(lambda: sync.metric("held_back_nodes") == 3)
        time.sleep(2.5)
        answer(200)
        until(lambda: sync.metric("fit_nodes") == 4)
        self.assertEqual(self.ring.version(), version)
        answer(500)
        self.assertGreater(self.ring.wait_for("a"), 8.5)

    def test_a_prober_that_reaches_nothing_ejects_nobody(self) -> None:
        sync = self.start("--patience-seconds", "3")
        for web in self.webs.values():
            web.unlucky = "one"
        self.assert_quiet(8)
        self.assertEqual(sync.metric("held_back_nodes"), 4)

    def test_two_copies_make_one_version_for_each_event(self) -> None:
        first, _ = self.start(), self.start(caller="two")
        version = self.ring.version()
        for status, up in [(500, "acd"), (200, "abcd")]:
            self.webs["b"].status = status
            self.ring.wait_for(*up)
            self.assert_quiet(3)
        self.assertEqual(self.ring.version(), version + 2)
        first.kill()
        self.webs["c"].status = 500
        self.ring.wait_for(*"abd")

    def test_a_node_that_only_one_copy_reaches_stays_in(self) -> None:
        # The TTL must outlast a stall of the copy that vouches.
        flags = (*self.list_nodes(*self.nodes), "--interval", "1.5")
        blind, seeing = (self.sync(*flags, "--check", f"http:/health?{caller}") for caller in ["blind", "seeing"])
        self.ring.wait_for(*"abcd")
        self.webs["b"].unlucky = "blind"
        self.assert_quiet(12)
        self.assertEqual((blind.metric("unfit_nodes"), seeing.metric("unfit_nodes")), (1, 0))
        seeing.kill()
        self.ring.wait_for(*"acd")
        seeing.start()
        self.ring.wait_for(*"abcd")
        self.assert_quiet(6)

    def test_it_outlasts_the_server_and_the_ring(self) -> None:
        server = Ringway(self.stack)
        self.ring = Ring(server)
        sync = self.start()
        server.kill()
        self.webs["b"].status = 500
        until(lambda: sync.metric("server_errors_total") > 0 and sync.get("/readyz")[0] == 503)
        server.start()
        self.ring.wait_for(*"acd")
        sync.wait_until_ready()

        self.ring.call("DELETE")
        until(lambda: sync.get("/readyz")[0] == 503)
        self.ring.call("PUT", "", {})
        self.ring.wait_for(*"acd")
