"""The file that `export --out` leaves, as another user or a container finds it."""

import os
import shutil
import stat
import subprocess
import unittest

from support import BINARY, Process, until

from proxies import ProxyCase

OWNER, GROUP, WRITER = 4001, 4002, 4003
as_root = unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
with_mounts = unittest.skipIf(subprocess.run(["unshare", "-rm", "true"]).returncode, "no mount namespace can be made")


class Out(ProxyCase):
    def setUp(self) -> None:
        super().setUp()
        self.define("twemproxy", ["127.0.0.1:1"])
        self.export = ["export", self.ring.name, "--format", "twemproxy", "--out", str(self.file)]

    def access(self) -> tuple[int, int, int]:
        status = self.file.stat()
        return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)

    def give_away(self, mode: int) -> None:
        self.file.write_text("old")
        os.chown(self.file, OWNER, GROUP)
        self.file.chmod(mode)

    def test_a_reader_of_the_old_file_sees_all_of_it(self) -> None:
        self.file.write_text("old")
        with self.file.open() as reader:
            self.output(*self.export)
            self.assertEqual(reader.read(), "old")

    def test_only_a_file_with_a_secret_is_made_private(self) -> None:
        for extra, mode in [("timeout: 400", 0o644), ("redis_auth: sesame", 0o600)]:
            self.file.unlink(missing_ok=True)
            command = [BINARY, *self.export, "--redis", "--extra", "-"]
            subprocess.run(command, input=extra.encode(), env=self.variables(), umask=0o022, check=True)
            self.assertEqual(self.access()[2], mode)

    def test_a_secret_is_not_put_in_a_file_that_everyone_can_read(self) -> None:
        self.file.write_text("old")
        self.file.chmod(0o644)
        done = self.ringway(*self.export, "--extra", "-", given="redis_auth: sesame")
        self.assert_refused(done, "everyone can read it")
        self.assertEqual(self.file.read_text(), "old")
        self.file.chmod(0o640)
        self.output(*self.export, "--extra", "-", given="redis_auth: sesame")
        self.assertEqual(self.access()[2], 0o640)

    @as_root
    def test_it_keeps_its_owner_group_and_permissions(self) -> None:
        self.give_away(0o640)
        self.output(*self.export)
        self.assertEqual(self.access(), (OWNER, GROUP, 0o640))
        self.assertIn("servers", self.file.read_text())

    @as_root
    def test_another_user_does_not_take_it_from_those_who_read_it(self) -> None:
        self.folder.chmod(0o777)
        binary = shutil.copy(BINARY, self.folder)
        for mode, status in [(0o640, 1), (0o644, 0)]:
            self.give_away(mode)
            done = subprocess.run([binary, *self.export], env=self.variables(), user=WRITER, capture_output=True)
            self.assertEqual((done.returncode, self.file.read_text() == "old"), (status, bool(status)), done.stderr)

    @with_mounts
    def test_a_container_that_mounts_only_the_file_sees_each_export(self) -> None:
        self.file.write_text("old\n" * 200)
        (inside := self.folder / "inside").touch()
        script = (
            f"mount --bind {self.file} {inside} && while :; do cp {inside} seen; mv seen {self.folder}; sleep .1; done"
        )
        Process(self.stack, "unshare", "-rm", "sh", "-c", script)
        until((self.folder / "seen").exists)
        for port in [2, 3]:
            self.ring.call("PUT", "?force=true", {"nodes": [f"127.0.0.1:{port}"]})
            self.output(*self.export)
            until(lambda: (self.folder / "seen").read_text() == self.output(*self.export[:-2]), 10)

    @with_mounts
    def test_an_export_from_inside_such_a_container(self) -> None:
        self.file.touch()
        (outside := self.folder / "outside").touch()
        script = f'mount --bind {outside} {self.file} && exec "$@"'
        variables = self.variables() | {"PATH": os.environ["PATH"]}
        subprocess.run(["unshare", "-rm", "sh", "-c", script, "-", BINARY, *self.export], env=variables, check=True)
        self.assertIn("servers", outside.read_text())
