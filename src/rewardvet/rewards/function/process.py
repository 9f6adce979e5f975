"""What differs between calling a function in a worker and in the user's own process."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

_interrupts: list[BaseException] = []


def raise_if_interrupted() -> None:
    """A bare `except` in a function swallows Ctrl-C, and what it then returns is no score."""
    if _interrupts and threading.current_thread() is threading.main_thread():
        raise _interrupts[0]


@dataclass(slots=True)
class _Process:
    """`parent_folder` is the working directory of the process that a worker serves."""

    is_worker: bool = False
    before_call: Callable[[], None] = raise_if_interrupted
    parent_folder: str | None = None


this_process = _Process()


def is_interrupt(error: BaseException) -> bool:
    """Whether an error is the user's Ctrl-C, which never reaches a worker."""
    return isinstance(error, KeyboardInterrupt) and not this_process.is_worker


def random_state() -> object:
    """It changes when anything draws from the shared generators of Python or NumPy."""
    python, numpy = sys.modules.get("random"), sys.modules.get("numpy.random")
    state = numpy.get_state() if numpy and hasattr(numpy, "get_state") else None
    return python and python.getstate(), state and (state[1][0], state[2])


@contextmanager
def guarded() -> Iterator[None]:
    """Keep Ctrl-C and the working directory from a function that runs in the user's process."""
    if this_process.is_worker or threading.current_thread() is not threading.main_thread():
        yield
        return
    folder = os.getcwd()  # noqa: PTH109
    try:
        with _interrupts_noted():
            yield
    finally:
        with suppress(OSError):
            os.chdir(folder)


@contextmanager
def _interrupts_noted() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):  # as in a shell's background job
        yield
        return

    def note(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt as interrupt:
            _interrupts.append(interrupt)
            raise

    signal.signal(signal.SIGINT, note)
    try:
        yield
        raise_if_interrupted()
    finally:
        signal.signal(signal.SIGINT, handler)
        _interrupts.clear()
