"""Runs these tests with the runner and the support code of tests/sync, which must be on PYTHONPATH."""

from pathlib import Path

import run

run.main(Path(__file__).parent)
