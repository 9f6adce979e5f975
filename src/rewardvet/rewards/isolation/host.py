"""The worker's side: it holds the loaded functions, and calls them on its main thread."""

import faulthandler
import fcntl
import multiprocessing
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TextIO

from rewardvet.errors import RewardvetError, RunError
from rewardvet.reward import Score
from rewardvet.rewards.function.process import this_process
from rewardvet.rewards.function.returns import describe_error
from rewardvet.rewards.function.reward import FunctionReward, Learned
from rewardvet.rewards.isolation.journal import Writer
from rewardvet.rewards.isolation.packing import LiveObjects, pack_score, unpack


class Recipe(NamedTuple):
    """`load` is a pickled callable that gives the functions of one file, when run in `folder`."""

    key: int
    load: bytes
    folder: str


class Request(NamedTuple):
    """Call `work(function, chains, *arguments)`, with the recipe's function number `term`."""

    recipe: Recipe
    term: int
    work: Callable[..., Any]
    chains: bytes | None = None
    arguments: tuple[Any, ...] = ()
    learned: Learned | None = None


class Surroundings(NamedTuple):
    """What a function would find in the parent, and the recipes that are still in use there."""

    folder: str
    environment: Mapping[str, str]
    path: Sequence[str]
    keys: frozenset[int]


class Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None
    learned: Learned | None = None
    fingerprint: str | None = None
    uses_gpu: bool = False


@dataclass(frozen=True, slots=True)
class _Loaded:
    """`folder` is where the file moved to as it was imported, if it moved."""

    functions: Sequence[FunctionReward]
    folder: str | None


def serve(
    connection: Connection, output: Connection, lifeline: Connection, journal_file: str
) -> None:
    """Answer requests until the parent hangs up."""
    # Ctrl-C then reaches only the parent, and what a function starts can be ended with the worker.
    os.setsid()
    # If the parent is killed, the kernel ends us, even in the midst of a call that holds the GIL.
    with suppress(OSError):
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    for each in (connection, output, lifeline):
        os.set_inheritable(each.fileno(), False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout, sys.stderr = _printing_to(output, 1), _printing_to(output, 2)
    faulthandler.enable()
    multiprocessing.set_start_method(None, force=True)  # the usual one, and not loky's
    _Host.current = host = _Host(Writer(os.open(journal_file, os.O_RDWR)))
    os.unlink(journal_file)  # noqa: PTH108
    this_process.is_worker, this_process.before_call = True, host.before_call
    own_id = os.getpid()
    with suppress(EOFError, OSError):
        while True:
            reply = host.answer(*connection.recv())
            if os.getpid() != own_id:  # a function forked, and its child returned
                os._exit(0)
            for stream in (sys.stdout, sys.stderr):
                with suppress(Exception):
                    stream.flush()
            connection.send(reply)


def _printing_to(output: Connection, descriptor: int) -> TextIO:
    """Line by line, so that a crash loses none."""
    os.dup2(output.fileno(), descriptor)
    return open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)


class _Host:
    current: "_Host"

    def __init__(self, journal: Writer) -> None:
        self.journal = journal
        self._loaded: dict[int, _Loaded] = {}
        self._known = Surroundings("", dict(os.environ), list(sys.path), frozenset())
        self._folder = os.open(os.curdir, os.O_RDONLY)

    def before_call(self) -> None:
        os.fchdir(self._folder)
        self.journal.begin_call()

    def answer(self, request: Request, changed: Surroundings | None) -> Reply:
        self.journal.restart()
        try:
            if changed is not None:
                self._follow(changed)
            loaded = self._loaded.get(request.recipe.key) or self._load(request.recipe)
            function = loaded.functions[request.term]
            self._enter(loaded.folder or self._known.folder)
            if request.learned is not None:
                function.learned = request.learned
            chains = [] if request.chains is None else unpack(request.chains)
            value = request.work(function, chains, *request.arguments)
            self.report_inputs(function)
        except (RewardvetError, LiveObjects) as error:
            return Reply(error=error)
        except BaseException as error:
            return Reply(error=RunError(f"A worker process failed: {describe_error(error)}."))
        torch = sys.modules.get("torch")
        uses_gpu = hasattr(torch, "cuda") and torch.cuda.is_initialized()  # type: ignore[union-attr]
        return Reply(value, None, function.learned, function.info.fingerprint, uses_gpu)

    def report_inputs(self, function: FunctionReward) -> None:
        if function.inputs is not None and function.inputs.news:
            self.journal.write(function.inputs.take_news())

    def _load(self, recipe: Recipe) -> _Loaded:
        self._enter(recipe.folder)
        functions = pickle.loads(recipe.load)()
        after = os.getcwd()  # noqa: PTH109
        self._loaded[recipe.key] = _Loaded(functions, None if after == recipe.folder else after)
        return self._loaded[recipe.key]

    def _enter(self, folder: str) -> None:
        os.chdir(folder)
        os.close(self._folder)
        self._folder = os.open(os.curdir, os.O_RDONLY)

    def _follow(self, new: Surroundings) -> None:
        """Make the parent's changes, and keep those that the functions have made."""
        old, self._known = self._known, new
        for name in old.environment.keys() - new.environment.keys():
            os.environ.pop(name, None)
        os.environ.update(new.environment.items() - old.environment.items())
        if new.path != old.path:
            own = [entry for entry in sys.path if entry not in old.path]
            sys.path[:] = [*new.path, *own]
        self._loaded = {key: each for key, each in self._loaded.items() if key in new.keys}
        this_process.parent_folder = new.folder


def score(function: FunctionReward, chains: Sequence[Any], singly: bool) -> None:
    """Write each score to the journal, after the files that were read for it."""
    host = _Host.current

    def deliver(found: Score) -> None:
        host.report_inputs(function)
        host.journal.write(pack_score(found))

    function.score_each(chains, deliver, singly=singly)
