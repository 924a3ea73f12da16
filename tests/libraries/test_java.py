from typing import ClassVar

import contract
import data_contract
from harness import JAVA, READER, Program, WithServer
from servers import wait_until


class Contract(contract.Contract, data_contract.Contract):
    driver: ClassVar = [*JAVA, "Driver"]
    suffix, closed, refused = "Exception", "IllegalStateException", "RingwayException"
    bad_value = bad_type = bad_text = "IllegalArgumentException"


class Host(WithServer):
    def test_threads_race_changes_and_close(self) -> None:
        self.assert_passes(*JAVA, "Checks", "race")

    def test_a_ring_outlives_its_collected_client(self) -> None:
        self.assert_passes(*JAVA, "Checks", "collect")

    def test_junk(self) -> None:
        self.assert_passes(*JAVA, "Checks", "junk")


class Dubbo(WithServer):
    def test_a_call_goes_where_rest_says(self) -> None:
        providers = [f"10.0.0.{n}:20880" for n in range(1, 40)]
        self.put("users", algorithm="dubbo", arguments=[0, 1], nodes=providers)
        variables = [f"RINGWAY_URL={self.server.url}", f"RINGWAY_TOKEN={READER}"]
        program = Program(self, "env", *variables, *JAVA, "DubboConsumer", "users")
        calls = [[f"user{n}", n] for n in range(30)]
        expected = self.rest("POST", "users", "/lookup", {"args": calls})["nodes"]
        self.assertEqual([program.answer(f"{name} {tenant}") for name, tenant in calls], expected)

        self.put("users", algorithm="dubbo", arguments=[0, 1], nodes=[])
        wait_until(lambda: program.answer("alice 1") == "no provider", "the providers are gone")
        self.put("users", algorithm="dubbo", arguments=[0, 1], nodes=providers[:1])
        wait_until(lambda: program.answer("alice 1") == providers[0], "one is back")
        self.server.stop()
        self.assertEqual(program.answer("bob 2"), providers[0])
