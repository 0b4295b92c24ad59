"""sparktail's probe: makes a PySpark worker dump its threads to stderr while a task runs long.

Name it in spark.python.daemon.module or spark.python.worker.module, or call start() in a UDF.
It needs only the standard library of Python 3.8, and prints no values of variables.
"""

from __future__ import annotations

import _thread
import faulthandler
import gc
import json
import linecache
import os
import re
import runpy
import select
import signal
import subprocess
import sys
import threading
import time
import zlib
from contextlib import suppress
from datetime import datetime, timezone
from types import FrameType
from typing import Any, Callable, NamedTuple

MODULE = "pyspark_sparktail"
DEFAULT_INTERVAL = 15.0
MAX_THREADS = 100
INNER_FRAMES, OUTER_FRAMES = 100, 30
MAX_TEXT = 300
# Seconds without a sample, after which the standby suspects that native code holds the GIL.
SILENCE = 2.0
ON_LINUX = sys.platform == "linux"


class Task(NamedTuple):
    tid: int
    stage: int
    partition: int
    attempt: int
    started: float
    cpu_before: float


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    # Leads linecache to source that is in a zip.
    module_globals: dict[str, Any] | None = None


class Sample(NamedTuple):
    """One thread at one moment."""

    ident: int
    name: str
    native_id: int | None
    is_main: bool
    cpu: float | None = None
    frames: tuple[Frame, ...] = ()
    # Equal for frames at the same addresses and instructions.
    position: int = 0
    # An address may have been reused, but these very frames were sampled before.
    seen_before: bool = True


class Motion(NamedTuple):
    position: int
    cpu: float | None
    still_since: float
    asleep_since: float


class Usage(NamedTuple):
    """CPU seconds up to a moment."""

    at: float
    total: float
    by_thread: dict[int, float]


# CPU time


def thread_cpu(pid: int, native_id: int | None) -> float | None:
    """Exact enough to show that a thread has not run at all. None where the system can't say."""
    if not ON_LINUX or native_id is None:
        return None
    try:
        if pid == os.getpid():
            # Linux's ID for a thread's clock. pthread_getcpuclockid can crash on a thread that has just ended.
            return time.clock_gettime(~native_id << 3 | 6)
        with open(f"/proc/{pid}/task/{native_id}/schedstat") as stats:
            return int(stats.read().split()[0]) / 1e9 or None
    except OSError:
        return None


def own_cpu() -> float:
    """Of this process and the children that it has reaped."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def family_cpu(pid: int) -> float:
    """Of a process and all its descendants, running or reaped."""
    if pid == os.getpid() and not (ON_LINUX and has_children()):
        return own_cpu()
    ticks: dict[int, int] = {}
    children: dict[int, list[int]] = {}
    for each in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError, IndexError), open(f"/proc/{each}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append(each)
            ticks[each] = sum(map(int, fields[11:15]))
    family = [pid]
    for member in family:
        family += children.pop(member, [])
    return sum(ticks.get(member, 0) for member in family) / os.sysconf("SC_CLK_TCK")


# The text of a dump


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text[:MAX_TEXT]).strip()


def quoted(text: str) -> str:
    return '"' + printable(text).replace('"', "'") + '"'


def checksum(*lines: str) -> int:
    return zlib.crc32("\n".join(lines).encode())


def source_of(frame: Frame) -> str:
    with suppress(Exception):
        source = printable(linecache.getline(frame.file, frame.line, frame.module_globals).expandtabs().strip())
        # It would pass for a frame.
        return "" if 'File "' in source else source
    return ""


def identity(pid: int, task: Task, now: float) -> str:
    ids = f"pid={pid} tid={task.tid} stage={task.stage} partition={task.partition} attempt={task.attempt}"
    return f"{ids} age={now - task.started:.1f}"


def header_text(pairs: str) -> str:
    stamp = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    title = f"=== sparktail probe v1 at {stamp} ({pairs}"
    # Another writer may have left its line unfinished.
    return f"\n{title} crc={checksum(title):08x}) ===\n"


def thread_text(thread: Sample, pairs: str) -> str:
    frames = thread.frames[:INNER_FRAMES] + thread.frames[INNER_FRAMES:][-OUTER_FRAMES:]
    places = [f"File {quoted(frame.file)}, line {frame.line} in {printable(frame.function)}" for frame in frames]
    sources = [source_of(frame) for frame in frames]
    title = f"Probe thread {quoted(thread.name)} ({pairs} source={checksum(*sources[:1])}"
    body = "".join(f"  {place}\n" + (source and f"    {source}\n") for place, source in zip(places, sources))
    return f"{title} crc={checksum(title, *places):08x}), most recent call first:\n{body}"


def emit(text: str) -> None:
    """In one write, and past sys.stderr, which the task may have replaced or locked."""
    data = text.encode()
    with suppress(OSError):
        while data:
            data = data[os.write(2, data) :]


def emit_end(pid: int, task: Task) -> None:
    emit(header_text(f"{identity(pid, task, time.monotonic())} ended=1 threads=0"))


# When to dump, and what has moved


def is_spare(thread: Sample) -> bool:
    """A pool's thread that has no work."""
    return any(frame.file.endswith(("futures/thread.py", "multiprocessing/pool.py")) for frame in thread.frames[:1])


