"""`import`: the real proxy runs the same file, and must agree with the ring."""

import random

from proxies import Haproxy, Nginx, Proxy, ProxyCase, Twemproxy, free_address, start_memcached, start_web


class Import(ProxyCase):
    def agrees(self, kind: type[Proxy], text: str, servers: int) -> str:
        self.file.write_text(text)
        ring_file = self.output("import", self.file)
        self.adopt(self.output("import", self.file, "--pool", self.ring.name))
        self.assert_agrees(self.start(kind), servers)
        return ring_file

    def test_nginx(self) -> None:
        a, b, c, d = self.servers(Nginx, 4)
        socket = start_web(self.stack, str(self.folder / "socket"))
        text = f"""
            # upstream old {{ server {a}; }}
            log_format brief '$remote_addr "upstream x {{" # not a comment';
            map $http_upgrade $upgrade {{ default upgrade; '' close; }}
            upstream plain {{ least_conn; server {a}; server {b} backup; }}
            upstream {self.ring.name}
            {{
                zone pool 64k;
                server {a} weight=3 max_fails=2 fail_timeout=5s;  # it's the big one
                # server {free_address()};
                server "{b}"; server {c} down;
                server {d}
                    weight=2;
                server unix:{socket};
                hash ${{request_uri}} consistent;
                keepalive 16;
            }}
            upstream other {{ hash $host consistent; server {a}; }}
        """
        self.assertRegex(self.agrees(Nginx, text, 4), rf"(?s)^(?!.*plain).*name: {self.ring.name}\n.*name: other\n")

    def test_haproxy_with_named_defaults_and_numeric_ids(self) -> None:
        a, b, c, d, e, f = self.servers(Haproxy, 6)
        text = f"""
            defaults common
                mode http
                timeout connect 2s
                timeout client 30s
                timeout server 30s
                hash-type consistent djb2 avalanche
                default-server weight 4
            defaults hashed from common
                balance uri whole
            defaults plain from common
                balance roundrobin
            backend static
                server s {a}
            backend {self.ring.name} from hashed  # the cache
                http-request set-header X-Note "server x # y"
                server a {a} cookie backup
                server b {b} id 3 weight 9
                # server gone {free_address()}
                server c {c} disabled
                default-server weight 2 maxconn 50
                server d {d}
                server e {e} id 1
                server f {f} weight 0
        """
        self.assertNotIn("static", self.agrees(Haproxy, text.rstrip(" "), 4))

    def test_haproxy_with_the_last_defaults_and_a_listen_section(self) -> None:
        servers = "".join(f"\tserver s{n} {address} weight 10\n" for n, address in enumerate(self.servers(Haproxy, 4)))
        defaults = "defaults\n\tmode http\n\ttimeout connect 2s\n\ttimeout client 30s\n\ttimeout server 30s\n"
        text = (
            f"{defaults}\thash-type consistent wt6\n{defaults}\thash-type consistent crc32\n"
            f"listen {self.ring.name}\n\tbind {free_address()}\n\tbalance hash pathq\n{servers}"
        )
        self.assertIn("hash: crc32\navalanche: false\n", self.agrees(Haproxy, text, 4))

    def test_twemproxy_with_unnamed_servers_and_a_socket(self) -> None:
        a, b = self.servers(Twemproxy, 2)
        # It leaves this port out of what it hashes.
        usual = start_memcached(self.stack, f"127.{random.randrange(1, 255)}.{random.randrange(255)}.1:11211")
        socket = start_memcached(self.stack, str(self.folder / "socket"))
        text = f"""
            # The sessions.
            {self.ring.name}:
              listen: {self.address}
              timeout: 4000
              servers:
               - {a}:1
               - "{b}:3"  # the big one
               - {usual}:2
               - {socket}:2
        """
        self.agrees(Twemproxy, text, 4)

    def test_twemproxy_with_names_a_tag_and_other_pools(self) -> None:
        a, b, c = self.servers(Twemproxy, 3)
        text = f"""
            any:
              listen: {free_address()}
              distribution: random
              servers:
               - {a}:1
            {self.ring.name}:
              listen: {self.address}
              hash: crc32a
              hash_tag: "()"
              distribution: ketama
              auto_eject_hosts: true
              servers:
               - {a}:1 007
               - {b}:2 shard:11211
               - {c}:1 c
        """
        self.assertNotIn("name: any", self.agrees(Twemproxy, text, 3))

    def test_twemproxys_ipv6_addresses_can_be_exported_again(self) -> None:
        self.adopt(self.output("import", "-", given=f'{self.ring.name}:\n  servers:\n  - "::1:7001:2"\n'))
        exported = self.output("export", self.ring.name, "--format", "twemproxy", "--redis")
        self.assertRegex(exported, '(?s)redis: true.*- "::1:7001:2 ::1:7001"')

    def test_what_cannot_be_reproduced_is_refused_by_name(self) -> None:
        nginx = "upstream web {{\n server a:1;\n {}\n}}".format
        haproxy = "backend web\n balance uri\n hash-type consistent\n server a a:1\n {}\n".format
        twemproxy = "web:\n  servers:\n  - a:1:1\n  {}\n".format
        hashed = "hash $uri consistent;"
        for text, cause in [
            (nginx("hash $uri;"), "line 3: `hash` without `consistent`"),
            (nginx("ip_hash;"), "`ip_hash`"),
            (nginx(f"{hashed} server b:1 backup;"), "`backup`"),
            (nginx(f"{hashed} server b:1 resolve;"), "`resolve`"),
            (nginx(f"{hashed} sticky cookie id;"), "`sticky`"),
            (nginx(f"{hashed} include more.conf;"), "`include`"),
            (nginx(f"{hashed} server $HOST:1;"), "template"),
            (nginx(f"{hashed} server b:1 server c:1;"), "semicolon"),
            (nginx("least_conn;"), "no pool that hashes"),
            (haproxy("hash-type map-based"), "`hash-type map-based`"),
            ("backend web\n balance uri\n server a a:1\n", "`hash-type map-based`"),
            (haproxy("hash-type consistent none"), "none"),
            (haproxy("balance source"), "`balance source`"),
            (haproxy("hash-balance-factor 150"), "`hash-balance-factor`"),
            (haproxy("cookie SERVER insert indirect"), "`cookie`"),
            (haproxy("stick on src"), "`stick`"),
            (haproxy("use-server a if { path_beg /admin }"), "`use-server`"),
            (haproxy("server b b:1 backup"), "`backup`"),
            (haproxy("server b 10.0.0.1:1 hash-key addr"), "`hash-key`"),
            (haproxy("server-template s 3 b:1"), "`server-template`"),
            (haproxy('server b "${HOST}:1"'), "environment variable"),
            (haproxy(".if defined(B)\n server b b:1\n .endif"), "`.if`"),
            (twemproxy("distribution: modula"), "`distribution: modula`"),
            (twemproxy("hash: hsieh"), "hsieh"),
            (twemproxy("hash: jenkins"), "jenkins"),
            (twemproxy("- b:1"), "HOST:PORT:WEIGHT"),
            ("worker_processes 2;", "--format"),
        ]:
            with self.subTest(text):
                self.assert_refused(self.ringway("import", "-", given=text), cause)

    def test_a_pool_can_be_taken_without_one_that_is_refused(self) -> None:
        text = "upstream a { ip_hash; server a:1; } upstream b { hash $uri consistent; server b:1; }"
        self.assert_refused(self.ringway("import", "-", given=text), "--pool")
        self.assertIn("name: b\n", self.output("import", "-", "--pool", "b", given=text))
