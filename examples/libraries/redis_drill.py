"""Puts redis_store.py through outages and mistakes, all at once, under a load that checks every answer.

Each case starts its own Redis servers, and creates a ring whose name starts with PREFIX. It exits 1 if a key was wrong.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from redis_rig import CLEAN, MOVER, Rig

FREEZE_SECONDS = 15


def copy(rig: Rig) -> bool:
    return subprocess.run([*MOVER, "copy", "--ring", rig.name], capture_output=True).returncode == 0


def freeze(rig: Rig, on_return: str) -> None:
    rig.sync("--on-return", on_return)
    with rig.servers[0].frozen():
        began = time.monotonic()
        rig.await_state(rig.servers[0], "expired")
        # On a slow machine too, some writes must be tried while it is out.
        time.sleep(max(5, began + FREEZE_SECONDS - time.monotonic()))
    rig.await_state(rig.servers[0], "up")


def plain_add(rig: Rig) -> None:
    rig.refused("node add", "node", "add", rig.name, rig.spare.address, saying="handoff")
    time.sleep(3)


def old_file(rig: Rig) -> None:
    file = Path(rig.folder, "rings.yaml")
    file.write_text(rig.run("export", rig.name))
    rig.hand_off("--add", rig.spare.address)
    rig.refused("apply", "apply", str(file), saying="handoff")


def out_mid_handoff(rig: Rig) -> None:
    rig.sync()
    rig.begin_adding()
    with rig.servers[0].frozen():
        rig.await_state(rig.servers[0], "expired")
        if not copy(rig):
            rig.refusals.append("copy while it was out")
    rig.await_state(rig.servers[0], "up")
    if not copy(rig):
        raise RuntimeError("the second copy failed")
    rig.run("handoff", "advance", rig.name, "--force")
    rig.hand_off()


def new_server_emptied(rig: Rig) -> None:
    rig.begin_adding()
    if not copy(rig):
        raise RuntimeError("the copy failed")
    rig.run("handoff", "advance", rig.name)
    rig.spare.kill()
    rig.spare.start()
    rig.hand_off(failing_with="verify failed: the server at")
    rig.refusals.append("verify")
    rig.run("handoff", "abort", rig.name)
    rig.run("handoff", "run", rig.name, *CLEAN, failing_with="was aborted")
    rig.hand_off("--add", rig.spare.address)


def holder_returns(rig: Rig, is_emptied: bool) -> None:
    holder = rig.servers[0]
    down = ["handoff", "run", rig.name, "--down", holder.address]
    with holder.frozen():
        if rig.copies == 1:
            return rig.refused("--down", *down, saying="no holder")
        rig.run(*down)
    if is_emptied:
        holder.kill()
        holder.start()
    rig.hand_off("--up", holder.address)


CASES: dict[str, Callable[[Rig], None]] = {
    "freeze-keep": partial(freeze, on_return="keep"),
    "freeze-flush": partial(freeze, on_return="flush"),
    "plain-add": plain_add,
    "old-file": old_file,
    "out-mid-handoff": out_mid_handoff,
    "new-server-emptied": new_server_emptied,
    "returns-stale": partial(holder_returns, is_emptied=False),
    "returns-empty": partial(holder_returns, is_emptied=True),
    "remove": lambda rig: rig.hand_off("--remove", rig.servers[0].address),
}


def drill(prefix: str, mode: str, case: str, copies: int) -> bool:
    with Rig(f"{prefix}-{case}-{copies}", copies, mode) as rig:
        rig.start()
        with rig.under_load():
            CASES[case](rig)
        rig.audit()
    counts = f"wrong={len(rig.wrong)} writes={sum(rig.acknowledged)} failed={rig.acknowledged.count(False)}"
    print(f"{case:18} copies={copies} {counts}", *(f"refused: {what}" for what in rig.refusals), flush=True)
    return not rig.wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX")
    parser.add_argument("--as-cache", action="store_true", help="show what the first case loses on a cache ring")
    arguments = parser.parse_args()
    mode, cases = ("cache", ["freeze-keep"]) if arguments.as_cache else ("data", list(CASES))
    runs = [(case, copies) for case in cases for copies in [1, 2]]
    with ProcessPoolExecutor(len(runs)) as pool:
        outcomes = [pool.submit(drill, arguments.prefix, mode, *run) for run in runs]
    sys.exit(0 if all(outcome.result() for outcome in outcomes) else 1)