class Watch:
    """What the samples of one task have shown."""

    def __init__(self, pid: int, sampler_id: int, task: Task, interval: float) -> None:
        self.pid, self.sampler_id, self.task, self.interval = pid, sampler_id, task, interval
        self.dumped_at = task.started
        self.motions: dict[int, Motion] = {}
        self.usage: Usage | None = None

    def observe(self, now: float, threads: list[Sample]) -> None:
        earlier, self.motions = self.motions, {}
        for thread in threads:
            motion = Motion(thread.position, thread.cpu, now, now)
            before = earlier.get(thread.ident)
            if before and before.position == thread.position:
                if thread.cpu is not None and thread.cpu == before.cpu:
                    motion = before
                elif thread.seen_before:
                    motion = motion._replace(still_since=before.still_since)
            self.motions[thread.ident] = motion
        self.usage = self.usage or self.measure(now, threads)

    def is_due(self, now: float, threads: list[Sample]) -> bool:
        # One sample shows neither motion nor a share of CPU.
        if self.usage is None or self.usage.at == now:
            return False
        if now - self.dumped_at >= self.interval:
            return True
        # A threshold that is a multiple of the interval is then proven at once, not up to an interval later.
        main = [self.motions[thread.ident].asleep_since for thread in threads if thread.is_main]
        working = [self.motions[thread.ident].asleep_since for thread in threads if not is_spare(thread)]
        return any(
            (now - since) // self.interval > max(0, (self.dumped_at - since) // self.interval)
            for since in (*main, max(working, default=now))
        )

    def measure(self, now: float, threads: list[Sample]) -> Usage:
        total = family_cpu(self.pid) - (thread_cpu(self.pid, self.sampler_id) or 0)
        return Usage(now, total, {thread.ident: thread.cpu for thread in threads if thread.cpu is not None})

    def dump(self, now: float, threads: list[Sample]) -> None:
        usage = self.measure(now, threads)
        before = self.usage or usage
        self.usage, self.dumped_at = usage, now
        helpers = [thread for thread in threads if not thread.is_main]
        spent = {ident: cpu - before.by_thread.get(ident, 0) for ident, cpu in usage.by_thread.items()}
        # Native threads and child processes work for the task's own thread.
        main_spent = usage.total - before.total - sum(spent.get(helper.ident, 0) for helper in helpers)

        def block(thread: Sample) -> str:
            _, _, still_since, asleep_since = self.motions.get(thread.ident, Motion(0, None, now, now))
            cpu = max(0, main_spent if thread.is_main else spent.get(thread.ident, 0)) / (now - before.at)
            motion = f"still={now - still_since:.1f} asleep={now - asleep_since:.1f} cpu={cpu:.2f}"
            return thread_text(thread, f"{ids} main={thread.is_main:d} {motion}")

        # Of too many threads, those that ran last say most about progress.
        last_ran = {ident: motion.asleep_since for ident, motion in self.motions.items()}
        helpers.sort(key=lambda helper: (is_spare(helper), -last_ran.get(helper.ident, now)))
        shown = helpers[: MAX_THREADS - 1] + [thread for thread in threads if thread.is_main]
        ids = identity(self.pid, self.task, now)
        used = max(0, usage.total - self.task.cpu_before)
        emit(header_text(f"{ids} threads={len(shown)} used={used:.1f}") + "".join(map(block, shown)))


def sampling_period(interval: float) -> float:
    return min(1.0, interval / 2)


# The sampler: a thread in the worker


