"""What the contracts share: one language's driver, and its names for errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from harness import READER, Driver, Failure, WithServer


class WithLibrary(WithServer):
    driver: ClassVar[list[str]]
    # The language's names for what is thrown.
    suffix: ClassVar[str]
    bad_value: ClassVar[str]
    bad_type: ClassVar[str]
    bad_text: ClassVar[str]
    closed: ClassVar[str]
    refused: ClassVar[str]

    def client(self, token: str = READER, keeps_copies: bool = False, lease: int = 300) -> Driver:
        driver = Driver(self, *self.driver)
        driver("open", self.server.url, token, str(self.folder / "copies") if keeps_copies else None, lease)
        return driver

    def following(self, token: str = READER, keeps_copies: bool = False, lease: int = 300) -> Driver:
        driver = self.client(token, keeps_copies, lease)
        driver("ring", self.ring_name)
        return driver

    @contextmanager
    def throws(self, name: str, text: str = "") -> Iterator[None]:
        with self.assertRaisesRegex(Failure, text) as caught:
            yield
        self.assertEqual(caught.exception.name, name, caught.exception)

    def fails(self, call: Driver, *words: Any) -> str | None:
        try:
            call(*words)
        except Failure as failure:
            return failure.name
        return None

    def member(self) -> Any:
        return next((node for node in self.rest("GET", self.ring_name)["nodes"] if node["id"] == "me"), None)
