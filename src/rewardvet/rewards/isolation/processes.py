"""The parent's side: worker processes, which all of this process's functions share."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import current_process, util
from multiprocessing.connection import Pipe, wait
from typing import Any

from rewardvet.redaction import environment
from rewardvet.rewards.isolation.host import Reply, Request, Surroundings, serve
from rewardvet.rewards.isolation.journal import Reader
from rewardvet.runs.prints import Lines

_TICK = 0.05  # seconds between looks at a busy worker
_SECONDS_TO_LEAVE = 2
_MOST_WORKERS = 32
_LARGEST_TO_COPY = 2**30  # bytes that a worker holds; a larger one has loaded a model


class WorkerLost(Exception):
    """The worker was ended, or ended itself. The message is the reason for an unscored item."""

    def __init__(self, reason: str, *, in_call: bool) -> None:
        super().__init__(reason)
        self.in_call = in_call
        self.timed_out = reason.startswith("timed out")


class Worker:
    """A fresh interpreter, so it inherits no thread or GPU state, and runs no `__main__` again."""

    def __init__(self) -> None:
        from loky.backend.process import LokyProcess

        self.keys: set[int] = set()
        self.uses_gpu = False
        self.slowest = 0.0
        self._told: tuple[Any, ...] | None = None
        self._lines = Lines()
        self._connection, far_connection = Pipe()
        self._output, far_output = Pipe(duplex=False)
        far_lifeline, self._lifeline = Pipe(duplex=False)
        os.set_blocking(self._output.fileno(), False)
        self._descriptor, self._file = tempfile.mkstemp(prefix="rewardvet-")
        self._journal = Reader(self._descriptor)
        far_ends = far_connection, far_output, far_lifeline
        # The working directory stays off its path, lest a user's queue.py hide Python's own.
        self.process = LokyProcess(
            target=serve, args=(*far_ends, self._file), env={"PYTHONSAFEPATH": "1"}
        )
        # A daemon may have no children lest they be orphaned, which the lifeline sees to.
        parent = current_process()
        was_daemon, parent.daemon = parent.daemon, False
        try:
            self.process.start()
        finally:
            parent.daemon = was_daemon
            for end in far_ends:
                end.close()
        self.is_open = True
        # At exit all workers are told first, so that they leave side by side.
        self._hang_up = util.Finalize(None, self._say_goodbye, exitpriority=21)
        self._at_exit = util.Finalize(None, self.stop, exitpriority=20)
        self._leave_by = 0.0

    def ask(self, request: Request, limit: float, take: Callable[[list[Any]], None]) -> Reply:
        """`limit` is for each call to the function. `take` gets the journal's records."""
        now = Surroundings(os.getcwd(), environment(), sys.path[:], frozenset(in_use))  # noqa: PTH109
        self._journal.restart()
        self.slowest = 0.0
        try:
            with suppress(ConnectionError):  # its death is found out below
                self._connection.send((request, None if now == self._told else now))
            self._told = now
            reply = self._await(limit, take)
        except BaseException:
            self._kill()
            try:
                take(self._journal.read()[1])
            finally:
                self.stop()
            raise
        self._relay()
        self._lines.flush()
        self.keys.add(request.recipe.key)
        self.uses_gpu = reply.uses_gpu
        return reply

    def _await(self, limit: float, take: Callable[[list[Any]], None]) -> Reply:
        watched = [self._connection, self._output]
        calls, waited, before = 0, 0.0, time.monotonic()
        while True:
            ready = wait(watched, _TICK)
            if self._output in ready and not self._relay():
                watched.remove(self._output)
            begun, records = self._journal.read()
            take(records)
            if self._connection in ready:
                try:
                    reply = self._connection.recv()
                except (EOFError, OSError):
                    raise self._crashed() from None
                self.slowest = max(self.slowest, waited)
                return reply
            if not self.process.is_alive():  # a child of its own holds the connection open
                raise self._crashed()
            now = time.monotonic()
            if begun != calls:
                calls, self.slowest, waited = begun, max(self.slowest, waited), 0.0
            elif calls:  # a long gap means that this process was suspended
                waited += min(now - before, 1.0)
            before = now
            if waited > limit:
                raise WorkerLost(f"timed out: no score after {limit:.3g} s", in_call=True)

    def _crashed(self) -> WorkerLost:
        self._wait_for_exit(1)
        status = self.process.exitcode
        if status is None:
            how = "closed its connection"
        elif status < 0:
            how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            how = f"exited with status {status}"
        return WorkerLost(f"crashed: its process {how}", in_call=self._journal.calls() > 0)

    def _relay(self) -> bool:
        """Pass on what it has printed. False if it can print no more."""
        try:
            data = os.read(self._output.fileno(), 2**20)
        except BlockingIOError:
            return True
        self._lines.feed(data)
        return bool(data)

    def _wait_for_exit(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.process.is_alive() and time.monotonic() < deadline:
            self._relay()
            time.sleep(0.002)

    def _kill(self) -> None:
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        if self.process.is_alive():  # it had no group of its own yet
            os.kill(self.process.pid, signal.SIGKILL)
        self.process.join()

    def _say_goodbye(self) -> None:
        """Given a moment, it writes out the files that its functions left open."""
        self._connection.close()
        self._leave_by = time.monotonic() + _SECONDS_TO_LEAVE if self.keys else 0.0

    def stop(self) -> None:
        if not self.is_open:
            return
        self._at_exit.cancel()
        self._hang_up.cancel()
        self._wait_for_exit(self._leave_by - time.monotonic())
        self._kill()
        self._relay()
        self._lines.flush()
        self.let_go()
        with suppress(OSError):
            os.unlink(self._file)  # noqa: PTH108

    def let_go(self) -> None:
        if self.is_open:
            self.is_open = False
            for end in (self._connection, self._output, self._lifeline):
                end.close()
            os.close(self._descriptor)


class _Pool:
    """One worker serves a program that has one thread. More start when calls have to wait."""

    def __init__(self) -> None:
        self.workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._changed = threading.Condition()

    def prepare(self) -> None:
        with self._changed:
            if not self.workers:
                self.workers.append(Worker())
                self._idle += self.workers

    @contextmanager
    def borrowed(self, key: int) -> Iterator[Worker]:
        with self._changed:
            while not (worker := self._take(key)):
                busy = self.workers and self._changed.wait(_TICK)
                if not busy and not self._idle and self._has_room():
                    self.workers.append(worker := Worker())
                    break
        try:
            yield worker
        finally:
            with self._changed:
                if worker.is_open:
                    self._idle.append(worker)
                else:
                    self.workers.remove(worker)
                self._changed.notify()

    def _take(self, key: int) -> Worker | None:
        for worker in sorted(self._idle, key=lambda each: key not in each.keys):
            self._idle.remove(worker)
            if worker.is_open and worker.process.is_alive():
                return worker
            self.workers.remove(worker)
            worker.stop()
        return None

    def _has_room(self) -> bool:
        if not self.workers:
            return True
        import psutil

        if len(self.workers) >= _MOST_WORKERS or any(each.uses_gpu for each in self.workers):
            return False
        try:
            size = max(psutil.Process(w.process.pid).memory_info().rss for w in self.workers)
        except psutil.Error:
            return False
        starting = sum(not worker.keys for worker in self.workers)
        return size < min(_LARGEST_TO_COPY, psutil.virtual_memory().available / (starting + 4))


pool = _Pool()
in_use: set[int] = set()  # the keys of the recipes that some reward still needs


def _forget_workers() -> None:
    """A forked child starts its own."""
    for worker in pool.workers:
        worker.let_go()
    _Pool.__init__(pool)


os.register_at_fork(after_in_child=_forget_workers)
