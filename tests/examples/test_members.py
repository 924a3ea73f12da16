"""The member program does the same in every language. They run side by side, since most of the time is waiting."""

import time
import unittest
from urllib.parse import quote

from support import ADMIN_TOKEN, PATIENCE_SECONDS, READ_TOKEN, URL, Program, Relay, ask, owners

COMMANDS = {
    "python": ["python3", "python/member.py"],
    "typescript": ["node", "typescript/build/member.js"],
    "go": ["go/build/member"],
    "java": ["java", "-cp", "java/build", "Member"],
    "php": ["php", "php/member.php"],
}
NODE = 'http://[::1]:80/a b+c?d#"缓存"%2F\\'
KEYS = ["a+b c&d=e#f%41/é😀", "", " padded ", 'quote"back\\slash\ttab', "007", *(f"user:{n}" for n in range(40))]
# So many that a wrongly encoded key is unlikely to find the right one, and with ids that JSON must escape.
OTHER_NODES = [f'节点"{n}"\\],$1' for n in range(200)]
TTL_SECONDS = 6


class Members(unittest.TestCase):
    def start_all(self, prefix: str, url: str = URL, token: str = ADMIN_TOKEN) -> dict[str, Program]:
        """Each language's program, by the name of its own ring."""
        programs = {}
        for language, command in COMMANDS.items():
            ring = f"{prefix}/{language}:1.0"
            ask("PUT", ring, body={"nodes": OTHER_NODES})
            programs[ring] = Program(self, [*command, ring, NODE, *KEYS], url, token)
        return programs

    def assert_answers(self, programs: dict[str, Program]) -> None:
        for ring, program in programs.items():
            with self.subTest(ring):
                printed = program.out.take(1 + len(KEYS))
                answers = [f"{key} -> {owner}" for key, owner in zip(KEYS, owners(ring, KEYS), strict=True)]
                self.assertEqual(printed, [f"lookup: {answers[0]}", *(f"batch: {answer}" for answer in answers)])

    def assert_registered(self, ring: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (node := ask("GET", ring)["nodes"][-1])["id"] != NODE and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertEqual((node["id"], node["state"], node.get("ttl_seconds")), (NODE, "up", TTL_SECONDS), ring)

    def test_they_give_the_servers_answers_and_outlive_their_ttl(self) -> None:
        programs = self.start_all("alive", url=f"{URL}/")
        self.assert_answers(programs)
        time.sleep(TTL_SECONDS + 2)
        for ring in programs:
            self.assert_registered(ring)
            self.assertEqual(ask("GET", ring)["version"], 2, f"{ring} changed after the node joined")

    def test_they_survive_an_outage_and_register_again(self) -> None:
        relay = Relay(self)
        programs = self.start_all("forgotten", url=relay.url)
        self.assert_answers(programs)
        relay.go_away()
        for ring, program in programs.items():
            program.errors.wait_for("heartbeat failed")
            ask("DELETE", ring, f"/nodes/{quote(NODE, safe='')}")
        relay.come_back()
        for ring in programs:
            self.assert_registered(ring)

    def test_they_show_the_problem_and_fail(self) -> None:
        for ring, program in self.start_all("refused", token=READ_TOKEN).items():
            with self.subTest(ring):
                self.assertEqual(program.exit_status(), 1)
                self.assertRegex(program.errors.take(1)[0], r"403 forbidden: .*\bread\b")
