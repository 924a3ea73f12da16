import base64
import hashlib
import json
import socket
import threading
import unittest
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from servers import RINGWAY, free_address, scratch_folder, wait_until
from support import BUILT, PATIENCE_SECONDS, READ_TOKEN, Program, Relay, ask, owners

PATHS = [f"/item/{n}" for n in range(60)]
# The example of RFC 6455, and the constant that it defines.
WEBSOCKET_KEY, WEBSOCKET_ACCEPT = "dGhlIHNhbXBsZSBub25jZQ==", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
# A text frame that is empty, and masked as a client's must be.
EMPTY_FRAME = b"\x81\x80mask"


class Echo(BaseHTTPRequestHandler):
    """A backend that tells what reached it. On a WebSocket, it answers each empty frame with its address."""

    def do_GET(self) -> None:
        address = "{}:{}".format(*self.connection.getsockname())
        asked = (self.request_version, self.headers["Connection"], self.headers["Upgrade"])
        if asked == ("HTTP/1.1", "upgrade", "websocket"):
            return self.converse(address)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"address": address, "path": self.path, "body": body}).encode())

    do_POST = do_GET

    def converse(self, address: str) -> None:
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.end_headers()
        while self.rfile.read(len(EMPTY_FRAME)) == EMPTY_FRAME:
            self.wfile.write(bytes([0x81, len(address)]) + address.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the test report."""


class Nginx(unittest.TestCase):
    def setUp(self) -> None:
        self.relay, self.address, folder = Relay(self), free_address(), scratch_folder(self)
        self.backends = dict(self.start_backend() for _ in range(3))
        ask("PUT", "web", body={"algorithm": "nginx", "nodes": list(self.backends)})
        self.addCleanup(ask, "DELETE", "web")

        configuration = (BUILT / "nginx/nginx.conf").read_text()
        self.assertEqual(configuration.count("127.0.0.1:8080"), 1)
        (folder / "nginx.conf").write_text(configuration.replace("127.0.0.1:8080", self.address))
        export = [RINGWAY, "export", "web", "--format", "nginx", "--key", "$uri", "--out", str(folder / "web.conf")]
        nginx = ["nginx", "-p", str(folder), "-c", "nginx.conf"]
        Program(self, export, token=READ_TOKEN).output()
        Program(self, [*nginx, "-g", "daemon off;"])
        wait_until((folder / "nginx.pid").exists, "nginx runs")
        watch = [*export, "--watch", "--exec", " ".join([*nginx, "-s", "reload"])]
        self.watcher = Program(self, watch, self.relay.url, READ_TOKEN)
        self.watcher.errors.wait_for("wrote")

    def start_backend(self) -> tuple[str, ThreadingHTTPServer]:
        backend = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Echo))
        threading.Thread(target=backend.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(backend.shutdown)
        return f"127.0.0.1:{backend.server_port}", backend

    def echo(self, path: str, body: str | None = None) -> Any:
        with closing(HTTPConnection(self.address, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("POST" if body else "GET", path, body)
            response = connection.getresponse()
            self.assertEqual(response.status, 200)
            return json.loads(response.read())

    def reached(self, body: str | None = None) -> list[str]:
        return [self.echo(f"{path}?page=2", body)["address"] for path in PATHS]

    def take_down(self, node: str) -> None:
        ask("PATCH", "web", f"/nodes/{node}", {"state": "down"})
        wait_until(lambda: self.reached() == owners("web", PATHS), "nginx follows")

    def open_websocket(self, path: str) -> Callable[[], str]:
        """Returns a way to ask who is at the other end."""
        host, _, port = self.address.partition(":")
        connection = self.enterContext(socket.create_connection((host, int(port)), PATIENCE_SECONDS))
        answers = self.enterContext(connection.makefile("rb"))
        connection.sendall(
            f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {WEBSOCKET_KEY}\r\n\r\n".encode()
        )
        head = list(iter(lambda: answers.readline().decode().strip(), ""))
        self.assertRegex(head[0], "^HTTP/1.1 101")
        self.assertIn(f"Sec-WebSocket-Accept: {WEBSOCKET_ACCEPT}", head)

        def who() -> str:
            connection.sendall(EMPTY_FRAME)
            return answers.read(answers.read(2)[1]).decode()

        return who

    def test_it_follows_the_ring_and_goes_on_without_ringway(self) -> None:
        self.assertEqual(self.reached(), owners("web", PATHS))
        self.take_down(owners("web", PATHS)[0])
        self.relay.go_away()
        self.watcher.errors.wait_for("Keeping")
        self.assertEqual(self.reached(), owners("web", PATHS))

    def test_the_request_reaches_the_node_as_it_was_sent(self) -> None:
        seen = self.echo("/a%20b?x=1", "an order")
        self.assertEqual(seen, {"address": owners("web", ["/a b"])[0], "path": "/a%20b?x=1", "body": "an order"})

    def test_a_dead_nodes_requests_go_to_the_next_in_their_lists(self) -> None:
        dead = owners("web", PATHS)[0]
        self.backends[dead].shutdown()
        self.backends[dead].server_close()
        reached = self.reached("an order")
        ask("PATCH", "web", f"/nodes/{dead}", {"state": "down"})
        self.assertEqual(reached, owners("web", PATHS))

    def test_a_websocket_reaches_the_owner_and_outlasts_a_reload(self) -> None:
        who, [owner] = self.open_websocket("/room/7"), owners("web", ["/room/7"])
        self.assertEqual(who(), owner)
        self.take_down(owner)
        self.assertEqual(who(), owner)
        self.assertEqual([self.open_websocket("/room/7")()], owners("web", ["/room/7"]))
