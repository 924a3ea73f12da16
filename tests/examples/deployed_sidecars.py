"""Runs the sidecars of deploy/ with their own commands and variables, their paths moved into a scratch folder."""

import shlex
import signal
import stat
import unittest
from dataclasses import dataclass
from pathlib import Path

import yaml  # type: ignore[import-untyped, unused-ignore]
from servers import RINGWAY, Server, run, scratch_folder, start_server, wait_until

ADMIN_TOKEN, READ_TOKEN = "admin", "reader"
KEYS = [f"user:{n}" for n in range(50)]


@dataclass
class Deployed:
    command: list[str]
    variables: dict[str, str]
    probes: list[list[str]]
    callers_url: str
    # The only places that it can write, and the one among them that outlives it.
    writable: list[Path]
    lasting: Path


def pod(root: Path, server: str) -> Deployed:
    spec = yaml.safe_load(Path("deploy/kubernetes/sidecar.yaml").read_text())["spec"]
    [sidecar], [app] = spec["initContainers"], spec["containers"]

    def variables(container: dict[str, list[dict[str, str]]]) -> dict[str, str]:
        values = {variable["name"]: variable.get("value", READ_TOKEN) for variable in container["env"]}
        for mount in container["volumeMounts"]:
            path, volume = f"{mount['mountPath']}/", f"{root}/{mount['name']}/"
            values = {name: value.replace(path, volume) for name, value in values.items()}
        return values

    assert sidecar["image"].endswith(":" + run([RINGWAY, "--version"], {}).stdout.split()[1])
    assert "RINGWAY_FOLLOW" in variables(sidecar)
    return Deployed(
        command=[RINGWAY, *sidecar["args"]],
        variables={**variables(sidecar), "RINGWAY_FOLLOW": server},
        probes=[[RINGWAY, *sidecar[probe]["exec"]["command"][1:]] for probe in ["startupProbe", "livenessProbe"]],
        callers_url=variables(app)["RINGWAY_URL"],
        writable=[root / mount["name"] for mount in sidecar["volumeMounts"]],
        lasting=root / "ringway-copies",
    )


def unit(root: Path, server: str) -> Deployed:
    text = Path("deploy/systemd/ringway-sidecar.service").read_text()
    moved = {"/run/": "%t/", "%t": f"{root}/run", "%S": f"{root}/state", "/usr/local/bin/ringway": RINGWAY}
    for old, new in {**moved, "${RINGWAY_FOLLOW}": shlex.quote(server)}.items():
        text = text.replace(old, new)

    def values(prefix: str) -> list[str]:
        return [line.removeprefix(prefix) for line in text.splitlines() if line.startswith(prefix)]

    state = root / "state" / values("StateDirectory=")[0]
    variables = dict(value.split("=", 1) for value in values("Environment="))
    return Deployed(
        command=shlex.split(values("ExecStart=")[0]),
        variables={**variables, "RINGWAY_FOLLOW": server, "RINGWAY_FOLLOW_TOKEN": READ_TOKEN},
        probes=[shlex.split(values("ExecStartPost=-")[0])],
        callers_url=values("# Callers set RINGWAY_URL=")[0].split()[0],
        writable=[root / "run" / values("RuntimeDirectory=")[0], state],
        lasting=state,
    )


class DeployedSidecars(unittest.TestCase):
    def setUp(self) -> None:
        self.root, self.server = scratch_folder(self), start_server(self, ADMIN_TOKEN, READ_TOKEN)

    def ringway(self, url: str, *arguments: str, **variables: str) -> str:
        done = run([RINGWAY, *arguments, "--url", url], variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def check(self, deployed: Deployed) -> None:
        self.ringway(self.server.url, "ring", "create", "cache", "a", "b", "c", RINGWAY_TOKEN=ADMIN_TOKEN)
        expected = self.ringway(self.server.url, "lookup", "cache", *KEYS, RINGWAY_TOKEN=READ_TOKEN)
        for folder in deployed.writable:
            folder.mkdir(parents=True)
        sidecar = Server(self, deployed.variables, deployed.command)

        def start_and_ask() -> None:
            sidecar.launch()
            wait_until(lambda: all(run(p, deployed.variables).returncode == 0 for p in deployed.probes), "probes pass")
            self.assertEqual(self.ringway(deployed.callers_url, "lookup", "cache", *KEYS), expected)

        start_and_ask()
        socket = Path(deployed.callers_url.removeprefix("unix:"))
        self.assertIn(socket.parent, deployed.writable)
        self.assertEqual(stat.S_IMODE(socket.stat().st_mode), 0o660)
        wait_until(lambda: list(deployed.lasting.glob("**/copies/[!.]*")), "there is a copy")
        self.server.stop()
        # The second leaves the socket's file behind.
        for way in [signal.SIGTERM, signal.SIGKILL]:
            sidecar.stop(way)
            start_and_ask()

    def test_the_pod_answers_and_restarts_without_the_server(self) -> None:
        self.check(pod(self.root, self.server.url))

    def test_the_unit_answers_and_restarts_without_the_server(self) -> None:
        self.check(unit(self.root, self.server.url))

    def test_the_unit_does_not_start_with_no_server_named(self) -> None:
        deployed = unit(self.root, "")
        del deployed.variables["RINGWAY_FOLLOW"]
        for folder in deployed.writable:
            folder.mkdir(parents=True)
        refused = run(deployed.command, deployed.variables)
        self.assertNotEqual(refused.returncode, 0)
        self.assertIn("--follow", refused.stderr)


if __name__ == "__main__":
    unittest.main()
