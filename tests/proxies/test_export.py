"""`export --format`, with the real proxies."""

import json
import subprocess
import time

from peers import PASSWORD, Redis
from support import Process, Ring, Ringway, free_port, until

from proxies import KEYS, Envoy, Haproxy, HaproxyForTcp, Nginx, Proxy, ProxyCase, Twemproxy, free_address, start_web

# Each is also the name of an algorithm that it can express.
FORMATS = ["nginx", "haproxy", "twemproxy", "envoy"]
# Each would end a word, a line or a block in some configuration, or run a command in a shell.
SYNTAX = ["a:1; include b", "a:1 backup", "a:1}", "a:1#", 'a:1"', "a:1\\", "${HOME}:1", "$(touch ran):1", "`touch ran`"]


class Placement(ProxyCase):
    def flags(self, kind: type[Proxy]) -> list[str]:
        return ["--format", kind.format, *(["--listen", self.address] if kind is Twemproxy else [])]

    def export_and_start(self, kind: type[Proxy]) -> Proxy:
        self.output("export", self.ring.name, *self.flags(kind), "--out", self.file)
        return self.start(kind)

    def follows(self, kind: type[Proxy], algorithm: str, **settings: object) -> None:
        server = Ringway(self.stack)
        self.ring = Ring(server)
        addresses = [*self.servers(kind, 4), kind.start_server(self.stack, str(self.folder / "socket"))]
        if kind is Nginx:
            ids = addresses = [*addresses[:4], f"unix:{addresses[4]}"]
        else:
            ids = ["7", "2", "30", "4", "11"]
        nodes = [
            {"id": id, "address": address, "weight": weight, "state": "down" if weight == 4 else "up"}
            for id, address, weight in zip(ids, addresses, [1, 3, 4, 2, 2], strict=True)
        ]
        self.define(algorithm, nodes[:4], **settings)
        proxy = self.export_and_start(kind)
        self.assert_agrees(proxy, 3)

        watcher = self.watch(*self.flags(kind), *(["--exec", proxy.reload] if proxy.reload else []))
        until(lambda: "wrote" in watcher.log())
        nodes[0]["state"], nodes[1]["weight"], nodes[2]["state"] = "down", 2, "up"
        self.ring.call("PUT", "?force=true", {"algorithm": algorithm, "nodes": nodes, **settings})
        self.assert_agrees(proxy, 4)

        expected, written = self.expected(), self.file.read_text()
        server.kill()
        until(lambda: "Keeping" in watcher.log())
        self.assertEqual((proxy.reached(), self.file.read_text()), (expected, written))

        server.start()
        until(lambda: self.ring.version())
        self.ring.patch(ids[0], state="up")
        self.assert_agrees(proxy, 5)

    def test_nginx(self) -> None:
        self.follows(Nginx, "nginx")

    def test_haproxy(self) -> None:
        self.follows(Haproxy, "haproxy")

    def test_twemproxy(self) -> None:
        self.follows(Twemproxy, "twemproxy", hash="murmur", hash_tag="()")

    def test_twemproxys_modula(self) -> None:
        self.follows(Twemproxy, "twemproxy-modula", hash="jenkins")

    def test_envoy(self) -> None:
        self.follows(Envoy, "envoy", min_ring_size=300)

    def test_maglev(self) -> None:
        self.follows(Envoy, "maglev", table_size=1009)

    def test_extra_settings_reach_the_proxy_and_move_no_key(self) -> None:
        cases: list[tuple[type[Proxy], str, str]] = [
            (Nginx, "keepalive 16;\r\n\r\n  zone web 64k; # shared\r\n", "keepalive 16;"),
            (Haproxy, "timeout server 9s\ndefault-server maxconn 7", "maxconn 7"),
            (Twemproxy, "---\n  timeout: 9000\r  preconnect: true\n", "timeout: 9000"),
            (Envoy, "connect_timeout: 9s\nignore_health_on_host_removal: true", 'removal": true'),
        ]
        for kind, extra, written in cases:
            with self.subTest(kind.format):
                self.address, servers = free_address(), self.servers(kind, 3)
                nodes = [{"id": str(id), "address": address} for id, address in enumerate(servers, 1)]
                self.define(kind.format, servers if kind is Nginx else nodes)
                flags = [*self.flags(kind), "--extra", "-", "--out", self.file]
                self.output("export", self.ring.name, *flags, given=extra)
                self.assertIn(written, self.file.read_text())
                self.assert_agrees(self.start(kind), 3)

    def test_twemproxy_before_redis_with_a_password(self) -> None:
        servers = [Redis(self.stack) for _ in range(3)]
        self.define("twemproxy", [server.address for server in servers])
        flags = [*self.flags(Twemproxy), "--redis", "--extra", "-", "--out", self.file]
        self.output("export", self.ring.name, *flags, given=f"redis_auth: {PASSWORD}")
        Process(self.stack, "nutcracker", "-c", self.file, "-a", "127.0.0.1", "-s", free_port())
        client = ["redis-cli", "-p", self.address.partition(":")[2], "-a", PASSWORD]
        pairs = [word for key in KEYS for word in [key, "v"]]
        until(lambda: subprocess.run([*client, "MSET", *pairs], capture_output=True).stdout == b"OK\n")
        held = {key: server.address for server in servers for key in server.run("KEYS *")}
        self.assertEqual([held[key] for key in KEYS], self.expected())

    def test_each_of_haproxys_hashes(self) -> None:
        nodes = [{"id": str(id), "address": address} for id, address in enumerate(self.servers(Haproxy, 3), 1)]
        for hash, avalanche in [("djb2", True), ("wt6", False), ("crc32", False), ("sdbm", False)]:
            self.address = free_address()
            self.define("haproxy", nodes, hash=hash, avalanche=avalanche)
            self.assert_agrees(self.export_and_start(Haproxy), 3)

    def test_haproxy_hashes_the_default_key_under_defaults_for_tcp(self) -> None:
        nodes = [{"id": str(id), "address": address} for id, address in enumerate(self.servers(Haproxy, 3), 1)]
        self.define("haproxy", nodes)
        self.assert_agrees(self.export_and_start(HaproxyForTcp), 3)

    def test_envoy_sees_an_export_through_a_link(self) -> None:
        a, b = self.servers(Envoy, 2)
        (self.folder / "elsewhere").mkdir()
        self.file.symlink_to("elsewhere/real.json")
        self.define("envoy", [a])
        proxy = self.export_and_start(Envoy)
        self.ring.call("PUT", "?force=true", {"nodes": [a, b]})
        self.output("export", self.ring.name, "--format", "envoy", "--out", self.file)
        self.assert_agrees(proxy, 2)
        self.assertEqual(str(self.file.readlink()), "elsewhere/real.json")

    def starts_empty(self, kind: type[Proxy]) -> None:
        self.define(kind.format, [])
        self.output("export", self.ring.name, *self.flags(kind), "--out", self.file)
        proxy = self.export_and_start(kind)
        self.watch(*self.flags(kind), *(["--exec", proxy.reload] if proxy.reload else []))
        servers = self.servers(kind, 2)
        nodes = [{"id": str(id), "address": address} for id, address in enumerate(servers, 1)]
        self.ring.call("PUT", "?force=true", {"nodes": servers if kind is Nginx else nodes})
        self.assert_agrees(proxy, 2)

    def test_nginx_starts_on_an_empty_ring(self) -> None:
        self.starts_empty(Nginx)

    def test_haproxy_starts_on_an_empty_ring(self) -> None:
        self.starts_empty(Haproxy)

    def test_twemproxy_starts_on_an_empty_ring(self) -> None:
        self.starts_empty(Twemproxy)

    def test_envoy_starts_on_an_empty_ring(self) -> None:
        self.starts_empty(Envoy)

    def test_nginx_keeps_to_the_circle_when_most_nodes_are_down(self) -> None:
        down = [{"id": free_address(), "state": "down"} for _ in range(40)]
        self.define("nginx", [*down, *self.servers(Nginx, 2)])
        self.assert_agrees(self.export_and_start(Nginx), 2)

    def test_nginx_lists_a_down_node_that_hides_anothers_point(self) -> None:
        hider, hidden = "127.0.21.182:21889", start_web(self.stack, "127.0.21.244:21882")
        # The ports are fixed, so that the same keys fall on the shared point in every run.
        other, keys = start_web(self.stack, "127.0.21.249:21882"), [f"/{number}" for number in range(20_000)]
        self.define("nginx", [hidden, other])
        without = self.expected(keys)
        self.define("nginx", [{"id": hider, "state": "down"}, hidden, other])
        keys = [key for key, old, new in zip(keys, without, self.expected(keys), strict=True) if old != new]
        self.assertTrue(keys)
        self.assertEqual(self.export_and_start(Nginx).reached(keys), self.expected(keys))
        self.assertIn(f"server {hider} down;", self.file.read_text())

    def shares_an_address(self, kind: type[Proxy]) -> None:
        a, b = self.servers(kind, 2)
        self.define(kind.format, [{"id": str(id), "address": address} for id, address in enumerate([a, b, a], 1)])
        self.assert_agrees(self.export_and_start(kind), 2)

    def test_two_nodes_at_one_address(self) -> None:
        for kind in [Haproxy, Twemproxy, Envoy]:
            with self.subTest(kind.format):
                self.address = free_address()
                self.shares_an_address(kind)

    def test_a_dead_servers_keys_go_to_the_others_and_no_other_key_moves(self) -> None:
        for kind in [Nginx, Haproxy, Envoy]:
            with self.subTest(kind.format):
                self.address, dead, live = free_address(), free_address(), self.servers(kind, 3)
                nodes = [{"id": str(id), "address": address} for id, address in enumerate([dead, *live], 1)]
                self.define(kind.format, [dead, *live] if kind is Nginx else nodes)
                self.assertIn(dead, expected := self.expected())
                for owner, reached in zip(expected, self.export_and_start(kind).reached(), strict=True):
                    self.assertIn(reached, live if owner == dead else [owner])

    def takes_any_id(self, kind: type[Proxy], ids: list[str]) -> None:
        nodes = [{"id": id, "address": address} for id, address in zip(ids, self.servers(kind, len(ids)), strict=True)]
        self.define(kind.format, nodes)
        self.assert_agrees(self.export_and_start(kind), len(ids))

    def test_to_envoy_an_id_with_syntax_is_only_an_id(self) -> None:
        self.takes_any_id(Envoy, SYNTAX)

    def test_to_twemproxy_an_id_with_syntax_is_only_an_id(self) -> None:
        self.takes_any_id(Twemproxy, [id.replace(" ", "") for id in SYNTAX])


