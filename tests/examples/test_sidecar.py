"""The PHP and Go examples ask a real sidecar, over a connection that they keep."""

import signal
import socket
import subprocess
import threading
import unittest
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from servers import Server, free_address, scratch_folder, start_server, wait_until
from support import ADMIN_TOKEN, PATIENCE_SECONDS, READ_TOKEN, Program, send

KEYS = ["a+b c&d=e#f%41/é😀", "", " padded ", *(f"user:{n}" for n in range(30))]
# Long, so that a batch's answer is far larger than its request.
NODES = [f"cache-{n}-{'x' * 200}" for n in range(100)]


class Php:
    """One PHP process that serves request after request, as a worker of PHP-FPM does."""

    def __init__(self, test: unittest.TestCase, url: str) -> None:
        self._address = free_address()
        self.program = Program(test, ["php", "-S", self._address, str(Path(__file__).with_name("pages.php"))], url, "")
        self.program.errors.wait_for("started")

    def page(self, path: str) -> str:
        try:
            with urlopen(f"http://{self._address}{path}", timeout=PATIENCE_SECONDS) as response:
                return str(response.read().decode())
        except HTTPError as refusal:
            with refusal:
                return f"{refusal.code} {refusal.read().decode()}"

    def answers_to(self, keys: list[str]) -> list[str]:
        return [self.page(f"/lookup.php?{urlencode({'ring': 'cache', 'key': key})}").rstrip("\n") for key in keys]


def sockets_of(program: Program) -> set[str]:
    """Each socket has a number of its own, so a new connection shows."""
    links = subprocess.run(["find", f"/proc/{program.pid}/fd", "-printf", "%l\n"], capture_output=True, text=True)
    return {link for link in links.stdout.splitlines() if link.startswith("socket:")}


