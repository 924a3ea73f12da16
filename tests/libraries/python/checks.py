"""What only Python must survive. The arguments are a check's name, the server and a token."""

import asyncio
import ctypes
import enum
import json
import logging
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
import unittest
from collections.abc import Callable
from typing import Any
from urllib.request import Request, urlopen

import ringway
from servers import wait_until

_, CHECK, URL, TOKEN = sys.argv
client = ringway.Client(URL, TOKEN)
ring = client.ring("cache")


def rest(method: str, path: str = "", body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"{URL}/v1/rings/cache{path}", data, {"Authorization": f"Bearer {TOKEN}"}, method=method)
    with urlopen(request) as response:
        return json.load(response)


def change_to(node: str) -> None:
    rest("PUT", "?force=true", {"nodes": [node]})


def assert_follows(node: str) -> None:
    change_to(node)
    wait_until(lambda: ring.lookup("key") == node, f"{node} is the owner")


def in_child(work: Callable[[], object], fork: Callable[[], int] = os.fork) -> None:
    if (child := fork()) == 0:
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def under_asyncio() -> None:
    async def main() -> None:
        loop, owners = asyncio.get_running_loop(), asyncio.Queue[str]()
        cache = await client.ring_async("cache")
        cache.on_change(lambda ring: loop.call_soon_threadsafe(owners.put_nowait, ring.lookup("key")))
        await (await asyncio.create_subprocess_exec("true")).wait()
        await asyncio.to_thread(change_to, "new")
        while await owners.get() != "new":
            pass

        logging.getLogger("ringway").setLevel(logging.ERROR)
        with socket.create_server(("127.0.0.1", 0)) as silent:
            waiting = ringway.Client(f"http://127.0.0.1:{silent.getsockname()[1]}")
            opening, began = asyncio.create_task(waiting.ring_async("cache")), time.monotonic()
            await asyncio.sleep(0.3)
            assert time.monotonic() - began < 2 and not opening.done()
            waiting.close()
            assert isinstance((await asyncio.gather(opening, return_exceptions=True))[0], ringway.ClosedError)

    asyncio.run(main())


def with_subprocesses() -> None:
    # With a preexec_fn there is a real fork, and Python's hooks run in the child.
    for number, before in enumerate([None, os.setsid, lambda: time.sleep(0.2)]):
        for _ in range(5):
            assert subprocess.check_output(["echo", "hello"], preexec_fn=before) == b"hello\n"
        assert_follows(f"after-{number}")


def with_multiprocessing() -> None:
    called = multiprocessing.Event()
    parent = os.getpid()
    ring.on_change(lambda ring: called.set() if os.getpid() != parent and ring.lookup("key") == "idle" else None)

    def child() -> None:
        # It follows even before its first call.
        change_to("idle")
        assert called.wait(20)
        assert_follows("child")
        in_child(lambda: assert_follows("grandchild"))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert_follows("parent")


def with_a_fork_from_c() -> None:
    # As uWSGI does by default: with the GIL held, and none of Python's hooks.
    in_child(lambda: assert_follows("child"), ctypes.PyDLL(None).fork)
    assert_follows("parent")


def with_forks_amid_changes() -> None:
    done = threading.Event()

    def churn() -> None:
        while not done.is_set():
            change_to(f"node-{time.monotonic_ns()}")

    def child() -> None:
        version = ring.version
        wait_until(lambda: ring.version > version, "the child has a later version")

    ring.on_change(lambda ring: ring.lookup("key"))
    writer = threading.Thread(target=churn, daemon=True)
    writer.start()
    for _ in range(20):
        in_child(child)
    done.set()
    writer.join()
    assert_follows("last")


def with_a_child_that_closes() -> None:
    with client.register("cache", "me", ttl_seconds=60) as registration:

        def child() -> None:
            registration.leave()
            client.close()

        in_child(child)
        assert rest("GET", "/nodes/me")["state"] == "up"
    assert "me" not in [node["id"] for node in rest("GET")["nodes"]]
    assert_follows("parent")


