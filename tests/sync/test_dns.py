"""A real CoreDNS."""

import itertools
import socket

from peers import Web
from support import Case, Process, Ring, Sync, free_port, replace, scratch, until

SERVING = "file {zone} {{\n reload 50ms\n }}"
FAILING = "template ANY ANY {{\n rcode SERVFAIL\n }}"


class Dns(Case):
    def start(self, source: str, records: list[str], *flags: str) -> Sync:
        self.folder, self.port, self.serials = scratch(self.stack), free_port(), itertools.count(1)
        self.publish(records)
        self.configure(SERVING)
        self.coredns = Process(self.stack, "coredns", "-conf", self.folder / "Corefile")
        until(lambda: socket.create_connection(("127.0.0.1", self.port))).close()
        return self.sync("--from", source, "--dns-server", f"127.0.0.1:{self.port}", *flags, ring=self.ring)

    def configure(self, plugin: str) -> None:
        plugin = plugin.format(zone=self.folder / "zone")
        replace(self.folder / "Corefile", f"test:{self.port} {{\n bind 127.0.0.1\n {plugin}\n}}\n")

    def restart(self, plugin: str) -> None:
        self.coredns.kill()
        self.configure(plugin)
        self.coredns.start()

    def publish(self, records: list[str]) -> None:
        # The long TTL shows that no answer is cached.
        head = ["$ORIGIN test.", "$TTL 3600", f"@ SOA ns admin {next(self.serials)} 3600 3600 3600 3600"]
        replace(self.folder / "zone", "\n".join([*head, *records, ""]))

    def test_addresses_come_and_go(self) -> None:
        records = [f"cache A 127.0.1.{number}" for number in [1, 2, 10]]
        self.start("dns:alias.test:80", ["alias CNAME cache", "cache AAAA ::1", *records])
        self.ring.wait_for("127.0.1.1:80", "127.0.1.2:80", "127.0.1.10:80")
        self.publish(["alias CNAME cache", *records[1:]])
        self.assert_within(1, self.ring.wait_for("127.0.1.2:80", "127.0.1.10:80"))

    def test_ipv6_alone(self) -> None:
        self.start("dns:cache.test:80", ["cache AAAA ::1"])
        self.ring.wait_for("[::1]:80")

    def test_twemproxy_leaves_the_usual_port_out_of_an_id(self) -> None:
        self.ring = Ring(self.server, algorithm="twemproxy")
        self.start("dns:cache.test:11211", ["cache A 127.0.1.1"])
        self.assertEqual(until(lambda: self.ring.each("address")), {"127.0.1.1": "127.0.1.1:11211"})

    def test_srv_gives_the_best_priority_with_its_weights(self) -> None:
        self.start("srv:_mc._tcp.test", ["_mc._tcp SRV 1 2 81 A", "_mc._tcp SRV 1 4 82 b", "_mc._tcp SRV 2 1 83 spare"])
        self.assertEqual(until(lambda: self.ring.each("weight")), {"a.test:81": 2, "b.test:82": 4})

    def test_srv_targets_are_checked(self) -> None:
        good, bad = Web(self.stack), Web(self.stack)
        bad.status = 500
        records = ["web A 127.0.0.1", *(f"_web._tcp SRV 1 50 {web.port} web" for web in [good, bad])]
        self.start("srv:_web._tcp.test", records, "--check", "http:/health")
        self.assertEqual(until(lambda: self.ring.each("weight")), {f"web.test:{good.port}": 1})
        self.assertGreater(bad.requests, 0)

    def test_300_records_all_arrive_in_one_version(self) -> None:
        records = [f"cache A 127.0.{1 + number // 200}.{1 + number % 200}" for number in range(300)]
        records += [f"_mc._tcp SRV 1 1 80 cache-{number}" for number in range(300)]
        self.start("dns:cache.test:80", records)
        other = Ring(self.server)
        self.sync("--from", "srv:_mc._tcp.test", "--dns-server", f"127.0.0.1:{self.port}", ring=other)
        self.assertEqual((len(until(self.ring.up)), len(until(other.up))), (300, 300))
        self.assert_quiet(2)

    def test_trouble_changes_nothing(self) -> None:
        records = ["cache A 127.0.1.1", "cache A 127.0.1.2"]
        sync = self.start("dns:cache.test:80", records, "--patience-seconds", "0", "--interval", "0.5")
        self.ring.wait_for("127.0.1.1:80", "127.0.1.2:80")
        self.assert_harmless(sync, lambda: self.publish([]), "there is no name")
        self.assert_harmless(sync, lambda: self.publish(["cache TXT nothing"]), "lists no node")
        self.assert_harmless(sync, lambda: self.restart(FAILING), "Server Failure")
        self.assert_harmless(sync, self.coredns.kill, "cannot look up")
        self.publish(records[:1])
        self.restart(SERVING)
        self.ring.wait_for("127.0.1.1:80")
