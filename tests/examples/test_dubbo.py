import unittest
from typing import Any

from support import URL, Program, Relay, ask, owners

COMMAND = ["java", "-cp", "java/build", "DubboProviders"]
# How each of the example's calls is printed, and the key that Dubbo makes of both its arguments.
CALLS = {"[alice, 42]": "alice42", "[bob, 7]": "bob7", "[carol, 1.5]": "carol1.5", "[dave, null]": "davenull"}
PROVIDERS = [f"10.0.0.{n}:20880" for n in range(10, 40)]
A, B, C = PROVIDERS[:3]
SERVICE = "com.acme.UserService"
NO_PROVIDERS = f"empty://10.0.0.9/{SERVICE}?category=providers"
RULES = [
    f"empty://10.0.0.9/{SERVICE}?category=configurators",
    f"empty://10.0.0.9/{SERVICE}?category=routers",
    f"override://0.0.0.0/{SERVICE}?category=configurators&timeout=500",
    f"override://0.0.0.0/{SERVICE}?timeout=500",
    f"absent://0.0.0.0/{SERVICE}?category=configurators&timeout=500",
    f"route://0.0.0.0/{SERVICE}?rule=%3D%3E+host+%21%3D+10.0.0.99",
    f"condition://0.0.0.0/{SERVICE}?category=routers",
    f"consumer://10.0.0.9/{SERVICE}?category=consumers",
]


def provider(address: str, query: str = "", protocol: str = "dubbo") -> str:
    return f"{protocol}://{address}/{SERVICE}?version=1.0&{query}"


def notification(providers: list[str], query: str = "") -> str:
    return " ".join(provider(address, query) for address in providers)


