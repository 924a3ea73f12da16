"""Runs the tests side by side, since they mostly wait. Arguments choose those whose names contain them."""

import sys
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import support

AT_ONCE = 8


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def passes(test: unittest.TestCase) -> bool:
    result, started = unittest.TestResult(), time.monotonic()
    test.run(result)
    faults = [trace for _, trace in result.errors + result.failures]
    logs = [process.tail() for process in getattr(test, "processes", []) if faults]
    print("\n".join([f"{'FAIL' if faults else 'ok':4} {time.monotonic() - started:4.0f}s {test.id()}", *faults, *logs]))
    return not faults


def main(folder: Path) -> None:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in sys.argv[1:]] or None
    tests = list(cases(loader.discover(str(folder))))
    with support.SHARED:
        # Beforehand, as starting a cluster takes the processor from the tests that are timed.
        for kind in {type(test) for test in tests}:
            kind.setUpClass()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            outcomes = list(pool.map(passes, tests))
    print(f"{sum(outcomes)} of {len(outcomes)} passed")
    sys.exit(not (outcomes and all(outcomes)))


if __name__ == "__main__":
    main(Path(__file__).parent)
