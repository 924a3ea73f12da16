"""`import`, `apply` and `export`: the real proxy must do with the new file what it did with the old."""

import socket
import subprocess
from collections.abc import Callable

from peers import PASSWORD, Redis
from support import Process, free_port, until

from proxies import KEYS, Haproxy, HaproxyForTcp, Nginx, Proxy, ProxyCase, free_address


def reached_by_clients(proxy: Proxy) -> list[str]:
    """The server that each of some loopback addresses reaches."""

    def reached(client: str) -> str:
        with socket.create_connection((proxy.host, int(proxy.port)), 30, (client, 0)) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.makefile().read().splitlines()[-1]

    return [reached(f"127.0.{number}.9") for number in range(60)]


class RoundTrip(ProxyCase):
    def survives(self, kind: type[Proxy], text: str, ask: Callable[[Proxy], list[str]] = Proxy.reached) -> list[str]:
        self.file.write_text(text)
        before = ask(self.start(kind))
        self.assertGreater(len(set(before)), 1)
        self.adopt(self.output("import", self.file))
        # A ring file must carry it too.
        self.adopt(self.output("export", self.ring.name))
        self.output("export", self.ring.name, "--format", kind.format, "--out", self.file)
        self.address = free_address()
        self.assertEqual(ask(self.start(kind)), before)
        return before

    def backend(self, *lines: str) -> str:
        servers = [f"server s{number} {address} weight 9" for number, address in enumerate(self.servers(Haproxy, 3))]
        return "\n ".join([f"backend {self.ring.name}", "hash-type consistent", *lines, *servers]) + "\n"

    def test_nginxs_key(self) -> None:
        servers = "".join(f"server {address}; " for address in self.servers(Nginx, 3))
        self.survives(Nginx, f"upstream {self.ring.name} {{ hash '${{uri}}; #1' consistent; {servers}}}")
        done = self.ringway("export", self.ring.name, "--format", "nginx", "--key", "$uri")
        self.assert_refused(done, "leave out --key")

    def test_haproxys_key(self) -> None:
        self.survives(Haproxy, self.backend("balance uri depth 2"))

    def test_haproxy_by_source(self) -> None:
        reached = self.survives(HaproxyForTcp, self.backend("mode tcp", "balance source"), reached_by_clients)
        self.assertEqual(reached, self.expected([f"127.0.{number}.9" for number in range(60)]))
        self.assertIn("mode tcp", self.file.read_text())

    def test_twemproxys_protocol_and_database(self) -> None:
        server = Redis(self.stack)
        text = f"{self.ring.name}:\n  redis: true\n  redis_db: 3\n  servers:\n  - {server.address}:1\n"
        self.adopt(self.output("import", "-", given=text))
        flags = ["--format", "twemproxy", "--listen", self.address, "--extra", "-", "--out", self.file]
        self.assert_refused(self.ringway("export", self.ring.name, *flags, given="redis_db: 4"), "`redis_db`")
        self.output("export", self.ring.name, *flags, given=f"redis_db: 3\nredis_auth: {PASSWORD}")
        self.output("export", self.ring.name, *flags, given=f"redis_auth: {PASSWORD}")
        self.assertIn("redis_db: 3\n", self.file.read_text())
        Process(self.stack, "nutcracker", "-c", self.file, "-a", "127.0.0.1", "-s", free_port())
        client = ["redis-cli", "-p", self.address.partition(":")[2], "-a", PASSWORD, "SET", KEYS[0], "v"]
        until(lambda: subprocess.run(client, capture_output=True).stdout == b"OK\n")

    def test_a_file_with_another_key_is_a_remap_even_if_that_is_the_default(self) -> None:
        pool = f"upstream {self.ring.name} {{{{ hash {{}} consistent; server 10.0.0.1; }}}}".format
        self.adopt(self.output("import", "-", given=pool("$arg_room")))
        ring_file = self.output("import", "-", given=pool("$request_uri"))
        self.assertIn("--remap", self.ringway("apply", "-", given=ring_file).stderr)
        self.output("apply", "-", "--remap", given=ring_file)
        self.assertIn("$request_uri", self.output("export", self.ring.name, "--format", "nginx"))