def with_stack(thread: Sample, frame: FrameType | None) -> Sample:
    """Holding a frame would keep its variables alive, so it is marked instead, with a flag that only tracers read."""
    frames, position, seen_before = [], [], True
    while frame:
        frames.append(Frame(frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name, frame.f_globals))
        position.append((id(frame), frame.f_lasti))
        if frame.f_trace_lines:
            seen_before = False
            frame.f_trace_lines = frame.f_trace is not None
        frame = frame.f_back
    return thread._replace(frames=tuple(frames), position=hash(tuple(position)), seen_before=seen_before)


def list_threads() -> dict[int, Sample]:
    main, pid = threading.main_thread(), os.getpid()
    # Older Pythons leave the parent's native ID on the main thread after a fork.
    threads = [
        Sample(each.ident, each.name, pid if each is main else getattr(each, "native_id", None), each is main)
        for each in threading.enumerate()
        if each.ident
    ]
    return {thread.ident: thread for thread in threads}


def unlisted_thread(ident: int) -> Sample:
    return Sample(ident, f"{ident:#x}", None, False)


def sample_threads() -> list[Sample]:
    listed, own = list_threads(), _thread.get_ident()
    # A collection that starts inside _current_frames can deadlock Python 3.11.
    pause_collector = sys.version_info[:2] == (3, 11) and gc.isenabled()
    try:
        if pause_collector:
            gc.disable()
        threads = [
            with_stack(listed.get(ident) or unlisted_thread(ident), frame)
            for ident, frame in sys._current_frames().items()
            if ident != own
        ]
    finally:
        if pause_collector:
            gc.enable()
    return [thread._replace(cpu=thread_cpu(os.getpid(), thread.native_id)) for thread in threads]


class Sampler:
    def __init__(self, interval: float) -> None:
        self.interval = interval
        self.task: Task | None = None
        self.changes = 0
        self.watch: Watch | None = None
        # The task that was dumped, until its end has been printed.
        self.dumped: Task | None = None
        self.native_id = 0
        self.standby: int | None = None
        self.wake = threading.Event()

    def launch(self) -> None:
        running = threading.Event()
        # Not a threading.Thread, as a task may join all of those.
        _thread.start_new_thread(self._bootstrap, (running,))
        running.wait(SILENCE)
        # The default for this signal is to ignore it, so it stays harmless if a task removes the handler.
        if ON_LINUX and self.native_id and signal.getsignal(signal.SIGWINCH) == signal.SIG_DFL:
            self.standby = spawn_standby(self.native_id, self.interval)
            faulthandler.register(signal.SIGWINCH, self.standby)
            os.register_at_fork(after_in_child=self.leave_standby)

    def leave_standby(self) -> None:
        if self.standby is not None:
            faulthandler.unregister(signal.SIGWINCH)
            os.close(self.standby)
            self.standby = None

    def set_task(self, task: Task | None) -> None:
        self.task = task
        self.changes += 1
        self.report_to_standby()
        if self.dumped:
            self.wake.set()

    def report_to_standby(self) -> None:
        if self.standby is None:
            return
        # Kept short, as a pipe takes up to 4 KiB whole or not at all.
        threads = [(each.ident, each.name[:40], each.native_id, each.is_main) for each in list_threads().values()]
        watch = self.watch
        report = [self.changes, self.task, self.dumped, watch.dumped_at if watch else 0, threads[:32]]
        with suppress(OSError):
            os.write(self.standby, f"\n{json.dumps(report)}\n".encode())

    def _bootstrap(self, running: threading.Event) -> None:
        """Named like the root of a threading.Thread, by which readers of other dumps know a whole helper thread."""
        self.native_id = threading.get_native_id() if ON_LINUX else 0
        running.set()
        while True:
            self.wake.wait(sampling_period(self.interval))
            self.wake.clear()
            guarded(self.sample)

    def sample(self) -> None:
        task = self.task
        if not task and not self.watch:
            return
        try:
            if self.dumped and self.dumped is not task:
                emit_end(os.getpid(), self.dumped)
                self.dumped = None
            if not self.watch or self.watch.task is not task:
                self.watch = task and Watch(os.getpid(), self.native_id, task, self.interval)
            if self.watch:
                self.look(self.watch)
        finally:
            self.report_to_standby()

    def look(self, watch: Watch) -> None:
        threads = sample_threads()
        now = time.monotonic()
        # The stacks may already be the next task's.
        if self.task is not watch.task:
            return
        watch.observe(now, threads)
        if watch.is_due(now, threads):
            self.dumped = watch.task
            watch.dump(now, threads)


