"""Runs one scenario as task 7, in a stand-in for PySpark's worker: worker.py SCENARIO."""

from __future__ import annotations

import ctypes
import faulthandler
import hashlib
import os
import queue
import re
import socket
import subprocess
import sys
import threading
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Iterator

import pyspark_sparktail

FOR_EVER = 60


class TaskContext:
    """The part of PySpark's class that the probe touches."""

    _taskContext: TaskContext | None = None
    _taskAttemptId: int | None = None

    @classmethod
    def get(cls) -> TaskContext | None:
        return cls._taskContext

    @classmethod
    def _setTaskContext(cls, context: TaskContext | None) -> None:
        cls._taskContext = context

    def taskAttemptId(self) -> int | None:
        return self._taskAttemptId

    def stageId(self) -> int:
        return 0

    def partitionId(self) -> int:
        return 3

    def attemptNumber(self) -> int:
        return 0


@contextmanager
def task(tid: int) -> Iterator[None]:
    context = TaskContext._taskContext = TaskContext()
    context._taskAttemptId = tid
    yield
    TaskContext._setTaskContext(None)


def reads_socket() -> None:
    password = "".join(["hunter", "2"])
    ours, theirs = socket.socketpair()
    theirs.sendall(password.encode())
    ours.makefile().readline()


def sleeps() -> None:
    time.sleep(FOR_EVER)


def waits_for_idle_child() -> None:
    subprocess.run(["sleep", str(FOR_EVER)])


def polls_child() -> None:
    subprocess.run(["sleep", str(FOR_EVER)], timeout=FOR_EVER)


def waits_for_hung_pool() -> None:
    with ThreadPoolExecutor(3, 'pool "é"\n') as pool:
        list(pool.map(lambda row: reads_socket() if row == 1 else time.sleep(0.1), range(6)))


def hangs_beside_busy_thread() -> None:
    threading.Thread(target=computes_natively, daemon=True).start()
    reads_socket()


def sleeps_with_gil() -> None:
    ctypes.PyDLL(None).sleep(FOR_EVER)
    print("woken")


def call_api() -> None:
    time.sleep(0.3)


def makes_short_calls() -> None:
    while True:
        call_api()


def ends_after_short_calls() -> None:
    for _ in range(16):
        call_api()


def works_then_sleeps() -> None:
    time.sleep(2.5)
    sleeps()


def sleeps_for_each_row() -> None:
    for _ in range(1000):
        time.sleep(0.3)


def waits_for_working_pool() -> None:
    with ThreadPoolExecutor(2) as pool:
        pool.submit(makes_short_calls).result()


def waits_for_queue() -> None:
    threading.Thread(target=makes_short_calls, daemon=True).start()
    queue.Queue().get()


def computes_natively() -> None:
    hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)


def computes_with_gil() -> None:
    re.match("(a+)+$", "a" * 40 + "b")


def waits_for_busy_grandchild() -> None:
    subprocess.run(["sh", "-c", 'sh -c "while :; do :; done"; true'])


def times_out() -> None:
    time.sleep(5)


def runs_short_tasks_then_idles() -> None:
    for tid in range(8, 18):
        with task(tid):
            time.sleep(0.2)
    time.sleep(3)


def hold(rows: set[int]) -> None:
    time.sleep(1.2)


def frees_variables() -> None:
    sets = [{1}]
    alive = weakref.ref(sets[0])
    hold(sets.pop())
    print("freed" if alive() is None else "kept")


def waits_for_all() -> None:
    print(f"threads={threading.active_count()}")
    try:
        os.wait()
    except ChildProcessError:
        print("no children")


def forks() -> None:
    if os.fork() == 0:
        time.sleep(2.5)
        os._exit(0)
    os.wait()


def uses_faulthandler() -> None:
    faulthandler.dump_traceback_later(1, repeat=True)
    ctypes.PyDLL(None).sleep(6)


def breaks_probe() -> None:
    pyspark_sparktail.sample_threads = lambda: 1 / 0  # type: ignore[assignment, return-value]
    time.sleep(2)
    print("done")


def dies() -> None:
    time.sleep(2.5)
    os._exit(0)


def recurses(depth: int = 500) -> None:
    recurses(depth - 1) if depth else time.sleep(2)


if __name__ == "__main__":
    module: Any = types.ModuleType("pyspark.taskcontext")
    module.TaskContext = TaskContext
    sys.modules.update({"pyspark": types.ModuleType("pyspark"), "pyspark.taskcontext": module})
    pyspark_sparktail.start()
    with task(7):
        globals()[sys.argv[1]]()
    time.sleep(0.3)