class DubboProviders(unittest.TestCase):
    def setUp(self) -> None:
        self.ring = f"blue/{SERVICE}:1.0.{self.id().rpartition('.')[2]}"

    def start(self, *notifications: str, consumer: str = "", url: str = URL) -> Program:
        return Program(self, [*COMMAND, self.ring, "find", consumer, *notifications], url)

    def ring_after(self, *notifications: str, consumer: str = "") -> Any:
        self.start(*notifications, consumer=consumer).output()
        return ask("GET", self.ring)

    def nodes_after(self, *notifications: str, consumer: str = "") -> list[str]:
        return [node["id"] for node in self.ring_after(*notifications, consumer=consumer)["nodes"]]

    def test_the_ring_follows_the_registry(self) -> None:
        reordered_with_a_repeat = [*reversed(PROVIDERS), PROVIDERS[0]]
        notifications = map(notification, [PROVIDERS, reordered_with_a_repeat, PROVIDERS[:10]])
        printed = self.start(*notifications, consumer="hash.arguments=0,1").output()

        expected = [
            f"{call} -> {owner}"
            for version in (1, 1, 2)
            for call, owner in zip(CALLS, owners(self.ring, list(CALLS.values()), version=version), strict=True)
        ]
        self.assertEqual(printed, expected)
        now = ask("GET", self.ring)
        self.assertEqual((now["algorithm"], now["version"]), ("dubbo", 2))
        self.assertEqual([node["id"] for node in now["nodes"]], PROVIDERS[:10])

    def test_a_notification_without_providers_changes_nothing(self) -> None:
        self.assertEqual(self.ring_after(notification([A, B]), "", *RULES)["version"], 1)

    def test_rules_may_come_before_the_providers(self) -> None:
        printed = self.start(RULES[0], provider(A, "hash.nodes=320")).output()
        self.assertEqual(printed, ["no provider", *(f"{call} -> {A}" for call in CALLS)])

    def test_only_providers_become_nodes(self) -> None:
        mixed = [*RULES, NO_PROVIDERS, provider(A), provider(B, "category=providers"), provider(C, "category=")]
        self.assertEqual(self.nodes_after(" ".join(mixed)), [A, B, C])

    def test_disabled_providers_are_left_out(self) -> None:
        on = ["disabled=false", "enabled=true", "enabled=TRUE", "enabled=", "disabled=1", "token.disabled=true"]
        off = ["disabled=true", "disabled=TRUE", "enabled=false", "enabled=1"]
        off += ["enabled=true&disabled=true", "enabled=false&disabled=false"]
        self.assertEqual(self.nodes_after(" ".join(map(provider, PROVIDERS, on + off))), PROVIDERS[: len(on)])

    def test_the_consumer_chooses_the_protocols(self) -> None:
        rest = provider(C, protocol="rest")
        every = " ".join([provider(A), provider(B, protocol="tri"), rest])
        self.assertEqual(self.nodes_after(every), [A, B, C])
        # Dubbo keeps the providers it has when none of a list is of its protocols.
        self.assertEqual(self.nodes_after(every, rest, consumer="protocol=dubbo,tri"), [A, B])

    def test_an_id_is_the_address_that_dubbo_hashes(self) -> None:
        ids = {
            f"admin:secret@{A}": A,
            f"admin:p@ss@{B}": B,
            "10.0.1.1": "10.0.1.1",
            "10.0.1.2:0": "10.0.1.2",
            "User_Service:20880": "User_Service:20880",
            "[2001:db8::1]:20880": "[2001:db8::1]:20880",
            "2001:db8:0:0:0:0:0:2:20880": "2001:db8:0:0:0:0:0:2:20880",
        }
        self.assertEqual(self.nodes_after(notification(list(ids))), sorted(ids.values()))

    def test_settings_rank_as_in_dubbo(self) -> None:
        for of_provider, of_consumer, expected in [
            ("", "", (160, [0])),
            ("hash.nodes=&hash.arguments=", "", (160, [0])),
            ("hash.nodes=322&hash.arguments=1,0", "", (322, [1, 0])),
            ("default.hash.nodes=40&default.hash.arguments=1&hash.arguments=2", "", (40, [2])),
            ("hash.nodes=40&find.hash.nodes=80&save.hash.arguments=1", "", (80, [0])),
            ("hash.nodes=40&find.hash.arguments=1", "hash.nodes=80&find.hash.arguments=0, 1", (80, [0, 1])),
            ("find.hash.nodes=40", "hash.nodes=80", (40, [0])),
        ]:
            with self.subTest(provider=of_provider, consumer=of_consumer):
                self.ring += "x"
                ring = self.ring_after(notification([A, B], of_provider), consumer=of_consumer)
                self.assertEqual((ring["points"], ring["arguments"]), expected)

    def test_the_first_enabled_address_gives_the_settings(self) -> None:
        urls = [provider(C, "hash.nodes=40"), provider(B, "hash.nodes=80"), provider(A, "hash.nodes=20&disabled=true")]
        self.assertEqual(self.ring_after(" ".join(urls))["points"], 80)

    def test_no_providers_empties_the_ring(self) -> None:
        for empty in [NO_PROVIDERS, f"empty://10.0.0.9/{SERVICE}", f"{RULES[0]} {NO_PROVIDERS}"]:
            with self.subTest(empty):
                self.assertEqual(self.nodes_after(provider(A), empty, consumer="protocol=dubbo"), [])

    def test_disabling_every_provider_empties_the_ring(self) -> None:
        for query in ["enabled=false", "disabled=true"]:
            with self.subTest(query):
                self.assertEqual(self.nodes_after(notification([A, B]), notification([A, B], query)), [])

    def test_an_emptied_ring_keeps_its_settings_and_fills_again(self) -> None:
        printed = self.start(provider(A, "hash.nodes=320"), NO_PROVIDERS, provider(B, "hash.nodes=320")).output()
        self.assertEqual(printed[len(CALLS) :], ["no provider", *(f"{call} -> {B}" for call in CALLS)])

    def test_the_first_provider_may_come_late(self) -> None:
        self.assertEqual(self.ring_after(NO_PROVIDERS, provider(A, "hash.nodes=320"))["points"], 320)

    def test_only_an_empty_list_is_forced(self) -> None:
        relay = Relay(self)
        self.start(provider(A), provider(B), NO_PROVIDERS, provider(C), url=relay.url).output()
        puts = b"".join(relay.sent_by_connection).split(b"PUT ")[1:]
        self.assertEqual([put.split()[0].partition(b"?")[2] for put in puts], [b"", b"", b"force=true", b""])

    def test_no_call_is_routed_by_a_list_that_was_refused(self) -> None:
        ask("PUT", self.ring, body={"algorithm": "dubbo", "nodes": ["stale:20880"]})
        for query, error in [
            ("hash.arguments=2", "409 remap_required"),
            ("hash.nodes=320", "409 remap_required"),
            ("hash.nodes=many", "NumberFormatException"),
        ]:
            with self.subTest(query):
                program = self.start(notification(PROVIDERS, query))
                program.errors.wait_for(error)
                self.assertEqual((program.exit_status(), program.out.take(1)), (1, []))
