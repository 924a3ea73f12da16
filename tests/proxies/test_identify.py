"""`identify`, on answers that other software gave."""

import hashlib
import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from proxies import KEYS, Envoy, Haproxy, Nginx, Proxy, ProxyCase, Twemproxy

VECTORS = Path(__file__).parent.parent / "vectors"


def samples_of(case: Any) -> dict[str, str]:
    """Those of the recorded answers that fit on a line."""
    lookups = [lookup for lookup in case["lookups"] if lookup.get("key") and lookup["nodes"]]
    return {lookup["key"]: lookup["nodes"][0] for lookup in lookups if lookup["key"].isprintable()}


class Identify(ProxyCase):
    def identify(
        self, servers: Iterable[str], samples: Iterable[tuple[str, str]], *flags: str
    ) -> subprocess.CompletedProcess[str]:
        (self.folder / "servers").write_text("\n".join(servers))
        given = "".join(f"{key}\t{server}\n" for key, server in samples)
        nodes = self.folder / "servers"
        return self.ringway("identify", "--nodes", nodes, "--name", self.ring.name, *flags, given=given)

    def recovers(self, *files: str) -> None:
        """From a few recorded answers, it finds a ring that gives the thousands recorded as a digest."""
        for file in files:
            with self.subTest(file):
                cases = json.loads((VECTORS / f"{file}.json").read_text())["cases"]
                case = next(
                    case
                    for case in cases
                    if 3 <= len(case["ring"]["nodes"]) <= 10 and "bulk" in case and len(samples_of(case)) >= 12
                )
                nodes, bulk = case["ring"]["nodes"], case["bulk"]
                servers = [f"{node['id']} weight={node.get('weight', 1)}" for node in nodes]
                done = self.identify(servers, samples_of(case).items())
                if "--algorithm" in done.stderr:
                    algorithm = case["ring"]["algorithm"]
                    self.assertIn(f"  {algorithm}: ", done.stderr)
                    done = self.identify(servers, samples_of(case).items(), "--algorithm", algorithm)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.adopt(done.stdout)
                keys = [f"{bulk['prefix']}{number}" for number in range(bulk["count"])]
                owners = "".join(f"{owner}\n" for owner in self.expected(keys))
                self.assertEqual(hashlib.sha256(owners.encode()).hexdigest(), bulk["sha256"], done.stdout)

    def test_recorded_memcached_clients(self) -> None:
        self.recovers("ketama", "libmemcached", "libmemcached-consistent", "pymemcache", "dalli", "modulo")

    def test_recorded_proxies(self) -> None:
        self.recovers("nginx", "haproxy", "twemproxy", "twemproxy-hashes", "envoy", "maglev")

    def test_other_recorded_software(self) -> None:
        self.recovers("dubbo", "flexihash", "groupcache", "rendezvous", "jump", "kafka")

    def finds(self, kind: type[Proxy], servers: list[str], algorithm: str) -> None:
        """It sees two keys in three, and must place the rest too."""
        proxy = self.start(kind)
        samples = [sample for number, sample in enumerate(zip(KEYS, proxy.reached(), strict=True)) if number % 3]
        done = self.identify(servers, samples)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertIn(f"algorithm: {algorithm}\n", done.stdout)
        self.adopt(done.stdout)
        self.assert_agrees(proxy, 3)

    def test_nginx_from_its_server_lines(self) -> None:
        a, b, c, d = self.servers(Nginx, 4)
        lines = [f"server {a} weight=2;", f"server {b} down;", f"server {c} max_fails=3;", f"server {d};"]
        self.file.write_text(f"upstream {self.ring.name} {{ hash $request_uri consistent; {' '.join(lines)} }}")
        self.finds(Nginx, lines, "nginx")

    def test_haproxy_from_its_server_lines(self) -> None:
        a, b, c = self.servers(Haproxy, 3)
        lines = [f"server a {a} weight 5", f"server b {b} id 9 weight 8", f"server c {c} weight 5"]
        head = [f"backend {self.ring.name}", "balance uri whole", "hash-type consistent wt6"]
        self.file.write_text("\n".join([*head, *lines, ""]))
        self.finds(Haproxy, lines, "haproxy")

    def test_twemproxy_from_its_server_lines(self) -> None:
        lines = [f"  - {address}:{n} shard-{n}" for n, address in enumerate(self.servers(Twemproxy, 3), 1)]
        head = [f"{self.ring.name}:", f"  listen: {self.address}", "  hash: fnv1a_32", "  servers:"]
        self.file.write_text("\n".join([*head, *lines]))
        self.finds(Twemproxy, lines, "twemproxy")

    def test_envoy_from_its_addresses(self) -> None:
        addresses = self.servers(Envoy, 3)
        places = [{"address": "127.0.0.1", "port_value": int(address.partition(":")[2])} for address in addresses]
        endpoints = [{"lb_endpoints": [{"endpoint": {"address": {"socket_address": place}}} for place in places]}]
        cluster = {
            "@type": "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            "name": self.ring.name,
            "lb_policy": "MAGLEV",
            "load_assignment": {"cluster_name": self.ring.name, "endpoints": endpoints},
        }
        self.file.write_text(json.dumps({"resources": [cluster]}))
        self.finds(Envoy, addresses, "maglev")

    def test_a_sample_that_many_algorithms_fit_gives_no_ring(self) -> None:
        self.assert_refused(self.identify(["a:1", "b:1"], [("x", "a:1"), ("y", "b:1")]), "too small")

    def test_one_wrong_sample_gives_the_nearest_miss(self) -> None:
        servers = ["a:1", "b:1", "c:1"]
        self.define("dalli", servers)
        owners = self.expected()
        owners[0] = next(server for server in servers if server != owners[0])
        done = self.identify(servers, zip(KEYS, owners, strict=True))
        self.assert_refused(done, "The nearest is dalli")
        self.assertIn("299 of 300", done.stderr)
