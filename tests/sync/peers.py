"""The nodes that are checked."""

import http.server
import socket
import threading
from contextlib import ExitStack

from support import Process, free_port, until

PASSWORD = "open sesame"


class Cache(Process):
    def __init__(self, stack: ExitStack, *command: object) -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        super().__init__(stack, *command, self.port)

    def start(self) -> None:
        super().start()
        until(lambda: self.exchange("", "") == [])

    def exchange(self, requests: str, last: str) -> list[str]:
        """The lines of the answers. `last` makes the server close the connection."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall((requests + last).encode())
            return connection.makefile().read().splitlines() if last else []

    def store(self, keys: list[str], value: str) -> None:
        raise NotImplementedError

    def count(self, keys: list[str], value: str) -> int:
        """How many of the keys have the value."""
        raise NotImplementedError


class Memcached(Cache):
    def __init__(self, stack: ExitStack) -> None:
        super().__init__(stack, "memcached", "-u", "nobody", "-t", 1, "-l", "127.0.0.1", "-p")

    def store(self, keys: list[str], value: str) -> None:
        self.exchange("".join(f"set {key} 0 0 {len(value)}\r\n{value}\r\n" for key in keys), "quit\r\n")

    def count(self, keys: list[str], value: str) -> int:
        return self.exchange("".join(f"get {key}\r\n" for key in keys), "quit\r\n").count(value)


class Redis(Cache):
    def __init__(self, stack: ExitStack) -> None:
        super().__init__(
            stack, "redis-server", "--save", "", "--requirepass", PASSWORD, "--bind", "127.0.0.1", "--port"
        )

    def run(self, *commands: str) -> list[str]:
        return self.exchange("".join(f"{command}\r\n" for command in [f'AUTH "{PASSWORD}"', *commands]), "QUIT\r\n")

    def store(self, keys: list[str], value: str) -> None:
        self.run(*(f"SET {key} {value}" for key in keys))

    def count(self, keys: list[str], value: str) -> int:
        return self.run(*(f"GET {key}" for key in keys)).count(value)


class Web:
    """Answers `/health` with `status`, but with 503 to the caller whose query equals `unlucky`."""

    def __init__(self, stack: ExitStack) -> None:
        self.status, self.unlucky, self.requests = 200, "nobody", 0
        # Statuses to give first, once each.
        self.script: list[int] = []
        web = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self) -> None:
                path, _, query = self.path.partition("?")
                status = web.script.pop(0) if web.script else web.status
                web.requests += 1
                self.send_response(404 if path != "/health" else 503 if query == web.unlucky else status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        class Server(http.server.ThreadingHTTPServer):
            def handle_error(self, *_: object) -> None:
                """A prober that is killed resets its connections."""

        server = stack.enter_context(Server(("127.0.0.1", 0), Handler))
        self.port = server.server_port
        self.address = f"127.0.0.1:{self.port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
