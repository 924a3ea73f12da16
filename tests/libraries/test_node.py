from typing import ClassVar

import contract
import data_contract
from harness import HERE, WithServer
from servers import wait_until


class Contract(contract.Contract, data_contract.Contract):
    driver: ClassVar = ["node", "--expose-gc", str(HERE / "node/driver.cjs")]
    suffix, closed, refused = "Error", "ClosedError", "RingwayError"
    bad_value, bad_type, bad_text = "RangeError", "TypeError", "TypeError"


class Host(WithServer):
    """The driver is CommonJS, and these are an ES module."""

    def check(self, name: str) -> None:
        self.assert_passes("node", HERE / "node/checks.mjs", name)

    def test_the_loop_runs_while_a_server_is_silent(self) -> None:
        self.check("loopRuns")

    def test_import_and_require_give_the_same_classes(self) -> None:
        self.check("bothModuleSystems")

    def test_worker_threads_end_or_are_terminated(self) -> None:
        self.check("workers")

    def test_junk(self) -> None:
        self.check("junk")

    def test_exit_leaves_the_followers(self) -> None:
        self.check("untilListed")
        wait_until(lambda: not self.libraries(), "it is not listed")
