"""A function in a worker process, as a reward. A call that is lost costs only its own score."""

import itertools
import math
import os
import pickle
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from rewardvet.chain import Chain
from rewardvet.errors import InputError, RunError
from rewardvet.progress import log
from rewardvet.reward import Score, unscored
from rewardvet.rewards.calls import call_of, group_of, with_siblings
from rewardvet.rewards.function.inputs import Inputs
from rewardvet.rewards.function.reward import Facts, FunctionReward
from rewardvet.rewards.identity import identities
from rewardvet.rewards.isolation import host
from rewardvet.rewards.isolation.limits import Limit
from rewardvet.rewards.isolation.packing import LiveObjects, pack
from rewardvet.rewards.isolation.processes import WorkerLost, in_use, pool

T = TypeVar("T")
Load = Callable[[], Sequence[FunctionReward]]

_keys = itertools.count()


def isolate(load: Load, name: str, terms: int, timeout: float | None) -> list[FunctionReward]:
    """The functions that `load` gives. It runs in a worker, so this process imports none."""
    origin = _Origin(load)
    rewards: list[FunctionReward] = []
    for term in range(terms):
        try:
            with pool.borrowed(origin.recipe.key) as worker:
                reply = worker.ask(host.Request(origin.recipe, term, _facts), math.inf, origin.take)
        except WorkerLost as loss:
            raise InputError(f"{name}: importing it {loss}. Correct the file.") from None
        if reply.error:
            raise reply.error
        rewards.append(IsolatedFunction(origin, term, reply.value, timeout))
    return rewards


class _Origin:
    """What the functions of one file share."""

    def __init__(self, load: Load) -> None:
        self._load = load
        self.recipe = host.Recipe(next(_keys), pickle.dumps(load), os.getcwd())  # noqa: PTH109
        self.inputs = Inputs()
        in_use.add(self.recipe.key)
        weakref.finalize(self, in_use.discard, self.recipe.key)

    @cached_property
    def here(self) -> Sequence[FunctionReward]:
        return self._load()

    def take(self, records: list[Any], deliver: Callable[[Score], None] | None = None) -> None:
        for record in records:
            if type(record) is list:
                self.inputs.adopt(record)
            elif deliver is not None:
                deliver(Score(record) if type(record) is float else Score(*record))


