"""Evaluate formulas with math-verify's parser, in worker processes that can be killed.

The workers are plain subprocesses. Unlike multiprocessing they do not import the user's script
again, and unlike math-verify's own time limit they work from any thread.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rewardvet.errors import RunError

# A worker limits its own CPU time, so that a verdict does not depend on the machine's load.
# The wall clock is for systems that lack that limit.
_WALL_SECONDS = 60 if os.name == "posix" else 10
_START_SECONDS = 300
_MOST_WORKERS = min(4, os.cpu_count() or 1)
_LONGEST_FORMULA = 1000
# The last sample points give letters negative values.
NEGATIVE_POINTS = 2


class Value(NamedTuple):
    """What a formula comes to. One that is not `exact` has about 60 digits."""

    real: Fraction
    imag: Fraction = Fraction(0)
    exact: bool = True


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("symbolic_worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(p) for p in sys.path if p)},
        )
        greeting = self._reply(_START_SECONDS)
        if greeting != b"ready":
            self.close()
            reason = greeting.decode(errors="replace") or "the process ended"
            raise RunError(f"math-verify did not start ({reason}). Run: pip install math-verify")

    def ask(self, formula: str) -> bytes:
        """The worker's reply, which is empty if it died."""
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.write(json.dumps(formula).encode() + b"\n")
            self.process.stdin.flush()
        return self._reply(_WALL_SECONDS)

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()

    def _reply(self, seconds: float) -> bytes:
        assert self.process.stdout is not None
        timer = threading.Timer(seconds, self.process.kill)
        timer.daemon = True
        timer.start()
        try:
            return self.process.stdout.readline().strip()
        finally:
            timer.cancel()


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked child must not share its parent's pipes."""
        self.idle: list[_Worker] = []
        self.places = threading.Semaphore(_MOST_WORKERS)

    def ask(self, formula: str) -> bytes:
        with self.places:
            worker = self._take()
            reply = b""
            try:
                reply = worker.ask(formula)
            finally:
                if reply:
                    self.idle.append(worker)
                else:
                    worker.close()
            return reply

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def _take(self) -> _Worker:
        while True:
            try:
                worker = self.idle.pop()
            except IndexError:
                return _Worker()
            if worker.process.poll() is None:
                return worker
            worker.close()


_pool = _Pool()
atexit.register(_pool.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


@lru_cache(maxsize=4096)
def evaluate(formula: str) -> tuple[Value | None, ...]:
    """A constant's one value, or the values at fixed sample points, with None where undefined.

    Empty if the formula cannot be read, or takes too long.
    """
    if len(formula) > _LONGEST_FORMULA:
        return ()
    values = json.loads(_pool.ask(formula) or "null") or ()
    return tuple(v and Value(_fraction(*v[0]), _fraction(*v[1]), v[2]) for v in values)


def _fraction(top: str, bottom: str) -> Fraction:
    """Hexadecimal, because Python refuses to read a decimal integer of many digits."""
    return Fraction(int(top, 16), int(bottom, 16))