def with_a_child_in_a_handoff() -> None:
    def followers() -> list[str]:
        return [each["id"] for each in rest("GET", "/followers")["followers"] if each["kind"] == "library"]

    def child() -> None:
        assert ring.holders("key").write == expected
        # An answer means that it is listed already.
        assert sum(f"-{os.getpid()}-" in each for each in followers()) == 1
        os.kill(os.getpid(), signal.SIGSTOP)
        wait_until(lambda: ring.holders("key").write == [*expected, "new"], "the child writes both sides")
        wait_until(lambda: rest("GET", "/handoff")["settled"], "the phase has settled")

    expected, (parent,) = ring.holders("key").write, followers()
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    assert process.pid and os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    try:
        rest("POST", "/handoff?force=true", {"ring": {"nodes": ["new"]}, "settle_seconds": 0})
        (stopped,) = set(followers()) - {parent}
        wait_until(lambda: rest("GET", "/handoff")["waiting_for"] == [stopped], "only the child is waited for")
        time.sleep(0.5)
        assert not rest("GET", "/handoff")["settled"]
    finally:
        os.kill(process.pid, signal.SIGCONT)
    process.join()
    assert process.exitcode == 0


def with_a_child_that_closes_its_files() -> None:
    def child() -> None:
        os.closerange(3, 4096)
        # These take the numbers that the parent's runtime had.
        files = [os.open(os.devnull, os.O_RDONLY) for _ in range(20)]
        assert_follows("child")
        assert ring.holders("key").write == ["child"]
        client.close()
        assert all(os.read(file, 1) == b"" for file in files)

    in_child(child)
    assert_follows("parent")


def with_short_lived_children() -> None:
    def child(lifetime: float) -> None:
        time.sleep(lifetime)
        client.close()

    # A child starts to follow after 50 ms, so these close before, during and after their first report.
    forking = multiprocessing.get_context("fork")
    for _ in range(5):
        children = [forking.Process(target=child, args=[0.045 + 0.002 * n]) for n in range(20)]
        for process in children:
            process.start()
        for process in children:
            process.join()
            assert process.exitcode == 0
    client.close()


def with_junk() -> None:
    class Id(enum.IntEnum):
        ANSWER = 42

    class Liar:
        def __index__(self) -> Any:
            return "text"

    loose: Any = ring
    raises = unittest.TestCase().assertRaises
    for junk in [None, True, 1.5, object(), ("a",), Liar()]:
        for call in [loose.lookup, loose.lookup_node, loose.lookup_list, loose.holders]:
            raises(TypeError, call, junk)
    for junk in [None, 7, "text", b"bytes", [["a"]]]:
        raises(TypeError, loose.lookup_many, junk)
    raises(ZeroDivisionError, ring.lookup_many, (1 // n for n in [1, 0]))
    raises(TypeError, loose.lookup_list, "key", "2")
    raises(OverflowError, ring.lookup_list, "key", 2**70)
    raises(ValueError, ring.lookup, 10**5000)
    raises(TypeError, loose.on_change, None)
    raises(TypeError, ringway.Ring)
    raises(ValueError, client.ring, "\ud800")
    raises(ValueError, client.register, "cache", "me", weight=float("nan"))
    raises(ValueError, ringway.Client, None)
    raises(ValueError, ringway.Client, URL, lease_seconds=0)
    raises(ValueError, ringway.Client, URL, ca_cert="missing.pem")
    assert loose.lookup(bytearray(b"42")) == loose.lookup(Id.ANSWER) == ring.lookup("42")
    raises(TypeError, loose.lookup_node("key").meta.update, changed="yes")
    assert pickle.loads(pickle.dumps(ring.nodes)) == ring.nodes
    assert ring.lookup_list("key") == ring.lookup_list("key", 2)


def until_listed() -> None:
    wait_until(lambda: "library" in [each["kind"] for each in rest("GET", "/followers")["followers"]], "it is listed")


globals()[CHECK]()
print("passed")
