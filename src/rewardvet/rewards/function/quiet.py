"""Keeps a function's prints out of stdout, which holds only the result."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

from rewardvet.rewards.function.process import this_process
from rewardvet.runs.prints import Lines

_lock = threading.Lock()
_users = 0
_undo = ExitStack()


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Send stdout to stderr or to the run's log. Threads may overlap in this."""
    global _users
    if this_process.is_worker:  # its parent takes all that it prints
        yield
        return
    with _lock:
        if _users == 0:
            _redirect()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _undo.close()


def _redirect() -> None:
    _flush()
    with suppress(OSError):  # a daemon may have neither descriptor
        saved = os.dup(1)
        _undo.callback(os.close, saved)
        os.dup2(2, 1)
        _undo.callback(os.dup2, saved, 1)
    _undo.callback(_flush)
    _undo.enter_context(redirect_stdout(lines := Lines()))
    _undo.callback(lines.flush)


def _flush() -> None:
    for stream in (sys.stdout, sys.__stdout__):
        if stream is not None:
            with suppress(OSError, ValueError):
                stream.flush()