class Refusals(ProxyCase):
    def refuses(self, format: str, cause: str) -> None:
        self.file.write_text("good")
        for flags in [[], ["--out", self.file]]:
            self.assert_refused(self.ringway("export", self.ring.name, "--format", format, *flags), cause)
        self.assertEqual(self.file.read_text(), "good")

    def test_a_ring_that_the_format_cannot_express(self) -> None:
        node = {"id": "1", "address": "127.0.0.1:1"}
        cases: list[tuple[str, list[object], dict[str, object], str]] = [
            ("nginx", [node], {}, "the id must be that address"),
            ("nginx", ["127.0.0.1:1"], {"hash_tag": "{}"}, "hash_tag"),
            ("nginx", [{"id": "127.0.0.1:1", "state": "down"}], {}, "no node that is up"),
            ("haproxy", ["1"], {}, "an address with a port"),
            ("haproxy", [node], {"hash_key": "id-3.0"}, "id-3.0"),
            ("haproxy", [node | {"id": "127.0.0.2"}], {"hash_key": "addr"}, "must agree with its id"),
            ("twemproxy", [node | {"id": "a b"}], {}, "no spaces"),
            ("envoy", ["localhost:1"], {}, "an IP address and a port"),
        ]
        for format, nodes, settings, cause in cases:
            with self.subTest(cause):
                self.define(format, nodes, **settings)
                self.refuses(format, cause)

    def test_another_algorithm(self) -> None:
        self.define("ketama", ["127.0.0.1:1"])
        for format in FORMATS:
            self.refuses(format, "its algorithm is ketama")
        watcher = self.watch("--format", "nginx")
        self.assertEqual((watcher.popen.wait(30), self.file.read_text()), (1, "good"))

    def test_an_address_with_syntax(self) -> None:
        for format in FORMATS:
            for text in SYNTAX:
                with self.subTest(format=format, text=text):
                    self.define(format, [{"id": text if format == "nginx" else "1", "address": text}])
                    self.assert_refused(self.ringway("export", self.ring.name, "--format", format), "address must be")

    def test_an_id_with_syntax_beside_a_plain_address(self) -> None:
        for text in SYNTAX:
            self.define("nginx", [{"id": text, "address": "a:1"}])
            self.assert_refused(self.ringway("export", self.ring.name, "--format", "nginx"), "the id must be")
            with self.assertRaisesRegex(AssertionError, '"status":4'):
                self.define("haproxy", [{"id": text, "address": "a:1"}])

    def test_extra_settings_that_could_move_keys(self) -> None:
        for format, extra, cause in [
            ("nginx", "server 127.0.0.1:2;", "would change where keys go"),
            ("nginx", "least_conn;", "would change where keys go"),
            ("nginx", "backup {", "with --extra"),
            ("haproxy", "hash-type consistent djb2", "would change where keys go"),
            ("nginx", "zone web 64k;\nkeepalive 32", "line 2: `keepalive` lacks its semicolon"),
            ("nginx", "hash $host consistent;", "`hash` would change where keys go"),
            ("nginx", "} upstream other {", "out of place"),
            ("haproxy", "balance uri", "line 1: `balance` would change where keys go"),
            ("haproxy", "default-server check disabled", "`disabled` would change where keys go"),
            ("haproxy", "mode tcp", "needs `mode http`"),
            ("haproxy", "stick on src", "`stick`"),
            ("twemproxy", "auto_eject_hosts: true", "`auto_eject_hosts` would have twemproxy move"),
            ("twemproxy", "redis: true", "set by --redis"),
            ("twemproxy", "hash_tag: '{}'", "would change where keys go"),
            ("envoy", "lbPolicy: RANDOM", "`lbPolicy`"),
            ("envoy", "- connect_timeout", "not a map"),
        ]:
            with self.subTest(extra):
                self.define(format, [{"id": "127.0.0.1:1" if format == "nginx" else "1", "address": "127.0.0.1:1"}])
                done = self.ringway("export", self.ring.name, "--format", format, "--extra", "-", given=extra)
                self.assert_refused(done, cause)

    def test_a_key_with_syntax(self) -> None:
        self.assert_refused(self.ringway("export", "web", "--format", "nginx", "--key", 'a"; b'), "one word", 2)


