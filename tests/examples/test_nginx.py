import json
import socket
import tempfile
import threading
import time
import unittest
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from support import BUILT, PATIENCE_SECONDS, READ_TOKEN, Program, Relay, addresses, ask

PATHS = [f"/item/{n}" for n in range(60)]


class Echo(BaseHTTPRequestHandler):
    """A backend that tells what reached it."""

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        address = "{}:{}".format(*self.connection.getsockname())
        self.send_response(401 if self.path == "/private" else 200)
        self.end_headers()
        seen = {"address": address, "path": self.path, "headers": dict(self.headers), "body": body}
        self.wfile.write(json.dumps(seen).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the test report."""


class Nginx(unittest.TestCase):
    def setUp(self) -> None:
        self.relay = Relay(self)
        ask("PUT", "web", body={"nodes": [{"id": f"web-{n}", "address": self.start_backend()} for n in range(3)]})
        self.addCleanup(ask, "DELETE", "web")

    def start_backend(self) -> str:
        backend = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Echo))
        threading.Thread(target=backend.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(backend.shutdown)
        return f"127.0.0.1:{backend.server_port}"

    def start_nginx(self, token: str = READ_TOKEN) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        configuration = (BUILT / "nginx/nginx.conf").read_text()
        for written, actual in {"127.0.0.1:7464": self.relay.address, ":8080": f":{self.port}"}.items():
            self.assertEqual(configuration.count(written), 1)
            configuration = configuration.replace(written, actual)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "nginx.conf").write_text(configuration)
        (folder / "ringway-token.conf").write_text(f'proxy_set_header Authorization "Bearer {token}";')

        nginx = Program(self, ["nginx", "-p", str(folder), "-c", "nginx.conf", "-g", "daemon off;"])
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (folder / "nginx.pid").exists():
            if time.monotonic() > deadline:
                self.fail(nginx.errors.take(10))
            time.sleep(0.02)

    def send(self, path: str, body: str | None = None, **headers: str) -> tuple[HTTPResponse, bytes]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response, response.read()

    def echo(self, path: str, body: str | None = None, **headers: str) -> Any:
        response, text = self.send(path, body, **headers)
        self.assertEqual(response.status, 200)
        return json.loads(text)

    def test_it_follows_the_ring_over_one_connection(self) -> None:
        self.start_nginx()
        for up, state in [(3, "up"), (2, "down")]:
            ask("PATCH", "web", "/nodes/web-0", {"state": state})
            reached = [self.echo(f"{path}?page=2")["address"] for path in PATHS]
            self.assertEqual(reached, addresses("web", PATHS))
            self.assertEqual(len(set(reached)), up)
        self.assertEqual(len(self.relay.sent_by_connection), 1)

    def test_the_clients_request_goes_to_the_node_and_only_its_path_to_ringway(self) -> None:
        self.start_nginx()
        path = "/a%20b%0D%0Ac"
        headers = {
            "Origin": "https://shop.example",
            "Sec-Fetch-Site": "cross-site",
            "Cookie": "cart=1",
            "Authorization": "Bearer the-clients",
            "Ringway-Key": "chosen",
        }
        seen = self.echo(f"{path}?x=1", "an order", **headers)
        self.assertEqual((seen["path"], seen["body"]), (f"{path}?x=1", "an order"))
        self.assertLessEqual(headers.items(), seen["headers"].items())
        self.assertNotIn(READ_TOKEN, str(seen))
        self.assertCountEqual(
            self.relay.sent_by_connection[0].decode().strip().splitlines(),
            [
                "GET /v1/rings/web/route HTTP/1.1",
                "Host: ringway",
                f"Ringway-Key: {path}",
                f"Authorization: Bearer {READ_TOKEN}",
            ],
        )

    def test_a_path_longer_than_a_key_is_routed(self) -> None:
        self.start_nginx()
        path = "/" + "x" * 3000
        self.assertEqual([self.echo(path)["address"]], addresses("web", [path[:2048]]))

    def test_a_nodes_error_passes_and_the_sub_request_is_hidden(self) -> None:
        self.start_nginx()
        self.assertEqual([self.send(path)[0].status for path in ("/private", "/_ringway")], [401, 404])

    def test_a_wrong_token_is_not_blamed_on_the_client(self) -> None:
        self.start_nginx(token="wrong")
        self.assertEqual(self.send("/")[0].status, 503)

    def test_without_a_node_or_without_ringway_it_is_unavailable(self) -> None:
        self.start_nginx()
        self.relay.go_away()
        self.assertEqual(self.send("/")[0].status, 503)
        self.relay.come_back()
        self.assertEqual(self.send("/")[0].status, 200)
        ask("PUT", "web", body={"nodes": []}, force="true")
        self.assertEqual(self.send("/")[0].status, 503)
