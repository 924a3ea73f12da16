"""A real Consul agent."""

import json

from support import Case, Process, Sync, fetch, free_port, scratch, until


class Consul(Case):
    def setUp(self) -> None:
        super().setUp()
        ports = {name: free_port() for name in ["http", "serf_lan", "server"]} | {"dns": -1, "serf_wan": -1, "grpc": -1}
        settings = {"bind_addr": "127.0.0.1", "client_addr": "127.0.0.1", "disable_update_check": True, "ports": ports}
        file = scratch(self.stack) / "consul.json"
        file.write_text(json.dumps(settings))
        self.address = f"127.0.0.1:{ports['http']}"
        self.agent = Process(self.stack, "consul", "agent", "-dev", f"-config-file={file}")

    def put(self, path: str, body: object) -> None:
        # It refuses until it has elected itself.
        until(lambda: fetch(f"http://{self.address}/v1/catalog/{path}", "PUT", body)[0] == 200)

    def register(self, node: str, status: str = "passing", **service: object) -> None:
        service = {"ID": "mc", "Service": "cache", "Port": 11211, **service}
        check = {"CheckID": "alive", "Name": "alive", "ServiceID": "mc", "Status": status}
        host = {"Node": node, "Address": f"{node}.test", "NodeMeta": {"zone": "eu"}}
        self.put("register", {**host, "Service": service, "Check": check})

    def start(self) -> Sync:
        return self.sync("--from", "consul:cache", "--patience-seconds", "0", CONSUL_HTTP_ADDR=self.address)

    def test_instances_with_their_weights_zones_and_health(self) -> None:
        self.register("a", Address="127.0.1.1", Weights={"Passing": 3, "Warning": 1}, Meta={"zone": "us"})
        self.register("b", "warning")
        self.register("c")
        self.start()
        self.ring.wait_for("a/mc", "b/mc", "c/mc")
        found = [(node["address"], node["weight"], node["zone"]) for node in self.ring.call("GET")["nodes"]]
        self.assertEqual(found, [("127.0.1.1:11211", 3, "us"), ("b.test:11211", 1, "eu"), ("c.test:11211", 1, "eu")])
        owners = self.ring.owners()
        self.register("c", "critical")
        self.assert_within(1, self.ring.wait_for("a/mc", "b/mc"))
        self.register("c", Address="127.0.1.3")
        self.ring.wait_for("a/mc", "b/mc", "c/mc")
        self.assertEqual((self.ring.owners(), self.ring.each("address")["c/mc"]), (owners, "127.0.1.3:11211"))
        self.put("deregister", {"Node": "b"})
        self.assert_within(1, self.ring.wait_for("a/mc", "c/mc"))

    def test_a_lost_agent_or_service_changes_nothing(self) -> None:
        self.register("a")
        self.register("b")
        sync = self.start()
        self.ring.wait_for("a/mc", "b/mc")
        self.assert_harmless(sync, self.agent.kill, "cannot reach Consul")
        # In this mode it comes back empty, and with a lower index.
        self.assert_harmless(sync, self.agent.start, "has no service cache")
        self.register("a")
        self.assert_within(1, self.ring.wait_for("a/mc"))
