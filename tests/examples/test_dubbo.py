import unittest

from support import Program, ask, owners

COMMAND = ["java", "-cp", "java/build", "DubboProviders"]
# How each of the example's calls is printed, and the key that Dubbo makes of it.
CALLS = {"[alice, 42]": "alice42", "[bob, 7]": "bob7", "[carol, 1.5]": "carol1.5", "[dave, null]": "davenull"}
PROVIDERS = [f"10.0.0.{n}:20880" for n in range(10, 40)]


def notification(providers: list[str]) -> str:
    return " ".join(f"dubbo://{provider}/com.acme.UserService?version=1.0" for provider in providers)


class DubboProviders(unittest.TestCase):
    def test_the_ring_follows_the_registry(self) -> None:
        ring = "blue/com.acme.UserService:1.0.find"
        reordered_with_a_repeat = [*reversed(PROVIDERS), PROVIDERS[0]]
        notifications = map(notification, [PROVIDERS, reordered_with_a_repeat, PROVIDERS[:10]])
        printed = Program(self, [*COMMAND, ring, *notifications]).output()

        expected = [
            f"{call} -> {owner}"
            for version in (1, 1, 2)
            for call, owner in zip(CALLS, owners(ring, list(CALLS.values()), version=version), strict=True)
        ]
        self.assertEqual(printed, expected)
        now = ask("GET", ring)
        self.assertEqual((now["algorithm"], now["version"]), ("dubbo", 2))
        self.assertEqual([node["id"] for node in now["nodes"]], PROVIDERS[:10])

    def test_an_empty_notification_empties_the_ring(self) -> None:
        program = Program(self, [*COMMAND, "emptied", notification(PROVIDERS), "empty://10.0.0.9/com.acme.UserService"])
        program.errors.wait_for("409 no_nodes")
        self.assertEqual(ask("GET", "emptied")["nodes"], [])

    def test_no_call_is_routed_by_a_list_that_was_refused(self) -> None:
        ask("PUT", "taken", body={"algorithm": "dubbo", "arguments": [2], "nodes": ["stale:20880"]})
        program = Program(self, [*COMMAND, "taken", notification(PROVIDERS)])
        program.errors.wait_for("409 remap_required")
        self.assertEqual((program.exit_status(), program.out.take(1)), (1, []))
