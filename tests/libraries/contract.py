"""What every library must do. Each language's tests inherit these."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness import ADMIN, MEMBER, NODES, READER, Driver, vectors
from library import WithLibrary
from servers import wait_until

LONGEST = 2048
TEXTS = ["", " ", "user:42", "007", "?", "a\0b", "a+b c&d\n", "é", "ÿ\x80", "缓存", "😀", "\ufffd"]
TEXTS += ["é" * (LONGEST // 2)]
# Around the lengths at which MD5 takes another block, and the libraries another path.
TEXTS += ["k" * length for length in (39, 40, 41, 55, 56, 63, 64, 65, 119, 120, LONGEST)]
BYTES = [b"", b"user:42", b"\xff\xfe\0", b"\xed\xa0\x80", bytes(range(256)) * (LONGEST // 256)]
INTEGERS = [0, -1, 42, 2**31, 2**53 - 1, 2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1, 10**30]


class Contract(WithLibrary):
    def test_every_recorded_vector(self) -> None:
        call, cases = self.client(), dict(vectors())
        for ring, case in cases.items():
            with self.subTest(ring=ring, name=case["name"]):
                self.put(ring, **case["ring"])
                call("ring", ring)
                keys, owners = [], []
                for lookup in case["lookups"]:
                    key = lookup["key"] if "key" in lookup else bytes.fromhex(call("callKey", *lookup["args"]))
                    self.assertEqual(call("lookup", key), lookup["nodes"][0], lookup)
                    self.assertEqual(call("list", key, len(lookup["nodes"])), lookup["nodes"], lookup)
                    keys.append(key)
                    owners.append(lookup["nodes"][0])
                self.assertEqual(call("many", *keys), owners)
                if bulk := case.get("bulk"):
                    self.assertEqual(call("digest", bulk["prefix"], bulk["count"]), bulk["sha256"])

    def test_every_kind_of_key_gets_the_answer_of_rest(self) -> None:
        call, keys = self.following(), [*TEXTS, *BYTES, *INTEGERS]
        for key in keys:
            with self.subTest(key=repr(key)[:40]):
                listed = self.rest("GET", "cache", "/lookup-list", key=key, n=3)["nodes"]
                self.assertEqual((call("lookup", key), call("list", key, 3)), (self.owner(key), listed))
                self.assertEqual(call("holders", key), {"read": listed[:2], "write": listed[:2], "version": 1})
        self.assertEqual(call("many", *keys * 5), [self.owner(key) for key in keys] * 5)
        self.assertEqual(call("many"), [])
        self.assertCountEqual(call("list", "key", 2**31 - 1), NODES)

    def test_bad_arguments_are_refused(self) -> None:
        call = self.following()
        for name, *rest in [("lookup",), ("lookupNode",), ("list", 2), ("many", "good"), ("holders",)]:
            for text in ["\ud800", "a\udc00", "\udc00\ud800", "k" * 100 + "\ud83d"]:
                with self.subTest(name, key=ascii(text)), self.throws(self.bad_text, "not valid Unicode"):
                    call(str(name), text, *rest)
            for long in ["k" * (LONGEST + 1), "缓" * LONGEST, b"k" * (LONGEST + 1), "k" * 100_000]:
                with self.subTest(name, length=len(long)), self.throws(self.bad_value, "the limit is 2048"):
                    call(str(name), long, *rest)
        for junk in [None, True, 1.5]:
            with self.subTest(junk=junk), self.throws(self.bad_type, "a key is"):
                call("many", "good", junk)
        for n in [0, -1]:
            with self.throws(self.bad_value, "must be 1 or more"):
                call("list", "key", n)
        with self.throws(self.bad_value, "not a dubbo ring"):
            call("callKey", "alice")
        for ring in ["", "*", "a\0b", "r" * 10_000]:
            with self.subTest(ring=ring[:10]), self.throws(self.bad_value):
                call("ring", ring)
        for url in ["", "ftp://127.0.0.1", "http://"]:
            with self.subTest(url=url), self.throws(self.bad_value):
                call("open", url, READER, None, 300)
        self.assertEqual(call("lookup", "key"), self.owner("key"))

    def test_an_unknown_ring_has_its_own_error_until_it_exists(self) -> None:
        call = self.client()
        with self.throws("UnknownRing" + self.suffix, "later"):
            call("ring", "later")
        self.put("later", nodes=["a"])
        wait_until(lambda: not self.fails(call, "ring", "later"), "the ring opens")
        self.assertEqual(call("lookup", "key"), "a")
        self.rest("DELETE", "later")
        wait_until(lambda: self.fails(call, "lookup", "key") == "UnknownRing" + self.suffix, "the ring is gone")
        self.put("later", nodes=["b"])
        wait_until(lambda: not self.fails(call, "lookup", "key"), "the ring is back")
        self.assertEqual(call("lookup", "key"), "b")

    def test_a_refused_token_has_its_own_error(self) -> None:
        self.put("other", nodes=["a"])
        for token, ring in [("", "cache"), ("not-a-token-of-this-server", "cache"), (MEMBER, "other")]:
            with self.subTest(token), self.throws("TokenRefused" + self.suffix, "Client"):
                self.client(token)("ring", ring)
        with self.throws("TokenRefused" + self.suffix):
            self.client(READER)("register", "cache", "me", 2)

    def test_a_ring_with_no_nodes_has_its_own_error(self) -> None:
        for nodes in [[{"id": "a", "state": "down"}], []]:
            self.put("cache", nodes=nodes)
            call = self.following()
            for name, *rest in [("lookup",), ("lookupNode",), ("list", 2), ("many",), ("holders",)]:
                with self.subTest(name), self.throws("NoNodes" + self.suffix, "cache"):
                    call(str(name), "key", *rest)
            self.assertEqual(len(call("nodes")), len(nodes))

    def test_holders_is_refused_until_the_ring_has_a_mode(self) -> None:
        self.put("new", nodes=["a"])
        call = self.client()
        call("ring", "new")
        with self.throws("ModeRequired" + self.suffix, "new.*`cache`.*`data`.*ringway ring set"):
            call("holders", "key")
        self.assertEqual(call("lookup", "key"), "a")
        self.put("new", mode="cache", nodes=["a"])
        wait_until(lambda: not self.fails(call, "holders", "key"), "it has the mode")
        self.assertEqual(call("holders", "key")["write"], ["a"])

    def test_it_starts_from_disk_while_the_server_is_away(self) -> None:
        owner = self.owner("key")
        self.assertEqual(self.following(keeps_copies=True).finish(), 0)
        self.server.stop()
        with self.throws("Unavailable" + self.suffix):
            self.following()
        call = self.following(keeps_copies=True)
        self.assertEqual(call("lookup", "key"), owner)
        with self.throws("LeaseLapsed" + self.suffix, "cache"):
            call("holders", "key")
        self.server.start()
        self.put("cache", nodes=["new"])
        wait_until(lambda: call("lookup", "key") == "new", "it follows again")
        wait_until(lambda: not self.fails(call, "holders", "key"), "it has a lease")
        self.assertEqual(call("holders", "key")["write"], ["new"])

    def test_holders_answers_at_once_for_each_ring_that_is_opened(self) -> None:
        call = self.client()
        for ring in "abc":
            self.put(ring, mode="cache", nodes=[ring])
            call("ring", ring)
            self.assertEqual(call("holders", "key")["write"], [ring])

    def test_holders_is_refused_once_the_lease_runs_out(self) -> None:
        call, holders = self.following(lease=3), self.rest("GET", "cache", "/holders", key="key")
        self.server.freeze()
        self.assertEqual(call("holders", "key"), holders)
        time.sleep(3)
        with self.throws("LeaseLapsed" + self.suffix, "cache"):
            call("holders", "key")
        self.assertEqual((call("lookup", "key"), call("list", "key", 2)), (holders["read"][0], holders["read"]))
        self.server.send_signal(signal.SIGCONT)
        wait_until(lambda: not self.fails(call, "holders", "key"), "it has a lease again")

    def test_holders_is_that_of_rest_in_every_phase(self) -> None:
        self.put("cache", nodes=NODES[:5], copies=2)
        call, keys = self.following(), [f"user:{n}" for n in range(40)]
        onward, there_and_back = ["advance"] * 3, ["advance", "back", "back", "advance"]
        changes: list[tuple[dict[str, Any], list[str]]] = [
            ({"add": ["x", "y"], "remove": NODES[:1]}, onward),
            ({"ring": {"copies": 9, "nodes": NODES[2:12]}}, there_and_back),
            ({"ring": {"algorithm": "balanced", "copies": 1}}, onward),
            ({"ring": {"algorithm": "nginx"}}, onward),
        ]

        def compare() -> bool:
            """Returns whether any key is written to more nodes than it is read from."""
            expected = [self.rest("GET", "cache", "/holders", key=key) for key in keys]
            self.assertEqual([call("holders", key) for key in keys], expected)
            self.assertEqual(call("many", *keys), [holders["read"][0] for holders in expected])
            return any(holders["read"] != holders["write"] for holders in expected)

        for change, steps in changes:
            self.begin(**change)
            for direction in steps:
                # No other wait is needed, since settling waits for the library.
                phase = self.settled()["phase"]
                self.assertEqual(compare(), phase != "cleaning", (change, phase))
                version = self.step(direction)["version"]
            wait_until(lambda: call("version") == version, "it has the end")  # noqa: B023
            self.assertFalse(compare())

    def test_the_nodes_of_both_sides_are_found_by_id(self) -> None:
        self.put("cache", nodes=[{"id": "old", "address": "old:1"}, "both"])
        call = self.following()
        self.begin(add=[{"id": "new", "address": "new:1"}], remove=["old"])
        for _ in range(3):
            self.settled()
            self.assertEqual([call("node", node)["address"] for node in ["old", "new"]], ["old:1", "new:1"])
            self.assertCountEqual([node["id"] for node in call("nodes")], ["old", "both", "new"])
            self.step()
        wait_until(lambda: call("node", "old") is None, "the old side is gone")

    def test_a_member_waits_for_a_handoff_and_then_joins(self) -> None:
        self.begin(add=["new"])
        self.client(MEMBER)("register", "cache", "me", 2)
        for _ in range(3):
            # Long enough for another try.
            time.sleep(0.6)
            ring = self.rest("GET", "cache")
            self.assertNotIn("me", [node["id"] for node in ring["nodes"] + ring["handoff"]["other_nodes"]])
            self.step()
        wait_until(self.member, "it has joined")

    def test_a_member_cannot_leave_during_a_handoff_and_so_expires(self) -> None:
        call = self.client(MEMBER)
        call("register", "cache", "me", 2)
        self.begin(add=["new"])
        with self.throws(self.refused, "handoff"):
            call("leave")
        wait_until(lambda: self.member()["state"] == "expired", "it expires")

    def test_it_exits_promptly_without_close(self) -> None:
        first, second = self.following(ADMIN, keeps_copies=True), self.following(ADMIN)
        for call in [first, second]:
            call("watch")
            call("register", "cache", "me", 60)
        for call in [first, second]:
            began = time.monotonic()
            self.assertEqual(call.finish(), 0)
            self.assertLess(time.monotonic() - began, 2)
            if call is first:
                self.server.freeze()

    def test_a_frozen_server_shows_only_in_the_staleness(self) -> None:
        call, owner = self.following(), self.owner("key")
        self.assertLess(call("staleness"), 3)
        self.server.freeze()
        wait_until(lambda: call("staleness") > 3, "the copy is stale")
        began = time.monotonic()
        self.assertEqual(call("lookup", "key"), owner)
        self.assertLess(time.monotonic() - began, 1)

    def test_closing_leaves_the_followers_and_ends_every_call(self) -> None:
        call = self.following(ADMIN)
        wait_until(self.libraries, "it is listed")
        call("close")
        call("close")
        wait_until(lambda: not self.libraries(), "it is not listed")
        calls: list[Any] = [("lookup", "k"), ("list", "k", 2), ("many", "k"), ("holders", "k"), ("lookupNode", "k")]
        calls += [("version",), ("nodes",), ("node", "k"), ("staleness",), ("ring", "cache")]
        for words in [*calls, ("register", "cache", "me", 2)]:
            with self.subTest(words[0]), self.throws(self.closed, "closed"):
                call(*words)

    def test_no_short_lived_client_stays_listed_after_closing(self) -> None:
        def live_briefly(call: Driver) -> int:
            for _ in range(10):
                call("open", self.server.url, READER, None, 300)
                call("ring", "cache")
                # So that it has a report to make as it closes.
                self.put("cache", nodes=[f"node-{time.monotonic_ns()}"])
                call("close")
            return call.finish()

        children = [Driver(self, *self.driver) for _ in range(4)]
        with ThreadPoolExecutor() as threads:
            self.assertEqual(list(threads.map(live_briefly, children)), [0] * 4)
        self.assert_none_stays_listed()

    def test_nodes_have_their_fields(self) -> None:
        full = {"id": '节"点', "address": "10.0.0.1:80", "weight": 2.5, "zone": "é", "state": "up", "meta": {"k": "😀"}}
        plain = {"id": "b", "address": "b", "weight": 1, "zone": None, "state": "down", "meta": {}}
        call = self.following()
        self.assertEqual(call("lookupNode", "key")["id"], self.owner("key"))
        version = self.put("cache", nodes=[full, {"id": "b", "state": "down"}])
        wait_until(lambda: call("version") == version, "it has the change")
        self.assertCountEqual(call("nodes"), [full, plain])
        self.assertEqual([call("lookupNode", "key"), call("node", "b"), call("node", NODES[0])], [full, plain, None])

    def test_a_callback_sees_each_change_until_it_is_cancelled(self) -> None:
        call = self.following()
        call("watch")
        for nodes in [["a"], ["b"]]:
            self.put("cache", nodes=nodes)
            wait_until(lambda: call("heard")[-1:] == nodes, "it calls back")  # noqa: B023
        call("unwatch")
        call("watch")
        self.put("cache", nodes=["c"])
        wait_until(lambda: "c" in call("heard"), "the second callback is called")
        time.sleep(0.2)
        self.assertEqual(call("heard").count("c"), 1)

    def test_a_member_stays_up_until_it_stops(self) -> None:
        call = self.client(MEMBER)
        call("register", "cache", "me", 2)
        fields = {"address": "10.0.0.1:80", "weight": 2, "zone": "é", "meta": {"k": '"😀'}, "ttl_seconds": 2}
        self.assertEqual({name: self.member()[name] for name in fields}, fields)
        self.rest("DELETE", "cache", "/nodes/me")
        wait_until(self.member, "it registers again")
        call("stop")
        wait_until(lambda: self.member()["state"] == "expired", "it expires")

    def test_heartbeats_go_on_when_the_program_keeps_no_object(self) -> None:
        call = self.client(MEMBER)
        call("register", "cache", "me", 2)
        call("forget")
        version = self.rest("GET", "cache")["version"]
        time.sleep(4.5)
        self.assertEqual((self.member()["state"], self.rest("GET", "cache")["version"]), ("up", version))

    def test_a_member_leaves_at_once(self) -> None:
        call = self.client(MEMBER)
        call("register", "cache", "me", 60)
        self.assertEqual(self.member()["state"], "up")
        call("leave")
        call("leave")
        self.assertIsNone(self.member())

    def test_a_member_may_start_while_the_server_is_away(self) -> None:
        self.server.stop()
        self.client(MEMBER)("register", "cache", "me", 2)
        self.server.start()
        wait_until(self.member, "it is registered")

    def test_a_member_that_the_server_refuses_is_an_error(self) -> None:
        call = self.client(ADMIN)
        with self.throws("UnknownRing" + self.suffix):
            call("register", "missing", "me", 2)
        for node, ttl in [("", 2), ("\ud800", 2), ("me", 0), ("me", -1)]:
            with self.subTest(node=ascii(node), ttl=ttl), self.throws(self.bad_value):
                call("register", "cache", node, ttl)
