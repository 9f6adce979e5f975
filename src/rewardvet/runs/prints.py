"""Where a function's prints go: to stderr, or during a run to a log in its folder."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from rewardvet.progress import log
from rewardvet.redaction import redact

LOG_FILE = "reward.log"
_LINES_SHOWN = 5
_LONGEST_SHOWN = 2000  # characters, of those lines together
_LONGEST_HELD = 2**20  # bytes of a line that has not ended


class _Log:
    """It takes every line. The first few are also shown, since they often say what is wrong."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._early: list[str] = []
        self._shown = ""
        self._has_more = self._is_named = False
        self._lock = threading.Lock()

    def write(self, text: str) -> None:
        with self._lock:
            for line in () if self._has_more else text.splitlines(keepends=True):
                shown = self._shown + line
                self._has_more = shown.count("\n") > _LINES_SHOWN or len(shown) > _LONGEST_SHOWN
                if self._has_more:
                    break
                self._shown = shown
                _show(line)
            self._early.append(text)
            self.save()

    def save(self) -> None:
        if self.path is None or not self._early:
            return
        with suppress(OSError), self.path.open("a", encoding="utf-8", errors="replace") as file:
            file.writelines(self._early)
        self._early.clear()
        if self._has_more and not self._is_named:
            self._is_named = True
            log.warning("The reward prints more. All of it is in %s", self.path)

    def close(self) -> None:
        """If no folder was opened, there is only the screen."""
        _show("".join(self._early).removeprefix(self._shown))


_current: ContextVar[_Log | None] = ContextVar("log", default=None)


@contextmanager
def logged() -> Iterator[None]:
    """Keep prints for the folder that `log_to` names meanwhile."""
    token = _current.set(kept := _Log())
    try:
        yield
    finally:
        _current.reset(token)
        kept.close()


def log_to(folder: Path, *, afresh: bool) -> None:
    if (kept := _current.get()) is not None:
        kept.path = folder.absolute() / LOG_FILE
        if afresh:
            kept.path.unlink(missing_ok=True)
        kept.save()


def _show(text: str) -> None:
    if text and sys.stderr is not None:
        sys.stderr.write(text)
        sys.stderr.flush()


class Lines(io.TextIOBase):
    """Passes on whole lines, so that no key is cut in two and missed."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._held = b""

    def write(self, text: str) -> int:
        self.feed(text.encode(errors="backslashreplace"))
        return len(text)

    def feed(self, data: bytes) -> None:
        data = self._held + data
        end = len(data) if len(data) > _LONGEST_HELD else max(map(data.rfind, b"\n\r")) + 1
        self._held = data[end:]
        self._pass_on(data[:end])

    def flush(self) -> None:
        data, self._held = self._held, b""
        self._pass_on(data)

    def _pass_on(self, data: bytes) -> None:
        if data:
            kept = _current.get()
            (_show if kept is None else kept.write)(redact(data.decode(errors="replace")))

    @property
    def buffer(self) -> object:
        return sys.stderr.buffer

    def fileno(self) -> int:
        return sys.stderr.fileno()

    def reconfigure(self, **settings: object) -> None:
        """Scripts do this to stdout, and it has no meaning here."""