# The standby: a process that dumps while native code holds the GIL, and reports a worker's death


def spawn_standby(sampler_id: int, interval: float) -> int:
    """Returns the pipe to it. It is no child of the worker, whose task may wait for all children."""
    folder = os.path.dirname(os.path.abspath(__file__))
    code = f"import sys; sys.path.append({folder!a}); import {MODULE} as probe; "
    code += f"probe.Standby({os.getpid()}, {sampler_id}, {interval}).run()"
    # A worker that lives for less than a second doesn't pay for another Python.
    script = f'exec 3<&0; (sleep 1; kill -0 {os.getpid()} 2>/dev/null && exec "$@" <&3) &'
    reader, writer = os.pipe()
    try:
        command = ["/bin/sh", "-c", script, "sh", sys.executable, "-S", "-B", "-c", code]
        subprocess.run(command, stdin=reader, stdout=subprocess.DEVNULL, check=True)
    finally:
        os.close(reader)
    os.set_blocking(writer, False)
    return writer


def parse_faulthandler(text: str) -> dict[int, tuple[Frame, ...]]:
    """By thread, without the "Current thread", which is the sampler."""
    return {
        int(ident, 16): tuple(
            Frame(file, int(line), function)
            for file, line, function in re.findall(r'File "(.*)", line (\d+) in (.*)', body)
        )
        for ident, body in re.findall(r"^Thread 0x(\w+).*\n((?:  .*\n)+)", text, re.MULTILINE)
    }


class WorkerGone(BaseException):
    """Not an Exception, as it is no fault."""


class Standby:
    """Its stdin has the sampler's reports and, on request, faulthandler's text."""

    def __init__(self, pid: int, sampler_id: int, interval: float) -> None:
        self.pid, self.sampler_id, self.interval = pid, sampler_id, interval
        self.task: Task | None = None
        self.changes = 0
        self.threads: list[Sample] = []
        self.dumped_at = 0.0
        self.dumped_by_sampler: Task | None = None
        self.dumped_here: Task | None = None
        self.watch: Watch | None = None
        self.sampler_cpu: float | None = None
        self.unread = ""

    def run(self) -> None:
        with suppress(WorkerGone, KeyboardInterrupt):
            while True:
                patience = sampling_period(self.interval) if self.watch else SILENCE
                if self.receive(patience if self.task else None) is None:
                    guarded(self.look)
        for task in {self.dumped_by_sampler, self.dumped_here}:
            if task:
                emit_end(self.pid, task)

    def receive(self, timeout: float | None) -> str | None:
        """Acts on reports, and returns the other lines. None if nothing came."""
        if not select.select([0], [], [], timeout)[0]:
            return None
        data = os.read(0, 65536)
        if not data:
            raise WorkerGone
        *lines, self.unread = (self.unread + data.decode("ascii", "replace")).split("\n")
        for line in lines:
            if line.startswith("["):
                with suppress(ValueError):
                    self.take_report(*json.loads(line))
        return "".join(f"{line}\n" for line in lines if not line.startswith("["))

    def take_report(self, changes: int, task: Any, dumped: Any, dumped_at: float, threads: Any) -> None:
        # Two threads report, and the sampler's word on the last task may come after the next one's start.
        if changes < self.changes:
            return
        self.changes = changes
        self.task, self.dumped_by_sampler = task and Task(*task), dumped and Task(*dumped)
        self.dumped_at, self.threads, self.watch = dumped_at, [Sample(*thread) for thread in threads], None
        if self.dumped_here == self.dumped_by_sampler:
            self.dumped_here = None
        if self.dumped_here and self.dumped_here != self.task:
            emit_end(self.pid, self.dumped_here)
            self.dumped_here = None

    def look(self) -> None:
        if not self.task:
            return
        if not self.watch:
            self.watch = Watch(self.pid, self.sampler_id, self.task, self.interval)
            self.watch.dumped_at = max(self.task.started, self.dumped_at)
        watch, now = self.watch, time.monotonic()
        threads = [thread._replace(cpu=thread_cpu(self.pid, thread.native_id)) for thread in self.threads]
        is_held = self.is_gil_held(watch, threads)
        watch.observe(now, threads)
        if not (is_held and watch.is_due(now, threads)):
            return
        stacks = self.fetch_stacks()
        known = {thread.ident: thread for thread in threads}
        threads = [(known.get(ident) or unlisted_thread(ident))._replace(frames=stacks[ident]) for ident in stacks]
        # A report in the meantime means that the GIL was let go, and the task may be another.
        if self.watch is watch and any(thread.is_main for thread in threads):
            self.dumped_here = self.task
            watch.dump(now, threads)

    def is_gil_held(self, watch: Watch, threads: list[Sample]) -> bool:
        """Reading stacks without the GIL is safe only while no Python code runs."""
        before, self.sampler_cpu = self.sampler_cpu, thread_cpu(self.pid, self.sampler_id)
        earlier = {ident: motion.cpu for ident, motion in watch.motions.items()}
        spent = sorted((thread.cpu or 0) - (earlier.get(thread.ident) or 0) for thread in threads)
        takes_turns = sum(spent[:-1]) > 0.2 * sampling_period(self.interval)
        # A thread that wants the GIL keeps waking. One that is stopped, or blocked on stderr, doesn't.
        return before != self.sampler_cpu and not takes_turns

    def fetch_stacks(self) -> dict[int, tuple[Frame, ...]]:
        # Sent to the sampler's thread, it interrupts no system call of the task's.
        try:
            os.kill(self.sampler_id, signal.SIGWINCH)
        except ProcessLookupError:
            return {}
        text = ""
        while self.watch and (more := self.receive(0.3)) is not None:
            text += more
        return parse_faulthandler(text)


