"""deploy/nginx.conf, before replicas on loopback."""

import time
import unittest
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from servers import Server, free_address, scratch_folder, wait_until
from support import URL, Program, ask, send


class ComposeProxy(unittest.TestCase):
    def test_a_replica_that_is_not_ready_costs_no_read_and_no_heartbeat(self) -> None:
        ask("PUT", "proxied", body={"nodes": ["a"]})
        self.addCleanup(ask, "DELETE", "proxied")
        unready, proxy, folder = free_address(), free_address(), scratch_folder(self)
        Server(self, {"RINGWAY_LISTEN": unready, "RINGWAY_DATABASE_URL": f"postgres://{free_address()}/away"}).launch()
        wait_until(lambda: status_of(f"http://{unready}/readyz") == 503, "it listens")

        text = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
        text = text.replace("ringway-1:7464", unready).replace("ringway-2:7464", URL.removeprefix("http://"))
        text = text.replace("listen 7464", f"listen {proxy}").replace("worker_rlimit_nofile", "# worker_rlimit_nofile")
        paths = "".join(f"{kind}_temp_path .;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        (folder / "nginx.conf").write_text(text.replace("http {", "http {" + paths))
        Program(self, ["nginx", "-p", str(folder), "-c", "nginx.conf", "-g", "daemon off; pid nginx.pid;"])
        wait_until(lambda: status_of(f"http://{proxy}/healthz"), "nginx listens")

        # nginx tries the unready replica again after leaving it for 2 s.
        lookup = f"http://{proxy}/v1/rings/proxied/lookup"
        for _ in range(4):
            self.assertEqual(send("POST", lookup, {"keys": ["k"] * 10_000})["nodes"], ["a"] * 10_000)
            self.assertEqual(send("GET", f"{lookup}?key=k")["node"], "a")
            send("POST", f"http://{proxy}/v1/rings/proxied/nodes/a/heartbeat")
            time.sleep(1)


def status_of(url: str) -> int | None:
    try:
        with urlopen(url) as answer:
            return int(answer.status)
    except HTTPError as refusal:
        return refusal.code
    except URLError:
        return None
