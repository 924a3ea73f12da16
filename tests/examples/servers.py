"""Servers and sidecars of a test's own, which it may stop and start again."""

import os
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

RINGWAY = os.environ["RINGWAY_BIN"]
PATIENCE_SECONDS = 30


def scratch_folder(test: unittest.TestCase) -> Path:
    return Path(test.enterContext(tempfile.TemporaryDirectory()))


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def run(command: list[str], variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


class Server:
    """`ringway serve`, with no other variables than those given."""

    def __init__(self, test: unittest.TestCase, variables: dict[str, str], command: list[str] | None = None) -> None:
        self._test, self._command = test, command or [RINGWAY, "serve"]
        self.variables = {"RINGWAY_LOG_LEVEL": "error", "RINGWAY_DRAIN_SECONDS": "0", **variables}
        listen = variables["RINGWAY_LISTEN"]
        self.url = listen if listen.startswith("unix:") else f"http://{listen}"

    def launch(self) -> None:
        self._process = subprocess.Popen(self._command, env=self.variables, stdout=subprocess.DEVNULL)
        self._test.addCleanup(self.stop, signal.SIGKILL)

    def start(self) -> None:
        self.launch()
        wait_until(lambda: run([RINGWAY, "health"], self.variables).returncode == 0, f"{self.url} is ready")

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def freeze(self) -> None:
        """Waits for every thread to stop, as one may still answer just after the signal."""
        self.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.send_signal(number)
        self._process.wait(PATIENCE_SECONDS)


def start_server(test: unittest.TestCase, admin_token: str, read_token: str) -> Server:
    tokens = {"RINGWAY_ADMIN_TOKEN": admin_token, "RINGWAY_READ_TOKEN": read_token}
    server = Server(test, {"RINGWAY_LISTEN": free_address(), "RINGWAY_DATA_DIR": str(scratch_folder(test)), **tokens})
    server.start()
    return server