# Attaching to PySpark

_sampler: Sampler | None = None
_is_hooked = False
_has_complained = False


def guarded(action: Callable[..., None], *args: Any) -> None:
    """No fault of the probe's may reach the task."""
    global _has_complained
    try:
        action(*args)
    except Exception as error:
        if not _has_complained:
            _has_complained = True
            emit(f"\nWARNING:sparktail:The probe failed, so dumps may be missing: {printable(repr(error))}\n")


def read_interval(given: float | None) -> float:
    seconds = float(given or os.environ.get("SPARKTAIL_PROBE_SECONDS") or DEFAULT_INTERVAL)
    if not 1 <= seconds < float("inf"):
        raise ValueError("the interval is a number of seconds, 1 or more")
    return seconds


def notice_task(interval: float | None) -> None:
    global _sampler
    from pyspark.taskcontext import TaskContext

    context = TaskContext.get()
    if context is None or context.taskAttemptId() is None:
        if _sampler and _sampler.task:
            _sampler.set_task(None)
        return
    if not _sampler:
        _sampler = Sampler(read_interval(interval))
        guarded(_sampler.launch)
    if not _sampler.task or _sampler.task.tid != context.taskAttemptId():
        ids = context.taskAttemptId(), context.stageId(), context.partitionId(), context.attemptNumber()
        _sampler.set_task(Task(*ids, time.monotonic(), own_cpu()))


def hook_task_context(interval: float | None) -> None:
    """Polling would not do: a task can take the GIL at once and never give it back."""
    from pyspark.taskcontext import TaskContext

    set_context = TaskContext._setTaskContext.__func__  # type: ignore[attr-defined]

    def set_attribute(context: object, name: str, value: object) -> None:
        object.__setattr__(context, name, value)
        # The worker reads this one after the other IDs.
        if name == "_taskAttemptId":
            guarded(notice_task, interval)

    def set_task_context(cls: type, *args: Any, **kwargs: Any) -> None:
        set_context(cls, *args, **kwargs)
        guarded(notice_task, interval)

    setattr(TaskContext, "__setattr__", set_attribute)
    setattr(TaskContext, "_setTaskContext", classmethod(set_task_context))
    notice_task(interval)


def start(interval: float | None = None) -> None:
    """Watches this task and the worker's later ones. Only the first call does anything, so it can run for each row."""
    global _is_hooked
    if not _is_hooked:
        _is_hooked = True
        guarded(hook_task_context, interval)


def __getattr__(name: str) -> Any:
    """Spark 4's daemon takes `main` from the worker module."""
    if name != "main":
        raise AttributeError(name)
    from pyspark.worker import main

    start()
    return main


if __name__ == "__main__":
    # A UDF that imports the probe too must not get a second one.
    sys.modules[MODULE] = sys.modules[__name__]
    start()
    is_worker = "PYTHON_WORKER_FACTORY_PORT" in os.environ or "PYTHON_WORKER_FACTORY_SOCK_PATH" in os.environ
    runpy.run_module("pyspark.worker" if is_worker else "pyspark.daemon", run_name="__main__", alter_sys=True)
