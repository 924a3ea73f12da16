"""The real proxies, set up as docs/proxies.md says, and servers that answer every key with their own address."""

import json
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from support import BINARY, Case, Process, Ring, Transcript, free_port, hang_up, scratch, until

EXTENSIONS = "type.googleapis.com/envoy.extensions"
FILTERS = f"{EXTENSIONS}.filters"
# Each serves as a path and as a memcached key.
KEYS = [f"/item/{number}?page={number % 7}" for number in range(250)] + [f"/cart/({n % 25})/{n}" for n in range(50)]


def place(address: str) -> tuple[socket.AddressFamily, str | tuple[str, int]]:
    host, _, port = address.rpartition(":")
    return (socket.AF_UNIX, address) if address.startswith("/") else (socket.AF_INET, (host, int(port)))


def ask_memcached(address: str, command: str, keys: list[str] = KEYS) -> list[str]:
    """Sends the command for every key, and returns the values."""
    family, target = place(address)
    with socket.socket(family) as connection, connection.makefile() as answers:
        connection.settimeout(30)
        connection.connect(target)
        connection.sendall(("".join(command.format(key=key) for key in keys) + "quit\r\n").encode())
        return [line for line in answers.read().splitlines() if not line.startswith(("VALUE ", "END"))]


def start_memcached(stack: ExitStack, address: str) -> str:
    host, _, port = address.rpartition(":")
    flags = ["-s", address] if address.startswith("/") else ["-l", host, "-p", port]
    Process(stack, "memcached", "-u", "root", "-t", 1, *flags)
    until(lambda: ask_memcached(address, f"set {{key}} 0 0 {len(address)}\r\n{address}\r\n"))
    return address


def start_web(stack: ExitStack, address: str) -> str:
    family, target = place(address)
    listener = socket.create_server(target, family=family)
    answer = f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {len(address)}\r\n\r\n{address}".encode()

    def serve() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, suppress(OSError):
                    connection.recv(65536)
                    connection.sendall(answer)

    threading.Thread(target=serve, daemon=True).start()
    stack.callback(hang_up, listener)
    return address


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


class Proxy(Process):
    """`file` holds the pool `name`, and `reload` is the shell command that makes the proxy read it again."""

    format: str
    reload = ""
    start_server = staticmethod(start_web)

    def __init__(self, stack: ExitStack, file: Path, name: str, address: str) -> None:
        self.file, self.name, self.address, self.folder = file, name, address, scratch(stack)
        self.host, _, self.port = address.partition(":")
        super().__init__(stack, *self.configure())
        with suppress(AssertionError):
            until(lambda: self.popen.poll() is not None or self.reached())
        assert self.popen.poll() is None, self.log()

    def configure(self) -> list[object]:
        """Writes what the operator adds, and returns the command."""
        raise NotImplementedError

    def kill(self) -> None:
        """Lets it end its workers."""
        self.popen.terminate()
        self.popen.wait()

    def reached(self, keys: list[str] = KEYS) -> list[str]:
        """The server that each key reaches. Empty if a reload cuts the connection."""
        reached = []
        with closing(HTTPConnection(self.address, timeout=30)) as connection, suppress(HTTPException, OSError):
            for key in keys:
                connection.request("GET", key)
                reached.append(connection.getresponse().read().decode())
            return reached
        return []


