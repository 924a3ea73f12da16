"""What every library must do on a data ring. Each language's tests inherit these."""

from typing import Any

from harness import ADMIN, MEMBER, Driver
from library import WithLibrary
from servers import wait_until

KEYS = [f"user:{n}" for n in range(40)]


class Contract(WithLibrary):
    def follow_data_ring(self, token: str, *nodes: object, copies: int = 2) -> Driver:
        self.ring_name = "store"
        self.put("store", mode="data", nodes=nodes, copies=copies)
        return self.following(token)

    def follow_with_a_holder(self, copies: int) -> Driver:
        """The holder is `me`, and the library sends its heartbeats."""
        me = {"id": "me", "address": "10.0.0.1:80", "weight": 2, "zone": "é", "ttl_seconds": 60}
        call = self.follow_data_ring(MEMBER, "a", "b", me, copies=copies)
        call("register", "store", "me", 60)
        return call

    def wait_for_state(self, call: Driver, state: str | None) -> None:
        wait_until(lambda: (call("node", "me") or {}).get("state") == state, f"the library sees it as {state}")

    def holders(self, call: Driver) -> list[tuple[list[str], list[str]]]:
        """`read` and `write` for each key, once they are known to be those of REST."""
        version = self.rest("GET", "store")["version"]
        wait_until(lambda: call("version") == version, "it has the newest version")
        found: list[Any] = [call("holders", key) for key in KEYS]
        self.assertEqual(found, [self.rest("GET", "store", "/holders", key=key) for key in KEYS])
        self.assertEqual(call("many", *KEYS), [holders["read"][0] for holders in found])
        return [(holders["read"], holders["write"]) for holders in found]

    def test_an_expired_holder_stays_in_write_and_leaves_read(self) -> None:
        call = self.follow_with_a_holder(copies=2)
        before = self.holders(call)
        self.assertIn("me", [read[0] for read, _ in before])
        call("leave")
        self.wait_for_state(call, "expired")
        without_it = [([node for node in write if node != "me"], write) for _, write in before]
        self.assertEqual(self.holders(call), without_it)
        call("register", "store", "me", 60)
        self.wait_for_state(call, "up")
        self.assertEqual(self.holders(call), before)

    def test_nobody_stands_in_for_an_only_holder_that_has_expired(self) -> None:
        call = self.follow_with_a_holder(copies=1)
        before = self.holders(call)
        self.assertIn((["me"], ["me"]), before)
        call("leave")
        self.wait_for_state(call, "expired")
        self.assertEqual(self.holders(call), before)

    def test_a_pending_node_holds_nothing_until_a_handoff_adds_it(self) -> None:
        call = self.follow_data_ring(MEMBER, "a", "b", "c")
        before = self.holders(call)
        call("register", "store", "me", 60)
        self.wait_for_state(call, "pending")
        self.assertCountEqual([node["id"] for node in call("nodes")], ["a", "b", "c", "me"])
        self.assertCountEqual(call("list", "key", 4), ["a", "b", "c"])
        self.assertEqual(self.holders(call), before)

        self.begin(add=["me"])
        copying = self.holders(call)
        self.assertEqual([read for read, _ in copying], [read for read, _ in before])
        self.assertTrue(any("me" in write for _, write in copying))
        for _ in range(3):
            self.step()
        self.assertTrue(any("me" in read for read, _ in self.holders(call)))
        self.assertEqual([call("node", "me")[field] for field in ["state", "address"]], ["up", "10.0.0.1:80"])

    def test_a_pending_node_leaves_at_once(self) -> None:
        call = self.follow_data_ring(MEMBER, "a", "b")
        call("register", "store", "me", 60)
        self.wait_for_state(call, "pending")
        call("leave")
        self.wait_for_state(call, None)

    def test_a_registration_that_would_move_keys_has_its_own_error(self) -> None:
        # The driver registers with another weight.
        call = self.follow_data_ring(ADMIN, "a", "b", {"id": "me", "address": "10.0.0.1:80", "ttl_seconds": 60})
        before = self.holders(call)
        with self.throws("HandoffRequired" + self.suffix, "ringway handoff run"):
            call("register", "store", "me", 60)
        self.assertEqual(self.holders(call), before)

    def test_an_unconfirmed_ring_refuses_holders(self) -> None:
        call = self.follow_data_ring(ADMIN, "a", "b", "c")
        before = self.holders(call)
        self.rest("DELETE", "store", force="true")
        self.rest("POST", "store", "/rollback", {"version": 1})
        unconfirmed = "RingUnconfirmed" + self.suffix
        wait_until(lambda: self.fails(call, "holders", "key") == unconfirmed, "it has the undeleted ring")
        for each in [call, self.following()]:
            with self.throws(unconfirmed, "store.*ringway ring confirm"):
                each("holders", "key")
            self.assertEqual(each("many", *KEYS), [read[0] for read, _ in before])
        self.rest("POST", "store", "/confirm")
        wait_until(lambda: not self.fails(call, "holders", "key"), "it is confirmed")
        self.assertEqual(self.holders(call), before)

    def test_both_lists_are_whole_for_any_number_of_copies(self) -> None:
        call = self.client()
        # On each side of what Java's first array holds.
        for copies in [7, 8, 9]:
            ring = f"copies-{copies}"
            self.put(ring, mode="data", nodes=list("abcdefghij"), copies=copies)
            call("ring", ring)
            holders = call("holders", "key")
            self.assertEqual(holders, self.rest("GET", ring, "/holders", key="key"))
            self.assertEqual((len(holders["read"]), len(holders["write"])), (copies, copies))
