"""A function as a reward: which chains go into each of its calls."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rewardvet.chain import Chain
from rewardvet.reward import RewardInfo, Score
from rewardvet.rewards.calls import call_of, group_of, is_rewritten, whole_call, with_siblings
from rewardvet.rewards.function.arguments import MissingColumn, Shape, arguments_for
from rewardvet.rewards.function.caller import Caller, as_scores
from rewardvet.rewards.function.grouping import Grouping
from rewardvet.rewards.function.inputs import Inputs
from rewardvet.rewards.function.messages import which_are_messages
from rewardvet.rewards.function.process import guarded, raise_if_interrupted, random_state
from rewardvet.rewards.function.quiet import prints_to_stderr
from rewardvet.rewards.function.returns import DEFAULT_AGGREGATE
from rewardvet.rewards.function.signatures import Signature, read_signature
from rewardvet.rewards.identity import Reads, by_value, identities, reading
from rewardvet.rewards.layers import Layer

T = TypeVar("T")
_CONCURRENT_CALLS = 16


@dataclass(frozen=True, slots=True)
class FunctionSource:
    """Where a function can be imported from: a `file`, or an installed `module`, or neither.

    If `attribute` names a factory, `factory` holds the arguments that made the function, or the
    object whose `method` it is.
    """

    attribute: str
    file: Path | None = None
    module: str | None = None
    factory: Mapping[str, Any] | None = field(default=None, hash=False)
    method: str | None = None


class Facts(NamedTuple):
    """All that is known of a function once it is loaded."""

    info: RewardInfo
    signature: Signature
    source: FunctionSource
    is_async: bool


class Learned(NamedTuple):
    """What calling a function has shown of how to call it."""

    grouped: bool | None
    shapes: Mapping[tuple[bool, bool], Shape]
    draws: bool


class FunctionReward(Layer):
    """Unless its signature tells, a function counts as scoring steps until `notice` has seen it
    give only whole scores. `inputs` holds the files that it has read, and `draws` says that
    it has drawn random numbers."""

    users_own = runs_code = True

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        settings: Mapping[str, Any],
        source: FunctionSource,
        *,
        fingerprint: str | None = None,
        inputs: Inputs | None = None,
        surroundings: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        signature = read_signature(function, name, settings)
        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        info = RewardInfo(
            name,
            kind="function",
            fingerprint=fingerprint,
            aggregate=None if signature.scores_steps is False else DEFAULT_AGGREGATE,
            needs_reference=bool(signature.references),
        )
        self._describe(Facts(info, signature, source, is_async), function)
        self.inputs, self._surroundings = inputs, surroundings

    def _describe(self, facts: Facts, function: Any = None) -> None:
        self._info, self.signature, self.source, self.is_async = facts
        self.function = function
        self.caller = Caller(function, self.signature)
        self.scores_steps = self.draws = False
        self._grouping = Grouping(self._values, self.signature.grouped)

    @property
    def facts(self) -> Facts:
        return Facts(self.info, self.signature, self.source, self.is_async)

    @property
    def learned(self) -> Learned:
        return Learned(self.grouped, dict(self.caller.shapes.known), self.draws)

    @learned.setter
    def learned(self, learned: Learned) -> None:
        if self.grouped is None:
            self._grouping.grouped = learned.grouped
        self.caller.shapes.known |= learned.shapes
        self.draws |= learned.draws

    def apply(self, work: Callable[..., T], chains: Sequence[Chain] = (), *arguments: Any) -> T:
        """`work(reward, chains, *arguments)`, in the process that holds the function."""
        return work(self, chains, *arguments)

    @property
    def info(self) -> RewardInfo:
        return self._info

    @property
    def grouped(self) -> bool | None:
        """Whether it compares siblings. None while that is not known."""
        return self._grouping.grouped

    @property
    def reads(self) -> Reads:
        own = self.signature.reads
        return own if self.grouped is False else own | reading("group")

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        scores: list[Score] = []
        self.find_groups(chains)
        self.score_each(chains, scores.append)
        self.notice(scores)
        return scores

    def find_groups(self, chains: Sequence[Chain]) -> bool:
        """Try the function on a few of these. True if it now turns out to compare siblings."""
        if self.grouped is not None:
            return False
        # A trainer's batch goes to the function as it came, so it takes no trial.
        self.try_groups([chain for chain in chains if call_of(chain) is None])
        return bool(self.grouped)

    def try_groups(self, chains: Sequence[Chain]) -> None:
        with guarded(), prints_to_stderr(), self._surroundings():
            self._grouping.find(chains)

    def score_each(
        self, chains: Sequence[Chain], deliver: Callable[[Score], None], *, singly: bool = False
    ) -> None:
        """Hand over each score as soon as there is one, in order. If `singly`, no call begins
        before the scores of all earlier chains are handed over."""
        before = random_state()
        with guarded(), prints_to_stderr(), self._surroundings():
            for score in self._scores(chains, singly):
                raise_if_interrupted()
                deliver(score)
        self.draws = self.draws or random_state() != before

    def notice(self, scores: Sequence[Score]) -> None:
        """Learn from scores, fresh or cached, whether the function scores steps."""
        if self.scores_steps or all(score.score is None for score in scores):
            return
        self.scores_steps = any(score.step_scores for score in scores)
        aggregate = DEFAULT_AGGREGATE if self.scores_steps else None
        if aggregate != self.info.aggregate:
            self._info = replace(self.info, aggregate=aggregate)

    def as_first_released(self, chain: Chain, score: Score) -> bool:
        # That release mixed problems in one list, and took any tuple for step scores.
        if self.signature.style.batched:
            return False
        if score.step_scores and "steps" not in self.signature.named:
            return False
        try:
            now = arguments_for(self.signature, [chain], self.caller.shapes.first(chain))
            then = arguments_for(self.signature, [replace(chain, row=None)], "text")
            given = self.signature.roles.keys() | self.signature.fixed.keys()
            then = {name: value for name, value in then.items() if name in given}
            return repr(by_value(sorted(now.items()))) == repr(by_value(sorted(then.items())))
        except (MissingColumn, TypeError):
            return False

    def _scores(self, chains: Sequence[Chain], singly: bool) -> Iterable[Score]:
        if self.signature.style.batched and not singly:
            return _by(call_of, self._of_one_call, chains)
        if self.grouped:
            return self._in_groups(chains)
        if singly or not self.is_async:
            return map(self.caller.one, chains)
        starts = range(0, len(chains), _CONCURRENT_CALLS)
        return (s for n in starts for s in self.caller.each(chains[n : n + _CONCURRENT_CALLS]))

    def _of_one_call(self, chains: Sequence[Chain]) -> list[Score]:
        if whole_call(chains) and isinstance(scores := self.caller.together(chains), list):
            return scores
        if call_of(chains[0]) and self.grouped is None:
            self._grouping.find(chains)
        if self.grouped:
            return list(self._in_groups(with_siblings(chains)))
        return _by(self._kind, self._apart, chains)

    def _kind(self, chain: Chain) -> Hashable:
        """Chains share a list only if their rows can be given in the same way."""
        if self.caller.lacks_reference(chain):
            return id(chain)
        columns = chain.row.columns if chain.row else {}
        has_ids = columns.get("completion_ids") is not None and not is_rewritten(chain)
        return which_are_messages(chain), has_ids, chain.reference is None

    def _apart(self, chains: Sequence[Chain]) -> list[Score]:
        outcome = self.caller.together(chains)
        if isinstance(outcome, BaseException) and len(chains) > 1:
            # One bad response must not cost the others their scores.
            return [score for chain in chains for score in self._apart([chain])]
        return as_scores(outcome, len(chains))

    def _in_groups(self, chains: Sequence[Chain]) -> Iterator[Score]:
        """The chains that are their own siblings share one call."""
        reads = self.signature.reads
        unchanged: dict[int, list[Score]] = {}
        for chain in chains:
            group, place = group_of(chain)
            pair = identities([chain, *chain.siblings[place : place + 1]], reads)
            is_own = pair[1:] == pair[:1]
            found = unchanged.get(id(chain.siblings)) if is_own else None
            found = found or as_scores(self.caller.together(group), len(group))
            if is_own:
                unchanged[id(chain.siblings)] = found
            yield found[place]

    def _values(self, chains: Sequence[Chain]) -> list[float | None]:
        return [score.score for score in as_scores(self.caller.together(chains), len(chains))]


def _by(
    key: Callable[[Chain], Hashable],
    score: Callable[[Sequence[Chain]], list[Score]],
    chains: Sequence[Chain],
) -> list[Score]:
    """Score the chains of each key together, and give the scores in the chains' order."""
    keys = list(map(key, chains))
    parts: dict[Hashable, list[Chain]] = {}
    for each, chain in zip(keys, chains, strict=True):
        parts.setdefault(each, []).append(chain)
    scores = {each: iter(score(part)) for each, part in parts.items()}
    return [next(scores[each]) for each in keys]