class Nginx(Proxy):
    format = "nginx"

    def configure(self) -> list[object]:
        temporary = " ".join(f"{kind}_temp_path temp;" for kind in ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"])
        (self.folder / "nginx.conf").write_text(f"""
            user root; pid nginx.pid; error_log stderr; events {{}}
            http {{
                access_log off; {temporary}
                include {self.file};
                server {{ listen {self.address}; location / {{ proxy_pass http://{self.name}; }} }}
            }}""")
        self.reload = f"nginx -p {self.folder} -c nginx.conf -s reload"
        return ["nginx", "-p", self.folder, "-c", "nginx.conf", "-g", "daemon off;"]


class Haproxy(Proxy):
    format = "haproxy"
    mode = "http"

    def configure(self) -> list[object]:
        main, pid = self.folder / "main.cfg", self.folder / "pid"
        main.write_text(f"""
            global
                maxconn 100
            defaults
                mode {self.mode}
                timeout connect 2s
                timeout client 30s
                timeout server 30s
                option redispatch 1
            frontend front
                bind {self.address}
                default_backend {self.name}\n""")
        self.reload = f"haproxy -c -f {main} -f {self.file} && kill -USR2 $(cat {pid})"
        return ["haproxy", "-W", "-p", pid, "-f", main, "-f", self.file]


class HaproxyForTcp(Haproxy):
    mode = "tcp"

    def reached(self, keys: list[str] = KEYS) -> list[str]:
        """A connection for each key, as each is routed whole."""
        return [server for key in keys for server in Proxy.reached(self, [key])]


class Twemproxy(Proxy):
    format = "twemproxy"
    start_server = staticmethod(start_memcached)

    def configure(self) -> list[object]:
        """It cannot reload, so a loop starts it again, as a service manager would."""
        pid, start = self.folder / "pid", f"nutcracker -c {self.file} -a 127.0.0.1 -s {free_port()}"
        self.reload = f"nutcracker -t -c {self.file} && kill $(cat {pid})"
        loop = f"while :; do {start} & echo $! >{pid}; wait $!; [ $? = 143 ] || exit; done"
        return ["sh", "-c", f"trap 'kill $!; exit' TERM; {loop}"]

    def reached(self, keys: list[str] = KEYS) -> list[str]:
        with suppress(OSError):
            return ask_memcached(self.address, "get {key}\r\n", keys)
        return []


class Envoy(Proxy):
    format = "envoy"

    def configure(self) -> list[object]:
        (self.folder / "envoy.yaml").write_text(f"""
            node: {{id: test, cluster: test}}
            dynamic_resources:
              cds_config: {{path_config_source: {{path: {self.file}}}}}
            static_resources:
              listeners:
              - address: {{socket_address: {{address: {self.host}, port_value: {self.port}}}}}
                filter_chains:
                - filters:
                  - name: http
                    typed_config:
                      "@type": {FILTERS}.network.http_connection_manager.v3.HttpConnectionManager
                      stat_prefix: test
                      http_filters: [{{name: router, typed_config: {{"@type": {FILTERS}.http.router.v3.Router}}}}]
                      route_config:
                        validate_clusters: false
                        virtual_hosts:
                        - name: all
                          domains: ["*"]
                          routes:
                          - match: {{prefix: /}}
                            route:
                              cluster: {self.name}
                              hash_policy: [{{header: {{header_name: ":path"}}}}]
                              retry_policy:
                                retry_on: connect-failure
                                host_selection_retry_max_attempts: 20
                                retry_host_predicate:
                                - name: previous_hosts
                                  typed_config:
                                    "@type": {EXTENSIONS}.retry.host.previous_hosts.v3.PreviousHostsPredicate
            """)
        return ["envoy", "-c", self.folder / "envoy.yaml", "--disable-hot-restart", "--concurrency", 1, "-l", "warn"]


class ProxyCase(Case):
    def setUp(self) -> None:
        super().setUp()
        self.folder, self.address = scratch(self.stack), free_address()
        # Envoy goes by the ending, and the others do not mind.
        self.file = self.folder / "pool.json"

    def variables(self) -> dict[str, str]:
        return {"RINGWAY_URL": self.ring.server.url, "RINGWAY_TOKEN": "write"}

    def ringway(self, *arguments: object, given: str = "") -> subprocess.CompletedProcess[str]:
        command = [BINARY, *map(str, arguments)]
        return subprocess.run(command, input=given, env=self.variables(), capture_output=True, text=True, timeout=60)

    def output(self, *arguments: object, given: str = "") -> str:
        done = self.ringway(*arguments, given=given)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def assert_refused(self, done: subprocess.CompletedProcess[str], cause: str, status: int = 1) -> None:
        self.assertIn(cause, done.stderr)
        self.assertEqual((done.returncode, done.stdout), (status, ""))

    def watch(self, *flags: object) -> Process:
        command = [BINARY, "export", self.ring.name, *flags, "--out", self.file, "--watch"]
        watcher = Process(self.stack, *command, **self.variables() | {"RINGWAY_TOKEN": "read"})
        self.processes.append(Transcript(self.stack, watcher))
        return watcher

    def servers(self, kind: type[Proxy], count: int) -> list[str]:
        return [kind.start_server(self.stack, free_address()) for _ in range(count)]

    def start(self, kind: type[Proxy]) -> Proxy:
        proxy = kind(self.stack, self.file, self.ring.name, self.address)
        self.processes.append(Transcript(self.stack, proxy))
        return proxy

    def define(self, algorithm: str, nodes: object, **settings: object) -> None:
        self.ring = Ring(self.ring.server)
        self.ring.call("PUT", "?force=true&remap=true", {"algorithm": algorithm, "nodes": nodes, **settings})

    def adopt(self, ring_file: str) -> None:
        self.ring.call("DELETE")
        self.output("apply", "-", "--force", given=ring_file)

    def expected(self, keys: list[str] = KEYS) -> list[str]:
        addresses = self.ring.call("POST", "/lookup?as=address", {"keys": keys})["nodes"]
        return [address.removeprefix("unix:") for address in addresses]

    def assert_agrees(self, proxy: Proxy, servers: int) -> None:
        """Waits for the proxy to place every key as the ring does, on this many servers."""
        expected = self.expected()
        self.assertEqual(len(set(expected)), servers, json.dumps(self.ring.call("GET")))
        try:
            until(lambda: proxy.reached() == expected, 15)
        except AssertionError:
            self.assertEqual(proxy.reached()[:12], expected[:12])
            raise
