import json
import os
import subprocess
import sys
from typing import ClassVar
from urllib.request import urlopen

import contract
import data_contract
from harness import HERE, READER, Program, WithServer, connect, start_memcached
from servers import PATIENCE_SECONDS, free_address, wait_until


class Contract(contract.Contract, data_contract.Contract):
    driver: ClassVar = [sys.executable, str(HERE / "python/driver.py")]
    suffix, closed, refused = "Error", "ClosedError", "Error"
    bad_value, bad_type, bad_text = "ValueError", "TypeError", "ValueError"


class Host(WithServer):
    def check(self, name: str) -> None:
        self.assert_passes(sys.executable, HERE / "python/checks.py", name)

    def test_asyncio(self) -> None:
        self.check("under_asyncio")

    def test_subprocesses(self) -> None:
        self.check("with_subprocesses")

    def test_multiprocessing(self) -> None:
        self.check("with_multiprocessing")

    def test_a_fork_made_from_c(self) -> None:
        self.check("with_a_fork_from_c")

    def test_forks_amid_changes(self) -> None:
        self.check("with_forks_amid_changes")

    def test_a_child_cannot_end_its_parents_registration(self) -> None:
        self.check("with_a_child_that_closes")

    def test_a_child_has_its_own_lease_and_is_waited_for(self) -> None:
        self.check("with_a_child_in_a_handoff")

    def test_a_child_that_closes_all_its_files(self) -> None:
        self.check("with_a_child_that_closes_its_files")

    def test_no_short_lived_child_stays_listed_after_closing(self) -> None:
        self.check("with_short_lived_children")
        self.assert_none_stays_listed()

    def test_junk(self) -> None:
        self.check("with_junk")

    def test_exit_leaves_the_followers(self) -> None:
        self.check("until_listed")
        wait_until(lambda: not self.libraries(), "it is not listed")

    def test_gunicorn_with_preload(self) -> None:
        address = free_address()
        command = [sys.executable, "-m", "gunicorn", "--preload", "--workers=2", f"--bind={address}", "app:app"]
        variables = {**os.environ, "RINGWAY_URL": self.server.url, "RINGWAY_TOKEN": READER, "HOME": str(self.folder)}
        gunicorn = subprocess.Popen([*command, "--log-level=error"], cwd=HERE / "python", env=variables)
        self.addCleanup(gunicorn.wait)
        self.addCleanup(gunicorn.terminate)

        wait_until(lambda: len(self.libraries()) == 3, "the arbiter and both workers follow")
        version = self.put("cache", nodes=["new"])
        wait_until(lambda: [each["version"] for each in self.libraries()] == [version] * 3, "all have the change")
        answers: dict[int, str] = {}

        def both_have_answered() -> bool:
            # A connection that says nothing keeps one worker busy.
            with connect(address), urlopen(f"http://{address}/", timeout=PATIENCE_SECONDS) as response:
                answers.update([json.load(response)])
            return len(answers) == 2

        wait_until(both_have_answered, "both workers have answered")
        self.assertEqual(list(answers.values()), ["new", "new"])
        gunicorn.terminate()
        self.assertEqual(gunicorn.wait(10), 0)


class Memcached(WithServer):
    def test_pymemcache_stores_each_key_on_its_owner(self) -> None:
        servers = {name: start_memcached(self) for name in "abc"}
        nodes = [{"id": name, "address": address} for name, (address, _) in servers.items()]
        self.put("cache", nodes=nodes[:2])
        variables = [f"RINGWAY_URL={self.server.url}", f"RINGWAY_TOKEN={READER}"]
        program = Program(self, "env", *variables, sys.executable, "examples/libraries/memcached.py", "cache")
        keys = [f"user:{n}" for n in range(60)]

        def assert_stored_on_owners(value: str) -> None:
            for key in keys:
                self.assertEqual(program.answer(f"set {key} {value}"), "stored")
                self.assertEqual(program.answer(f"get {key}"), value)
                holders = [name for name, (address, _) in servers.items() if read(address, key) == value]
                self.assertEqual(holders, [self.owner(key)])

        assert_stored_on_owners("first")
        version = self.put("cache", nodes=nodes)
        wait_until(lambda: [each["version"] for each in self.libraries()] == [version], "it has the new node")
        assert_stored_on_owners("second")

        # However often a server fails, its keys go nowhere else until the ring says so.
        key = next(key for key in keys if self.owner(key) == "c")
        servers["c"][1].kill()
        servers["c"][1].wait()
        for _ in range(10):
            self.assertRegex(program.answer(f"set {key} third"), "^failed")
        self.assertNotIn("third", [read(servers[name][0], key) for name in "ab"])
        self.put("cache", nodes=nodes[:2])
        wait_until(lambda: program.answer(f"set {key} third") == "stored", "the key has moved")
        self.assertEqual(read(servers[self.owner(key)][0], key), "third")


def read(address: str, key: str) -> str | None:
    with connect(address) as connection, connection.makefile() as lines:
        connection.sendall(f"get {key}\r\n".encode())
        return lines.readline().strip() if lines.readline().startswith("VALUE") else None
