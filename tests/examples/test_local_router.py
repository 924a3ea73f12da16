import unittest

from support import READ_TOKEN, URL, Program, Relay, addresses, ask

NODES = [{"id": f"n{n}", "address": f"10.0.0.{n}:80"} for n in range(8)]
TAGGED = ["{a}1", "x{a}2", "{}{y}", "{open", "close}", "}{b}", "{{c}}"]
# These are the labels of points, so they land exactly on one, where >= and > differ.
ON_POINTS = [f"n{n}{separator}{point}" for n in range(8) for separator in ("", "-") for point in range(4)]
KEYS = ["", "缓存", *TAGGED, *ON_POINTS, *(f"user:{n}" for n in range(2000))]


class LocalRouter(unittest.TestCase):
    def start(self, ring: str, url: str = URL, **settings: object) -> Program:
        ask("PUT", ring, body={"nodes": NODES, **settings})
        return Program(self, ["python3", "python/local_router.py", ring], url, READ_TOKEN)

    def assert_catches_up(self, router: Program, ring: str) -> None:
        router.errors.wait_for(f"routing by version {ask('GET', ring)['version']}")
        wrong = set(zip(KEYS, router.answers_to(KEYS), strict=True))
        wrong -= set(zip(KEYS, addresses(ring, KEYS), strict=True))
        self.assertFalse(wrong)

    def test_it_gives_the_servers_answers(self) -> None:
        algorithms = ["ketama", "dubbo", "flexihash", "libmemcached", "nginx", "groupcache", "balanced"]
        rings: list[dict[str, str]] = [{"algorithm": algorithm} for algorithm in algorithms]
        rings += [{"algorithm": "flexihash", "hash": "md5"}, {"hash_tag": "{}"}]
        for number, settings in enumerate(rings):
            with self.subTest(settings):
                self.assert_catches_up(self.start(f"local/{number}", **settings), f"local/{number}")

    def test_it_refuses_a_key_hash_that_it_lacks(self) -> None:
        router = self.start("local/twemproxy", algorithm="twemproxy")
        router.errors.wait_for("twemproxy-fnv1a")
        self.assertEqual(router.exit_status(), 1)

    def test_it_follows_changes_and_routes_through_an_outage(self) -> None:
        ring, relay = "local/outage", Relay(self)
        router = self.start(ring, relay.url)
        self.assert_catches_up(router, ring)
        ask("PATCH", ring, "/nodes/n1", {"state": "down"})
        self.assert_catches_up(router, ring)

        before = addresses(ring, KEYS)
        relay.go_away()
        router.errors.wait_for("keeping the last circle")
        ask("DELETE", ring, "/nodes/n2")
        self.assertTrue(router.answers_to(KEYS) == before != addresses(ring, KEYS))
        relay.come_back()
        self.assert_catches_up(router, ring)

    def test_it_follows_a_ring_that_is_deleted_and_made_again(self) -> None:
        router = self.start("local/again")
        self.assert_catches_up(router, "local/again")
        ask("DELETE", "local/again")
        empty = ask("PUT", "local/again", body={"algorithm": "nginx"})
        router.errors.wait_for(f"routing by version {empty['version']}")
        self.assertEqual(router.answers_to(["a"]), ["no node is up"])
        ask("PUT", "local/again", body={"nodes": NODES})
        self.assert_catches_up(router, "local/again")