class Watching(ProxyCase):
    def setUp(self) -> None:
        super().setUp()
        self.define("envoy", [{"id": "a", "address": "127.0.0.1:1"}])
        self.runs, self.broken = self.folder / "runs", self.folder / "broken"
        command = f'cd {self.folder}; echo "$# $(env)" >given; echo >>runs; [ ! -e broken ]'
        self.watcher = self.watch("--format", "envoy", "--exec", command)
        until(lambda: "wrote" in self.watcher.log())

    def reloads(self) -> int:
        return len(self.runs.read_text())

    def weight(self) -> int:
        [cluster] = json.loads(self.file.read_text())["resources"]
        return int(cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["load_balancing_weight"])

    def test_a_burst_is_folded_and_the_file_is_always_whole(self) -> None:
        started = time.monotonic()
        for weight in range(2, 41):
            self.ring.call("PATCH", "/nodes/a?force=true", {"weight": weight})
            self.assertLessEqual(self.weight(), weight)
        until(lambda: self.weight() == 40)
        self.assertLessEqual(self.reloads(), 3 + time.monotonic() - started)

    def test_a_change_that_the_proxy_need_not_know_makes_no_reload(self) -> None:
        self.ring.patch("a", meta={"rack": "7"})
        time.sleep(3)
        self.assertEqual(self.reloads(), 1)

    def fail_a_reload(self) -> None:
        self.broken.touch()
        self.ring.patch("a", weight=2)
        until(lambda: "the command failed" in self.watcher.log())
        self.assertEqual(self.weight(), 1)

    def test_a_failed_reload_puts_back_the_last_good_file_and_is_retried(self) -> None:
        self.fail_a_reload()
        self.broken.unlink()
        until(lambda: self.watcher.log().count("wrote") == 2)
        self.assertEqual(self.weight(), 2)

    def test_a_failed_reload_is_retried_even_if_the_change_is_undone(self) -> None:
        """A restart that failed may have left the proxy stopped."""
        self.fail_a_reload()
        self.ring.patch("a", weight=1)
        self.broken.unlink()
        until(lambda: self.watcher.log().count("wrote") == 2, 10)
        self.assertEqual(self.weight(), 1)

    def test_a_node_that_cannot_be_written_keeps_the_file_until_it_goes(self) -> None:
        self.ring.call("PUT", "/nodes/b", {"address": "127.0.0.1:2; b"})
        self.ring.patch("a", weight=2)
        until(lambda: 'node "b"' in self.watcher.log())
        self.assertEqual((self.weight(), self.reloads()), (1, 1))
        self.ring.call("DELETE", "/nodes/b")
        until(lambda: self.weight() == 2)

    def test_a_ring_that_empties_keeps_the_file(self) -> None:
        self.ring.call("PUT", "?force=true", {"nodes": []})
        until(lambda: "no node that is up" in self.watcher.log())
        self.assertEqual((self.weight(), self.reloads()), (1, 1))

    def test_the_shell_is_given_nothing_of_the_ring_and_no_token(self) -> None:
        nodes = [{"id": id, "address": f"127.0.0.1:{port}"} for port, id in enumerate(SYNTAX, 1)]
        self.ring.call("PUT", "?force=true", {"algorithm": "envoy", "nodes": nodes})
        until(lambda: self.watcher.log().count("wrote") == 2)
        self.assertIn("touch ran", self.file.read_text())
        given = (self.folder / "given").read_text()
        self.assertRegex(given, "^0 ")
        self.assertNotRegex(given, "touch|RINGWAY_TOKEN")
        self.assertFalse((self.folder / "ran").exists())
