"""`import`: the real proxy runs the same file, and must agree with the ring."""

import json
import random
import subprocess

from support import BINARY

from proxies import Envoy, Haproxy, Nginx, Proxy, ProxyCase, Twemproxy, free_address, start_memcached, start_web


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

    def test_nginx_with_repeated_servers(self) -> None:
        a, b, c = self.servers(Nginx, 3)
        lines = [a, f"{b} weight=3 down", f"{c} down", f"{a} weight=2", b, a, f"{c} down"]
        servers = "".join(f"server {line}; " for line in lines)
        self.agrees(Nginx, f"upstream {self.ring.name} {{ hash $request_uri consistent; {servers}}}", 2)

    def test_what_nginx_prints_of_its_files(self) -> None:
        a, b, c, d = self.servers(Nginx, 4)
        (members := self.folder / "members").mkdir()
        (members / "1.conf").write_text(f"server {a} weight=2; include {self.folder}/last;")
        (members / "2.conf").write_text(f"server {b};")
        (members / ".3.conf").write_text(f"server {d};")
        (self.folder / "last").write_bytes(f"# B\xfccher\nserver {c};".encode("latin-1"))
        self.file.write_text(f"""
            upstream {self.ring.name} {{ hash $request_uri consistent; include {members}/*.conf; }}
            upstream other {{ include {members}/.3.conf; include {members}/*.none; }}""")
        proxy = self.start(Nginx)
        with (self.folder / "dump").open("w") as dump:
            subprocess.run(["nginx", "-p", proxy.folder, "-c", "nginx.conf", "-T"], stdout=dump, stderr=dump)
        self.adopt(self.output("import", dump.name))
        self.assert_agrees(proxy, 3)

    def test_lua_hides_no_pool_and_adds_none(self) -> None:
        pool = "upstream {} {{ hash $uri consistent; server 10.0.0.1; }}".format
        for lua in ['f("a: ", 1)', "f('\\'}')", "-- it's }\n", "--[[ ' } ]]", "f[=[ ]] } ]=]", "n = #{1}", pool("c")]:
            with self.subTest(lua):
                text = f"{pool('a')} init_by_lua_block {{ {lua} }} {pool('b')} log_by_lua_block {{ {lua} }}"
                lines = self.output("import", "-", given=text).splitlines()
                self.assertEqual([line for line in lines if line.startswith("name")], ["name: a", "name: b"])

    def test_what_only_the_operator_can_check_is_said(self) -> None:
        text = "upstream web { hash $uri consistent; keepalive 8; server app:80 max_fails=2; }"
        done = self.ringway("import", "-", given=text)
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "host name such as app:80.*\n.*not kept.*keepalive, max_fails")

    def test_envoy(self) -> None:
        a, b, c, d = self.servers(Envoy, 4)

        def member(address: str, **fields: object) -> object:
            host, _, port = address.partition(":")
            return {"endpoint": {"address": {"socketAddress": {"address": host, "port_value": port}}}, **fields}

        keyed = member(b, metadata={"filter_metadata": {"envoy.lb": {"hash_key": "second"}}})
        socket = {"endpoint": {"address": {"pipe": {"path": start_web(self.stack, str(self.folder / "socket"))}}}}
        groups = [
            {"locality": {"zone": "z"}, "lb_endpoints": [member(a, load_balancing_weight=3), keyed, socket]},
            {"locality": {"zone": "a"}, "load_balancing_weight": 9, "lb_endpoints": [member(c), member(d)]},
        ]
        policies: list[dict[str, object]] = [
            {"lb_policy": "RING_HASH"},
            {"lb_policy": "ring_hash", "ringHashLbConfig": {"minimum_ring_size": 20, "maximum_ring_size": 23}},
            {"lbPolicy": "MAGLEV", "maglev_lb_config": {"table_size": 251}},
        ]
        for policy in policies:
            with self.subTest(policy):
                self.address = free_address()
                cluster = {
                    "@type": "type.googleapis.com/envoy.config.cluster.v3.Cluster",
                    "name": self.ring.name,
                    "connect_timeout": "5s",
                    "load_assignment": {"cluster_name": "any", "endpoints": groups},
                } | policy
                ring_file = self.agrees(Envoy, json.dumps({"resources": [cluster]}), 5)
                bootstrap = {"static_resources": {"clusters": [{"name": "plain"}, cluster]}}
                self.assertEqual(self.output("import", "-", given=json.dumps(bootstrap)), ring_file)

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
            listen stats from hashed
                bind {free_address()}
                stats enable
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
        self.assertNotRegex(self.agrees(Haproxy, text.rstrip(" "), 4), "static|stats")

    def test_haproxy_with_the_last_defaults_and_a_listen_section(self) -> None:
        servers = "".join(f"\tserver s{n} {address} weight 10\n" for n, address in enumerate(self.servers(Haproxy, 4)))
        defaults = "defaults\n\tmode http\n\ttimeout connect 2s\n\ttimeout client 30s\n\ttimeout server 30s\n"
        text = (
            f"{defaults}\thash-type consistent wt6\n{defaults}\thash-type consistent crc32\n"
            f"listen {self.ring.name}\n\tbind {free_address()}\n\tbalance hash pathq\n{servers}"
        )
        self.assertIn("hash: crc32\navalanche: false\n", self.agrees(Haproxy, text, 4))

    def test_a_long_chain_of_defaults_takes_little_memory(self) -> None:
        link = "defaults d{} from d{}\n default-server weight 2\n http-request del-header h{}\n".format
        chain = "".join(link(number + 1, number, number) for number in range(10_000))
        first, last = "defaults d0\n mode http\n balance uri\n hash-type consistent\n", "backend web\n server a a:1\n"
        self.file.write_text(first + chain + last)
        command = ["prlimit", f"--data={256 << 20}", BINARY, "import", str(self.file)]
        self.assertIn("weight: 2", subprocess.run(command, capture_output=True, text=True).stdout)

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

    def test_twemproxys_modula(self) -> None:
        a, b, c = self.servers(Twemproxy, 3)
        text = f"""
            {self.ring.name}:
              listen: {self.address}
              hash: hsieh
              distribution: modula
              servers:
               - {c}:1
               - {a}:2 shard-10
               - {b}:3 shard-9
        """
        self.agrees(Twemproxy, text, 3)

    def test_twemproxys_ipv6_addresses_can_be_exported_again(self) -> None:
        self.adopt(self.output("import", "-", given=f'{self.ring.name}:\n  servers:\n  - "::1:7001:2"\n'))
        exported = self.output("export", self.ring.name, "--format", "twemproxy", "--redis")
        self.assertRegex(exported, '(?s)redis: true.*- "::1:7001:2 ::1:7001"')

    def test_what_cannot_be_reproduced_is_refused_by_name(self) -> None:
        nginx = "upstream web {{\n server a:1;\n {}\n}}".format
        haproxy = "backend web\n balance uri\n hash-type consistent\n server a a:1\n {}\n".format
        twemproxy = "web:\n  servers:\n  - a:1:1\n  {}\n".format
        envoy = "static_resources: {{clusters: [{{name: web, lb_policy: RING_HASH, {}}}]}}".format
        endpoints = "load_assignment: {{endpoints: [{{{}}}]}}".format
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
            (nginx(f"{hashed} keepalive 8 server c:1;"), "`keepalive` lacks its semicolon"),
            (nginx(f"{hashed} upsync a:2/servers;"), "line 3: `upsync`"),
            (nginx("consistent_hash $uri;"), "`consistent_hash`"),
            (nginx("balancer_by_lua_block { choose() }"), "`balancer_by_lua_block`"),
            (nginx(f"{hashed} {{% for host in hosts %}}"), "template"),
            ("{% if cached %}\n" + nginx(hashed), "template"),
            ('perl_set $a f("a: ", 1);\n' + nginx(hashed) + '\nperl_set $b f("b");', "quote"),
            (f"upstream web {{ {hashed} }}", "no server"),
            ("# configuration file /a:\n" + nginx("include b;") + "\n# configuration file /b:\ninclude b;", "second"),
            (nginx("least_conn;"), "no pool that hashes"),
            (haproxy("hash-type map-based"), "`hash-type map-based`"),
            ("backend web\n balance uri\n server a a:1\n", "`hash-type map-based`"),
            (haproxy("hash-type consistent none"), "none"),
            (haproxy("hash-preserve-affinity maxconn"), "`hash-preserve-affinity`"),
            (haproxy("option transparent"), "line 5: `option transparent`"),
            (haproxy("balance by-moon"), "`balance by-moon`"),
            (haproxy("server b b:1 agent-check"), "`agent-check`"),
            (haproxy("{% for host in hosts %}"), "template"),
            (haproxy("server b {{ host }}:1"), "template"),
            (haproxy("mode tcp"), "needs `mode http`"),
            ("defaults\n" + haproxy(""), "needs `mode http`"),
            (haproxy("http-request set-path /a%[path]"), "line 5 changes what `balance` hashes"),
            (haproxy("balance hdr(Room)\n http-request set-header room 1"), "line 6 changes"),
            (haproxy("balance hash var(txn.k)\n http-request set-var(txn.k) path"), "line 6 changes"),
            ("backend web\n balance uri\n hash-type consistent\n", "no server"),
            (haproxy("hash-balance-factor 150"), "`hash-balance-factor`"),
            (haproxy("cookie SERVER insert indirect"), "`cookie`"),
            (haproxy("stick on src"), "`stick`"),
            (haproxy("use-server a if { path_beg /admin }"), "`use-server`"),
            (haproxy("server b b:1 backup"), "`backup`"),
            (haproxy("server b 10.0.0.1:1 hash-key addr"), "`hash-key`"),
            (haproxy("server-template s 3 b:1"), "`server-template`"),
            (haproxy('server b "${HOST}:1"'), "environment variable"),
            (haproxy(".if defined(B)\n server b b:1\n .endif"), "`.if`"),
            (twemproxy("distribution: slots"), "`distribution: slots`"),
            (twemproxy("hash: sha1"), "sha1"),
            (twemproxy("sentinels: [a]"), "`sentinels`"),
            (envoy("type: STRICT_DNS"), "`type: STRICT_DNS`"),
            (envoy("lb_subset_config: {}"), "`lb_subset_config`"),
            (envoy("ring_hash_lb_config: {hash_function: MURMUR_HASH_2}"), "MURMUR_HASH_2"),
            (envoy("common_lb_config: {locality_weighted_lb_config: {}}"), "`locality_weighted_lb_config`"),
            (envoy("common_lb_config: {consistent_hashing_lb_config: {hash_balance_factor: 150}}"), "balance_factor"),
            (envoy(endpoints("priority: 1")), "`priority: 1`"),
            (envoy(endpoints("lb_endpoints: [{health_status: DRAINING}]")), "DRAINING"),
            (twemproxy("- b:1"), "HOST:PORT:WEIGHT"),
            ("worker_processes 2;", "--format"),
        ]:
            with self.subTest(text):
                self.assert_refused(self.ringway("import", "-", given=text), cause)

    def test_bytes_that_are_not_utf8_do_not_reach_a_ring(self) -> None:
        self.file.write_bytes(b"upstream web { hash $uri consistent; server unix:/run/b\xfccher; }")
        self.assert_refused(self.ringway("import", self.file), "UTF-8")

    def test_includes_cannot_make_a_small_text_huge(self) -> None:
        pools = "".join(f"upstream u{number} {{ include *b; }}" for number in range(2000))
        for path, text in [("b", "server 10.0.0.1;" * 2000), ("a" * 2000, "")]:
            dump = f"# configuration file /main:\n{pools}\n# configuration file /{path}:\n{text}"
            self.assert_refused(self.ringway("import", "-", given=dump), "over 1 MiB")

    def test_a_pool_can_be_taken_without_one_that_is_refused(self) -> None:
        text = "upstream a { ip_hash; server a:1; } upstream b { hash $uri consistent; server b:1; }"
        self.assert_refused(self.ringway("import", "-", given=text), "pass --pool b\n")
        self.assertIn("name: b\n", self.output("import", "-", "--pool", "b", given=text))
