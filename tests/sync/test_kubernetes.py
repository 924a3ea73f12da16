"""A real API server and real controllers. Each sync has only the rights that the Helm chart gives it."""

import time
from functools import partial

from cluster import Cluster, StatefulSet, shared_cluster
from support import Case, Relay, Ring, Sync, until

PODS = ["mc-0", "mc-1", "mc-2"]


class RingOfPods(Ring):
    def known_as(self, node: str) -> str:
        """Some algorithms need a number or a port in an id."""
        return PODS[int(node) - 1] if node.isdigit() else node.removesuffix(":11211")


def is_up(ring: Ring, pod: str) -> bool:
    return pod in ring.up()


class Kubernetes(Case):
    cluster: Cluster

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.cluster = shared_cluster()

    def deploy(self, ports: dict[str, int] | None = None, **service: object) -> None:
        self.pods = StatefulSet(self.cluster, 3, ports or {"memcached": 11211}, **service)
        self.arguments, self.token = self.cluster.install_chart(self.pods.namespace, self.ring.name)

    def start(self, *flags: str, service: str = "mc", ring: Ring | None = None, port: int | None = None) -> Sync:
        source = f"kubernetes:{self.pods.namespace}/{service}"
        return self.sync("--from", source, *flags, ring=ring, KUBECONFIG=self.cluster.kubeconfig(self.token, port))

    def test_a_rolling_restart_moves_no_key_for_good_on_any_algorithm(self) -> None:
        self.deploy()
        algorithms = self.server.call("GET", "/v1/algorithms")["algorithms"]
        rings = [RingOfPods(self.server, algorithm=algorithm["name"]) for algorithm in algorithms]
        # The first ring has two copies.
        for ring in [*rings, rings[0]]:
            self.start(ring=ring).wait_until_ready()
            ring.wait_for(*PODS)
        before = [(ring.owners(), ring.version() + 2 * len(PODS)) for ring in rings]

        self.pods.change(template={"metadata": {"annotations": {"restarted": "now"}}})
        addresses = {}
        for pod in reversed(PODS):
            self.pods.wait_until_terminating(pod)
            started, others = time.monotonic(), set(PODS) - {pod}
            for ring in rings:
                ring.wait_for(*others)
            self.assert_within(1, time.monotonic() - started)
            self.assertEqual([set(ring.owners()) for ring in rings], [others] * len(rings))
            self.pods.finish(pod)
            addresses[pod] = f"{self.pods.run(pod, is_ready=False)}:11211"
            time.sleep(0.5)
            self.assertEqual(set(rings[0].up()), others)
            self.pods.report(pod, is_ready=True)
            # The controller stops the next pod at once, so not all three need ever be up.
            for ring in rings:
                until(partial(is_up, ring, pod))

        for ring, (owners, version) in zip(rings, before, strict=True):
            self.assertEqual((ring.up(), ring.each("address"), ring.version()), (PODS, addresses, version))
            self.assertEqual(ring.owners(), owners)

    def test_the_charts_arguments_and_role_are_enough_and_allow_no_more(self) -> None:
        self.deploy()
        self.assertEqual(self.arguments[:2], ["sync", self.ring.name])
        self.sync(*self.arguments[2:], KUBECONFIG=self.cluster.kubeconfig(self.token))
        self.ring.wait_for(*PODS)
        self.assertEqual(self.ring.each("zone"), {"mc-0": "eu-a", "mc-1": "eu-b", "mc-2": "eu-a"})
        elsewhere = self.pods.slices.replace(self.pods.namespace, "ringway")
        for path in [f"{self.pods.core}/pods", f"{self.pods.core}/secrets", elsewhere]:
            self.assertEqual(self.cluster.send("GET", path, token=self.token)[0], 403, path)

        binding = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.pods.namespace}/rolebindings"
        self.cluster.call("DELETE", binding)
        until(lambda: self.cluster.send("GET", self.pods.slices, token=self.token)[0] == 403)
        status, said = self.start("--dry-run").finish()
        self.assertEqual(status, 1)
        self.assertIn("forbidden", said)

    def test_ports_by_name_or_number(self) -> None:
        self.deploy({"memcached": 11211, "metrics": 9150})
        self.start().wait_to_log("name one of the ports")
        self.start(service="mc:typo").wait_to_log("name one of the ports")
        self.assertEqual(self.ring.up(), [])
        for port, number in [("metrics", 9150), ("11211", 11211)]:
            ring = Ring(self.server)
            self.start("--id", "address", service=f"mc:{port}", ring=ring)
            ring.wait_for(*(f"{ip}:{number}" for ip in self.pods.ips.values()))

    def test_an_unready_pod_is_out_even_if_the_service_publishes_it(self) -> None:
        self.deploy(publishNotReadyAddresses=True)
        self.start("--forget-seconds", "0")
        self.ring.wait_for(*PODS)
        self.pods.report("mc-1", is_ready=False)
        self.ring.wait_for("mc-0", "mc-2")
        self.assert_quiet(2)
        self.assertEqual(self.ring.each("state")["mc-1"], "expired")

    def test_a_service_that_is_empty_or_missing_changes_nothing(self) -> None:
        self.deploy()
        sync = self.start("--patience-seconds", "0", "--forget-seconds", "0")
        self.ring.wait_for(*PODS)
        service, selector = f"{self.pods.core}/services/mc", {"spec": {"selector": {"app": "typo"}}}
        self.assert_harmless(sync, lambda: self.cluster.call("PATCH", service, selector), "lists no node")
        # No garbage collector runs here to delete the slices.
        delete = [service, self.pods.slices]
        self.assert_harmless(
            sync, lambda: [self.cluster.call("DELETE", path) for path in delete], "there is no Service"
        )

    def test_a_lost_api_server_changes_nothing(self) -> None:
        self.deploy()
        relay = Relay(self.stack, self.cluster.port)
        sync = self.start("--patience-seconds", "0", port=relay.port)
        self.ring.wait_for(*PODS)
        self.assert_harmless(sync, relay.cut, "cannot watch")
        self.pods.report("mc-1", is_ready=False)
        relay.is_cut = False
        self.ring.wait_for("mc-0", "mc-2")
        sync.wait_until_ready()

    def test_a_silent_api_server_is_noticed_and_a_quiet_one_is_no_trouble(self) -> None:
        self.deploy()
        relay = Relay(self.stack, self.cluster.port)
        direct, relayed = self.start(), self.start(port=relay.port)
        self.ring.wait_for(*PODS)
        relayed.wait_until_ready()
        self.assert_harmless(relayed, lambda: setattr(relay, "is_silent", True), "cannot watch")
        self.assertEqual(direct.metric("source_errors_total"), 0)
