"""Calls a function for each chain, and turns its failures into unscored items."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.reward import RewardInfo, Score, unscored
from rewardvet.rewards.function.fingerprint import code_fingerprint
from rewardvet.rewards.function.importing import Neighbours, find_source, run_file
from rewardvet.rewards.function.inputs import Inputs
from rewardvet.rewards.function.quiet import prints_to_stderr
from rewardvet.rewards.function.returns import (
    DEFAULT_AGGREGATE,
    describe_error,
    read_result,
    read_results,
)
from rewardvet.rewards.function.signatures import read_signature

_CONCURRENT_CALLS = 16
_FAILURES = (Exception, SystemExit, asyncio.CancelledError)
_NO_REFERENCE = unscored("no reference: the function needs one, and this chain has none")


class FunctionReward:
    """A function as a reward.

    Unless its signature tells, a function counts as scoring steps until `notice` has seen it give
    only whole scores. It is never called just to find out, since a call may cost money.
    `inputs` holds the files that it has read.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        settings: Mapping[str, Any],
        *,
        fingerprint: str | None = None,
        inputs: Inputs | None = None,
        surroundings: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._function = function
        self._signature = read_signature(function, name, settings)
        self._surroundings = surroundings
        self._is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
            type(function).__call__
        )
        self.scores_steps = False
        self.inputs = inputs
        self.reads_meta = self._signature.reads_meta
        self.info = RewardInfo(
            name,
            kind="function",
            fingerprint=fingerprint,
            aggregate=None if self._signature.scores_steps is False else DEFAULT_AGGREGATE,
            needs_reference=self._signature.needs_reference,
        )

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        scores: list[Score] = []
        self.score_each(chains, scores.append)
        self.notice(scores)
        return scores

    def score_each(self, chains: Sequence[Chain], deliver: Callable[[Score], None]) -> None:
        """Hand over each score as soon as there is one, in order."""
        if self._signature.batched:
            size = len(chains) or 1
        else:
            size = _CONCURRENT_CALLS if self._is_async else 1
        with prints_to_stderr(), self._surroundings():
            for start in range(0, len(chains), size):
                for score in self._score_together(chains[start : start + size]):
                    deliver(score)

    def notice(self, scores: Sequence[Score]) -> None:
        """Learn from scores, fresh or cached, whether the function scores steps."""
        if self.scores_steps or all(score.score is None for score in scores):
            return
        self.scores_steps = any(score.step_scores for score in scores)
        aggregate = DEFAULT_AGGREGATE if self.scores_steps else None
        if aggregate != self.info.aggregate:
            self.info = replace(self.info, aggregate=aggregate)

    def _score_together(self, chains: Sequence[Chain]) -> list[Score]:
        if self.info.needs_reference and any(chain.reference is None for chain in chains):
            ready = [chain for chain in chains if chain.reference is not None]
            scores = iter(self._score_together(ready) if ready else ())
            return [_NO_REFERENCE if chain.reference is None else next(scores) for chain in chains]
        if self._signature.batched:
            return self._score_batch(chains)
        results = _finished([self._call([chain], False) for chain in chains])
        return [
            _raised(result) if isinstance(result, BaseException) else read_result(result, chain)
            for result, chain in zip(results, chains, strict=True)
        ]

    def _score_batch(self, chains: Sequence[Chain]) -> list[Score]:
        errors = []
        for chat in self._signature.forms:
            [result] = _finished([self._call(chains, chat)])
            if not isinstance(result, BaseException):
                return read_results(result, chains)
            errors.append(result)
            # Only an error of shape suggests that the function wants the other form of text.
            if not isinstance(result, TypeError | AttributeError):
                break
        if len(chains) > 1:  # one bad response must not cost the others their scores
            return [score for chain in chains for score in self._score_batch([chain])]
        return [_raised(errors[0] if isinstance(result, TypeError | AttributeError) else result)]

    def _call(self, chains: Sequence[Chain], chat: bool) -> Any:
        try:
            return self._signature.call(self._function, chains, chat)
        except _FAILURES as error:
            return error


def _raised(error: BaseException) -> Score:
    return unscored(f"function raised: {describe_error(error)}")


def _finished(results: list[Any]) -> list[Any]:
    """The results, with those of async functions awaited together."""
    if not any(hasattr(result, "__await__") for result in results):
        return results

    async def finish(result: Any) -> Any:
        try:
            return await result if isinstance(result, Awaitable) else result
        except _FAILURES as error:
            return error

    async def finish_all() -> list[Any]:
        return await asyncio.gather(*map(finish, results))

    future = asyncio.run_coroutine_threadsafe(finish_all(), _event_loop())
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One lasting loop: async clients are bound to their first, and the caller may run its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rewardvet-async", daemon=True).start()
    return loop


def from_callable(function: Callable[..., Any], settings: Mapping[str, Any]) -> FunctionReward:
    """A function that the caller holds. Its closure and globals can change, so it is not cached."""
    target = getattr(function, "func", function)
    return FunctionReward(function, getattr(target, "__name__", type(target).__name__), settings)


def from_file(
    file: str, attribute: str, settings: Mapping[str, Any], *, traced: bool = True
) -> FunctionReward:
    """The reward `python:file:attribute`. If `traced`, the files that it reads are noted."""
    path = find_source(file)
    name = f"python:{path.name}:{attribute}"
    neighbours = Neighbours(path)
    inputs = Inputs() if traced else None

    @contextmanager
    def surroundings() -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(neighbours.visible())
            if inputs is not None:
                stack.enter_context(inputs.traced())
            yield

    try:
        source = path.read_bytes()
        with neighbours.visible():
            fingerprint = code_fingerprint(path, source, neighbours, (attribute, settings), inputs)
        with prints_to_stderr(), surroundings():
            module = run_file(path, source, neighbours)
    except _FAILURES as error:
        raise InputError(
            f"{file}{_line(error, path)}: importing it raised {describe_error(error)}. "
            "Correct the file."
        ) from error
    try:
        function = attrgetter(attribute)(module)
    except AttributeError:
        function = None
    if not callable(function) or inspect.isclass(function):
        own = [
            key
            for key, value in vars(module).items()
            if inspect.isfunction(value) and value.__module__ == module.__name__
        ]
        remedy = f"Name one of {', '.join(own)}" if own else "Define it there"
        raise InputError(f"{file} has no function {attribute}. {remedy}.")
    return FunctionReward(
        function, name, settings, fingerprint=fingerprint, inputs=inputs, surroundings=surroundings
    )


def _line(error: BaseException, path: Path) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    return f", line {lines[-1]}" if lines else ""
