"""The data files that a function reads, noted through Python's audit events as it opens them."""

import hashlib
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from rewardvet.rewards.function.importing import is_installed
from rewardvet.rewards.function.process import this_process

# Libraries open these from native code, which raises no audit event.
NATIVE_SUFFIXES = (".safetensors", ".onnx", ".gguf", ".pt", ".h5", ".parquet", ".arrow", ".feather")
MOST_INPUTS = 500
_LARGEST_HASHED = 16 * 2**20
_EVENTS = frozenset(
    {"open", "os.listdir", "os.scandir", "sqlite3.connect", "subprocess.Popen", "tempfile.mkdtemp"}
)
_NOT_DATA = ("/proc/", "/sys/", "/dev/", str(Path(__file__).parents[2]) + os.sep)

_listening: list["Inputs"] = []
_own_work = threading.local()


class Inputs:
    """Each path that was read, as it was written, with a stamp of what it then held.

    A file that the function itself writes, such as a log or a temporary folder, is not an input.
    """

    def __init__(self) -> None:
        self._stamps: dict[str, str] = {}
        self._statuses: dict[str, object] = {}
        self._written: set[str] = set()
        self._is_trusted = True
        self.news: list[tuple[Any, ...]] = []  # in a worker, what its parent has yet to hear of

    @contextmanager
    def traced(self) -> Iterator[None]:
        _install_hook()
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def stamps(self) -> dict[str, str] | None:
        """None if the scores cannot be tied to the inputs: there are too many, or one has changed
        since it was read, and the function may hold the old content or the new."""
        if len(self._stamps) > MOST_INPUTS or not self._is_trusted:
            return None
        for path, status in list(self._statuses.items()):
            if (now := _status(path)) != status:
                if stamp(path) != self._stamps.get(path):
                    return None
                self._statuses[path] = now
        return dict(self._stamps)

    def take_news(self) -> list[tuple[Any, ...]]:
        news, self.news = self.news, []
        return news

    def adopt(self, news: list[tuple[Any, ...]]) -> None:
        """Take over what a worker has noted."""
        for path, *read in news:
            if not read:
                self.add_output(path)
            elif os.path.abspath(path) not in self._written:  # noqa: PTH100
                self._statuses.setdefault(path, read[0])
                self._is_trusted &= self._stamps.setdefault(path, read[1]) == read[1]

    def distrust(self) -> None:
        self._is_trusted = False

    def add(self, path: str) -> None:
        if this_process.is_worker and os.getcwd() != this_process.parent_folder:  # noqa: PTH109
            path = os.path.abspath(path)  # noqa: PTH100
        if path in self._stamps or len(self._stamps) > MOST_INPUTS:
            return
        absolute = os.path.abspath(path)  # noqa: PTH100
        if absolute in self._written or absolute.startswith(_NOT_DATA) or is_installed(absolute):
            return
        if any(str(folder) in self._written for folder in Path(absolute).parents):
            return
        self._statuses[path] = _status(path)
        self._stamps[path] = stamp(path)
        if this_process.is_worker:
            self.news.append((path, self._statuses[path], self._stamps[path]))
        if Path(path).name == "config.json":  # a checkpoint, whose weights are read natively
            for sibling in Path(path).parent.iterdir():
                if sibling.suffix in NATIVE_SUFFIXES:
                    self.add(str(sibling))

    def add_output(self, path: str) -> None:
        absolute = os.path.abspath(path)  # noqa: PTH100
        if this_process.is_worker and absolute not in self._written:
            self.news.append((absolute,))
        self._written.add(absolute)
        for spelling in list(self._stamps):
            if os.path.abspath(spelling) == absolute:  # noqa: PTH100
                del self._stamps[spelling], self._statuses[spelling]


def stamp(path: str) -> str:
    """What a file holds, or which names a folder holds. A large file goes by its size and time."""
    with untraced():
        try:
            status = Path(path).stat()
            if stat.S_ISDIR(status.st_mode):
                content = ascii(sorted(entry.name for entry in Path(path).iterdir())).encode()
            elif stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_HASHED:
                content = Path(path).read_bytes()
            else:
                return f"{status.st_size} {status.st_mtime_ns}"
        except (OSError, ValueError):
            return "absent"
    return hashlib.sha256(content).hexdigest()


@contextmanager
def untraced() -> Iterator[None]:
    """What this thread opens meanwhile is rewardvet's own business."""
    before, _own_work.active = getattr(_own_work, "active", False), True
    try:
        yield
    finally:
        _own_work.active = before


def _status(path: str) -> object:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _install_hook() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _listening or getattr(_own_work, "active", False):
        return
    # Imports and package metadata list every folder on sys.path, whatever else lands there.
    if event.startswith("os.") and "importlib" in sys._getframe(1).f_code.co_filename:
        return
    # An error here would surface in the function's own call to open().
    with untraced(), suppress(OSError, ValueError, TypeError):
        for path, is_output in _paths(event, arguments):
            for inputs in list(_listening):
                (inputs.add_output if is_output else inputs.add)(path)


def _paths(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[str, bool]]:
    if event == "subprocess.Popen":  # a checker script, say
        command = arguments[1]
        for argument in [command] if isinstance(command, str | bytes | os.PathLike) else command:
            text = os.fsdecode(argument)
            words = [text, *text.split()] if len(text) < 1000 else []
            yield from ((word, False) for word in words if os.path.isfile(word))  # noqa: PTH113
        return
    path = os.fsdecode(arguments[0] or ".")
    is_output = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    is_output |= event == "tempfile.mkdtemp"
    if path.endswith(".pyc"):
        path, is_output = source_from_cache(path), False
    yield path, is_output