class IsolatedFunction(FunctionReward):
    """Any worker can take the next call, since what was learned of the function is kept here."""

    def __init__(self, origin: _Origin, term: int, facts: Facts, timeout: float | None) -> None:
        self._describe(facts._replace(info=replace(facts.info, stoppable=True)))
        self.inputs = origin.inputs
        self._origin, self._term = origin, term
        self._limit = Limit(facts.info.name, timeout)
        self._overlaps = self.signature.style.batched or self.is_async
        self._takes_many = True
        self._said_live = False
        self._lost_in_trial: dict[Hashable, Score] = {}

    def limit_calls(self, seconds: float) -> None:
        self._limit.given, self._limit.outlasts = self._limit.given or seconds, True

    def apply(self, work: Callable[..., T], chains: Sequence[Chain] = (), *arguments: Any) -> T:
        try:
            return self._ask(work, chains, arguments, limit=math.inf)
        except LiveObjects as live:
            return self._here(live, work, chains, *arguments)
        except WorkerLost as loss:
            raise RunError(f"{self.info.name} {loss}. Run the same command again.") from None

    def own_problems(self, count: int, seed: int) -> list[Chain] | None:
        return self.apply(_own_problems, (), count, seed)

    def find_groups(self, chains: Sequence[Chain]) -> bool:
        chains = [chain for chain in chains if call_of(chain) is None]
        if self.grouped is not None or not chains:
            return False
        try:
            self._ask(_try_groups, chains)
        except LiveObjects as live:
            self._here(live, _try_groups, chains)
        except WorkerLost:
            self._try_groups_without_losses(chains)
        return bool(self.grouped)

    def score_each(
        self, chains: Sequence[Chain], deliver: Callable[[Score], None], *, singly: bool = False
    ) -> None:
        if self.grouped:
            chains = with_siblings(chains)
        scores: list[Score] = []

        def keep(score: Score) -> None:
            scores.append(score)
            deliver(score)

        too_long = False
        try:
            if self._overlaps and self._takes_many and not singly and not self._lost_in_trial:
                try:
                    self._ask(host.score, chains, (False,), keep)
                    return
                except WorkerLost as loss:
                    too_long = loss.timed_out
                if self.grouped is None:
                    self._try_groups_without_losses(chains[len(scores) :])
            lost, self._lost_in_trial = self._lost_in_trial, {}
            chains = with_siblings(chains) if self.grouped else chains
            self._singly_from(chains[len(scores) :], keep, lost)
        except LiveObjects as live:
            self._here(live, FunctionReward.score_each, chains[len(scores) :], deliver)
        if too_long and not lost and not self._limit.allow_for_lists():
            self._takes_many = False
            log.warning(
                "%s needs more than --timeout for many responses, so it now gets them one by one.",
                self.info.name,
            )

    def _singly_from(
        self, chains: Sequence[Chain], deliver: Callable[[Score], None], lost: dict[Hashable, Score]
    ) -> None:
        """One chain at a time, so that a lost call is that of the first chain with no score.
        `lost` holds such calls, which are not made again."""
        done = 0

        def count(score: Score) -> None:
            nonlocal done
            done += 1
            deliver(score)

        calls: list[Hashable] = []
        while done < len(chains):
            end = len(chains)
            if lost:
                calls = calls or self._calls(chains)
                end = next((n for n in range(done, end) if calls[n] in lost), end)
            if end == done:
                count(lost[calls[done]])
                continue
            try:
                self._ask(host.score, chains[done:end], (True,), count)
            except WorkerLost as loss:
                if not loss.in_call:
                    raise RunError(
                        f"{self.info.name} could not be loaded again ({loss}). "
                        "Run the same command again."
                    ) from None
                if done < end:
                    calls = calls or self._calls(chains)
                    lost[calls[done]] = unscored(str(loss))
                    self._limit.lost(loss, chains[done])

    def _calls(self, chains: Sequence[Chain]) -> list[Hashable]:
        """What the function is given for each chain: the chain, or its whole group."""
        reads = self.signature.reads.without("call")
        if self.grouped:
            return [tuple(identities(group_of(chain)[0], reads)) for chain in chains]
        return list(identities(chains, reads))

    def _try_groups_without_losses(self, chains: Sequence[Chain]) -> None:
        """The trial for whether it compares siblings needs chains that it survives."""
        scores: list[Score] = []
        alone = [replace(chain, siblings=()) for chain in chains]
        self._singly_from(alone, scores.append, self._lost_in_trial)
        sound = [c for c, score in zip(alone, scores, strict=True) if score.score is not None]
        try:
            self._ask(_try_groups, sound)
        except WorkerLost:
            return

    def _ask(
        self,
        work: Callable[..., Any],
        chains: Sequence[Chain],
        arguments: tuple[Any, ...] = (),
        deliver: Callable[[Score], None] | None = None,
        limit: float | None = None,
    ) -> Any:
        origin = self._origin
        packed = pack(chains, self.signature, siblings=self.grouped is not False)
        request = host.Request(origin.recipe, self._term, work, packed, arguments, self.learned)
        with pool.borrowed(origin.recipe.key) as worker:

            def take(records: list[Any]) -> None:
                if deliver and any(type(record) is not list for record in records):
                    self._limit.finished(worker.slowest)
                origin.take(records, deliver)

            try:
                reply = worker.ask(request, limit or self._limit.seconds, take)
            finally:
                if worker.slowest:
                    self._limit.finished(worker.slowest)
        if reply.error:
            raise reply.error
        if reply.learned:
            self.learned = reply.learned
        if self.info.fingerprint and reply.fingerprint not in (None, self.info.fingerprint):
            origin.inputs.distrust()  # a new worker has imported a module that was edited since
        return reply.value

    def _here(self, live: LiveObjects, work: Callable[..., T], *arguments: Any) -> T:
        if not self._said_live:
            self._said_live = True
            log.warning(
                "%s is given a live object (%s), so it runs in this process, with no time limit.",
                self.info.name,
                live,
            )
        self._info = replace(self._info, stoppable=False)
        function = self._origin.here[self._term]
        function.learned = self.learned
        self._origin.inputs.distrust()  # what it reads here is not followed
        try:
            return work(function, *arguments)
        finally:
            self.learned = function.learned


def _facts(function: FunctionReward, chains: object) -> Facts:
    # Its tokenizer stays in the worker, since unpickling one imports transformers.
    return function.facts._replace(signature=replace(function.signature, tokenizer=None))


def _try_groups(function: FunctionReward, chains: Sequence[Chain]) -> None:
    function.try_groups(chains)


def _own_problems(function: FunctionReward, chains: object, count: int, seed: int) -> Any:
    return function.own_problems(count, seed)
