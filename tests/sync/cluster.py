"""A real API server with its controllers. Nothing runs the pods, so the tests report for the kubelet."""

import functools
import http.client
import itertools
import json
import ssl
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from support import SHARED, Process, free_port, scratch, until

CHART = Path(__file__).resolve().parents[2] / "deploy/helm"
ZONES = ["eu-a", "eu-b"]
COLLECTIONS = {
    "ServiceAccount": "/api/v1/namespaces/{}/serviceaccounts",
    "Role": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings",
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
}


class Cluster:
    def __init__(self, stack: ExitStack) -> None:
        self.folder, self.port, self._numbers = scratch(stack), free_port(), itertools.count(1)
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        urls = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}"]
        Process(stack, "etcd", *urls, f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")
        key, tokens = self.folder / "key", self.folder / "tokens"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text("admin,admin,1,system:masters\n")
        flags = f"""
            --etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={self.port}
            --endpoint-reconciler-type=none --cert-dir={self.folder} --token-auth-file={tokens}
            --service-account-key-file={key} --service-account-signing-key-file={key}
            --service-account-issuer=https://localhost --disable-admission-plugins=ServiceAccount
            --authorization-mode=RBAC"""
        Process(stack, "kube-apiserver", *flags.split())
        until(lambda: self.send("GET", "/readyz")[0] == 200, 120)
        flags = "--secure-port=0 --leader-elect=false --controllers=endpointslice,statefulset"
        Process(stack, "kube-controller-manager", "--kubeconfig", self.kubeconfig("admin"), *flags.split())
        for zone in ZONES:
            labels = {"topology.kubernetes.io/zone": zone}
            self.call("POST", "/api/v1/nodes", {"metadata": {"name": zone, "labels": labels}})
        self.namespace("ringway")

    def send(self, method: str, path: str, body: object = None, token: str = "admin") -> tuple[int, bytes]:
        """A body that is text is YAML."""
        kind = "yaml" if isinstance(body, str) else "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": f"application/{kind}"}
        trust = ssl.create_default_context(cafile=self.folder / "apiserver.crt")
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=trust, timeout=30)) as connection:
            connection.request(method, path, body if isinstance(body, str | None) else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, answer = self.send(method, path, body)
        assert status < 300, answer
        return json.loads(answer)

    def kubeconfig(self, token: str, port: int | None = None) -> str:
        server = f"https://127.0.0.1:{port or self.port}"
        cluster = {"server": server, "certificate-authority": str(self.folder / "apiserver.crt")}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        file = self.folder / f"config-{next(self._numbers)}"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        return str(file)

    def namespace(self, name: str = "") -> str:
        name = name or f"team-{next(self._numbers)}"
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def install_chart(self, namespace: str, ring: str) -> tuple[list[str], str]:
        """Installs the chart's sync for the Service `mc`. Returns its pod's arguments, and its account's token."""
        entry = {"ring": ring, "source": f"kubernetes:{namespace}/mc", "tokenKey": "member"}
        command = ["helm", "template", namespace, str(CHART), "--namespace=ringway", "--show-only=templates/sync.yaml"]
        values = ["--set=image.repository=ringway,tokens.secretName=tokens", f"--set-json=sync={json.dumps([entry])}"]
        rendered = subprocess.check_output([*command, *values, "--kubeconfig", self.kubeconfig("admin")], text=True)
        made = {}
        for document in rendered.split("---\n")[1:]:
            kind = document.partition("\nkind: ")[2].split()[0]
            home = namespace if kind.startswith("Role") else "ringway"
            made[kind] = self.call("POST", COLLECTIONS[kind].format(home) + "?fieldValidation=Strict", document)
        pod = made["Deployment"]["spec"]["template"]["spec"]
        account = f"{COLLECTIONS['ServiceAccount'].format('ringway')}/{pod['serviceAccountName']}"
        return pod["containers"][0]["args"], self.call("POST", f"{account}/token", {"spec": {}})["status"]["token"]


class StatefulSet:
    """Pods named mc-0 and so on, behind a headless Service named mc. Nothing is ever sent to their addresses."""

    def __init__(self, cluster: Cluster, replicas: int, ports: dict[str, int], **service: object) -> None:
        self.cluster, self.namespace, self._hosts = cluster, cluster.namespace(), itertools.count(1)
        self.core = f"/api/v1/namespaces/{self.namespace}"
        self.path = f"/apis/apps/v1/namespaces/{self.namespace}/statefulsets"
        self.slices = f"/apis/discovery.k8s.io/v1/namespaces/{self.namespace}/endpointslices"
        labels = {"app": "mc"}
        named = [{"name": name, "port": number} for name, number in ports.items()]
        service = {"clusterIP": "None", "selector": labels, "ports": named, **service}
        cluster.call("POST", f"{self.core}/services", {"metadata": {"name": "mc"}, "spec": service})
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "mc", "image": "memcached"}]}}
        spec = {"serviceName": "mc", "replicas": replicas, "selector": {"matchLabels": labels}, "template": pod}
        cluster.call("POST", self.path, {"metadata": {"name": "mc"}, "spec": spec})
        self.ips = {f"mc-{number}": self.run(f"mc-{number}") for number in range(replicas)}

    def change(self, **spec: object) -> None:
        self.cluster.call("PATCH", f"{self.path}/mc", {"spec": spec})

    def run(self, pod: str, is_ready: bool = True) -> str:
        """Waits for the controller to make the pod, and gives it a node and a new address."""
        binding = {"metadata": {"name": pod}, "target": {"kind": "Node", "name": ZONES[int(pod[-1]) % 2]}}
        until(lambda: self.cluster.send("POST", f"{self.core}/pods/{pod}/binding", binding)[0] == 201)
        ip = f"198.51.100.{next(self._hosts)}"
        self.report(pod, is_ready, phase="Running", podIP=ip, podIPs=[{"ip": ip}])
        return ip

    def report(self, pod: str, is_ready: bool, **status: object) -> None:
        status["conditions"] = [{"type": "Ready", "status": str(is_ready)}]
        self.cluster.call("PATCH", f"{self.core}/pods/{pod}/status", {"status": status})

    def wait_until_terminating(self, pod: str) -> None:
        def endpoints() -> list[Any]:
            return [each for item in self.cluster.call("GET", self.slices)["items"] for each in item["endpoints"] or []]

        until(
            lambda: any(each["targetRef"]["name"] == pod and each["conditions"]["terminating"] for each in endpoints())
        )

    def finish(self, pod: str) -> None:
        self.cluster.call("DELETE", f"{self.core}/pods/{pod}?gracePeriodSeconds=0")


@functools.cache
def shared_cluster() -> Cluster:
    return Cluster(SHARED)