class OverASocket(unittest.TestCase):
    def listen(self, folder: Path) -> str:
        return f"unix:{folder}/ringway.sock"

    def setUp(self) -> None:
        self.server, self.folder = start_server(self, ADMIN_TOKEN, READ_TOKEN), scratch_folder(self)
        self.ring = f"{self.server.url}/v1/rings/cache"
        send("PUT", self.ring, {"nodes": NODES})
        self.expected = self.owners(KEYS)
        following = {"RINGWAY_FOLLOW": self.server.url, "RINGWAY_FOLLOW_TOKEN": READ_TOKEN}
        places = {"RINGWAY_LISTEN": self.listen(self.folder), "RINGWAY_DATA_DIR": str(self.folder)}
        self.sidecar = Server(self, following | places)
        self.sidecar.start()
        self.php = Php(self, self.sidecar.url)
        self.go = Program(self, ["go/build/lookup", "cache"], self.sidecar.url, "")
        self.assert_answers()

    def owners(self, keys: list[str]) -> list[str]:
        return list(send("POST", f"{self.ring}/lookup", {"keys": keys})["nodes"])

    def assert_answers(self) -> None:
        self.assertEqual(self.php.answers_to(KEYS), self.expected)
        self.assertEqual(self.go.answers_to(KEYS), self.expected)

    def test_they_keep_one_connection(self) -> None:
        # PHP also has its listener, and may not yet have closed the last page's connection.
        kept = {self.go: 1, self.php.program: 2}
        before = {program: sockets_of(program) for program in kept}
        self.assertIn("404 ring_not_found", self.php.page("/lookup.php?ring=absent&key=k"))
        self.assert_answers()
        for program, count in kept.items():
            self.assertEqual(len(before[program] & sockets_of(program)), count)

    def test_they_see_a_change(self) -> None:
        send("PUT", self.ring, {"nodes": NODES[:50]})
        self.assertNotEqual(self.owners(KEYS), self.expected)
        self.expected = self.owners(KEYS)
        wait_until(lambda: self.go.answers_to(KEYS) == self.expected, "the sidecar has the change")
        self.assert_answers()

    def test_they_get_the_same_answers_from_a_sidecar_restarted_without_the_server(self) -> None:
        wait_until(lambda: list(self.folder.glob("copies/[!.]*")), "there is a copy")
        self.server.stop()
        self.assert_answers()
        for way in [signal.SIGTERM, signal.SIGKILL]:
            self.sidecar.stop(way)
            self.sidecar.start()
            self.assert_answers()

    def test_they_fail_while_the_sidecar_is_away_and_then_recover(self) -> None:
        self.sidecar.stop()
        self.assertRegex(self.php.answers_to(["k"])[0], "^503 .* cannot be reached")
        self.go.type(["k"])
        self.go.errors.wait_for("lookup failed")
        self.sidecar.start()
        self.assert_answers()

    def test_an_answer_that_comes_too_late_goes_to_nobody(self) -> None:
        self.sidecar.freeze()
        self.go.type(["late"])
        self.assertRegex(self.php.answers_to(["late"])[0], "^503 .* did not answer in time")
        self.go.errors.wait_for("lookup failed")
        self.sidecar.send_signal(signal.SIGCONT)
        self.assert_answers()

    def test_a_php_request_that_dies_leaves_its_answer_to_nobody(self) -> None:
        self.assertRegex(self.php.page("/die"), r"Allowed memory size .*Ring\.php")
        self.assert_answers()

    def test_a_php_request_that_exits_before_reading_leaves_its_answer_to_nobody(self) -> None:
        self.sidecar.freeze()
        self.assertEqual(self.php.page("/exit"), "exited")
        self.sidecar.send_signal(signal.SIGCONT)
        self.assert_answers()

    def test_php_reads_a_long_answer_to_its_end(self) -> None:
        self.assertEqual(self.php.page("/batch").splitlines(), self.owners([str(n) for n in range(1, 5001)]))
        self.assert_answers()

    def test_a_forked_php_process_has_its_own_connection(self) -> None:
        script = """require 'php/Ring.php'; $ring = new Ringway\\Ring('cache');
            $owners = [$ring->lookup('user:1'), $ring->lookup('user:2')];
            $side = (int) (pcntl_fork() === 0);
            for ($n = 0, $right = 0; $n < 2000; $n++) $right += $ring->lookup('user:' . $side + 1) === $owners[$side];
            echo "$right\\n";"""
        self.assertNotEqual(*self.owners(["user:1", "user:2"]))
        self.assertEqual(Program(self, ["php", "-r", script], self.sidecar.url, "").output(), ["2000", "2000"])

    def test_a_member_is_told_to_go_to_the_server(self) -> None:
        for command in [["php", "php/member.php"], ["go/build/member"]]:
            member = Program(self, [*command, "cache", "new", "k"], self.sidecar.url, "")
            self.assertEqual(member.exit_status(), 1)
            self.assertRegex(member.errors.take(1)[0], f"405 read_only: .*{self.server.url}")


class OverLoopback(OverASocket):
    def listen(self, folder: Path) -> str:
        return free_address()


class PhpBehindAProxy(unittest.TestCase):
    """What a sidecar sends seldom or never, from a script: for each connection, its answers before it closes."""

    WHOLE = b'HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"node":"a"}'
    CHUNKED = b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\na\r\n{"node":"b\r\n2\r\n"}\r\n0\r\n\r\n'

    def answers(self, count: int, *connections: list[bytes]) -> list[str]:
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))

        def serve() -> None:
            for answers in connections:
                with listener.accept()[0] as connection:
                    for answer in answers:
                        connection.recv(65536)
                        connection.sendall(answer)

        threading.Thread(target=serve, daemon=True).start()
        return Php(self, f"http://127.0.0.1:{listener.getsockname()[1]}").answers_to(["k"] * count)

    def test_it_reads_chunks(self) -> None:
        self.assertEqual(self.answers(2, [self.CHUNKED, self.WHOLE]), ["b", "a"])

    def test_it_asks_again_if_the_connection_closes_as_it_asks(self) -> None:
        self.assertEqual(self.answers(2, [self.WHOLE, b""], [self.CHUNKED]), ["a", "b"])

    def test_it_takes_no_answer_that_is_cut_short(self) -> None:
        [answer] = self.answers(1, [self.WHOLE[:-1]], [self.CHUNKED[:-5]])
        self.assertRegex(answer, "^503 .* gave no complete answer")

    def test_it_shows_a_proxys_own_page(self) -> None:
        page = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 4\r\n\r\noops"
        self.assertEqual(self.answers(2, [page, self.WHOLE]), ["503 502 http_error: oops", "a"])
