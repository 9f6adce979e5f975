"""One call of a function, in which nothing that is missing passes for a value."""

from collections.abc import Callable, Sequence
from typing import Any

from rewardvet.chain import Chain
from rewardvet.reward import Score, unscored
from rewardvet.rewards.function.arguments import (
    MissingColumn,
    Shape,
    arguments_for,
    is_own_trainer,
    reference_of,
)
from rewardvet.rewards.function.awaiting import finished
from rewardvet.rewards.function.process import is_interrupt, this_process
from rewardvet.rewards.function.returns import describe_error, read_results
from rewardvet.rewards.function.shapes import Outcome, Shapes
from rewardvet.rewards.function.signatures import REFERENCE_COLUMNS, TRL, Signature

NO_REFERENCE = unscored("no reference: the function needs one, and this chain has none")
NO_IDS = unscored(
    "no token ids: the function reads completion_ids, and this text has none. Name the policy's "
    "tokenizer with --set tokenizer=NAME"
)
_ALIASES = (*REFERENCE_COLUMNS, "problem", "question", "completion_ids")
_NO_ANSWERS = ("\u2205", "\u2400")


class _Unavailable(Exception):
    """The function used a value that there is none of."""


def _tripwire(uses: list[None]) -> Any:
    """Stands in for a value that there is none of. Any use raises, and is noted in `uses`, since
    the function may swallow the error."""

    def trip(*args: Any) -> None:
        uses.append(None)
        raise _Unavailable

    ways = "getattribute len iter getitem contains bool eq ne hash str repr format int float add"
    return type("Unavailable", (), {f"__{way}__": trip for way in ways.split()})()


class Caller:
    def __init__(self, function: Callable[..., Any], signature: Signature) -> None:
        self._function, self._signature = function, signature
        self.shapes = Shapes(signature, self._attempt)

    def together(self, chains: Sequence[Chain]) -> Outcome:
        """The scores from one call, or what it raised."""
        if self.lacks_reference(chains[0]):
            return self._without_reference(chains)
        return self._in_any_shape(chains)

    def one(self, chain: Chain) -> Score:
        if self.lacks_reference(chain):
            return self._without_reference([chain])[0]
        return as_scores(self._in_any_shape([chain]), 1)[0]

    def each(self, chains: Sequence[Chain]) -> list[Score]:
        """One call a chain. Those of an async function overlap."""
        ready = [chain for chain in chains if not self.lacks_reference(chain)]
        results = iter(finished([self._start([c], self.shapes.first(c)) for c in ready]))
        outcomes = [
            self._without_reference([chain])
            if self.lacks_reference(chain)
            else self._in_any_shape([chain], self._read(next(results), [chain]))
            for chain in chains
        ]
        return [as_scores(outcome, 1)[0] for outcome in outcomes]

    def lacks_reference(self, chain: Chain) -> bool:
        """A None that the function's own trainer sent is the function's to deal with."""
        wanted = self._signature.references
        if not wanted or reference_of(chain) is not None:
            return False
        columns = chain.row.columns if chain.row else {}
        if is_own_trainer(self._signature, chain) and self._signature.style is TRL:
            return not columns.keys() >= set(wanted)
        return any(columns.get(name) is None for name in wanted)

    def _in_any_shape(self, chains: Sequence[Chain], outcome: Outcome | None = None) -> Outcome:
        outcome = outcome or self._attempt(chains, self.shapes.first(chains[0]))
        return self.shapes.settle(chains, outcome)

    def _without_reference(self, chains: Sequence[Chain]) -> list[Score]:
        """None, compared with an answer, comes out as a zero. So the score for None stands only
        if the function never uses the reference, or tells None from any wrong one."""
        scores = self._in_any_shape(chains)
        refused = [NO_REFERENCE] * len(chains)
        if isinstance(scores, BaseException):
            return as_scores(scores, len(chains)) if isinstance(scores, MissingColumn) else refused
        uses: list[None] = []
        shape = self.shapes.first(chains[0])
        if isinstance(self._attempt(chains, shape, [_tripwire(uses)]), list) and not uses:
            return scores
        wrong = (self._attempt(chains, shape, [text]) for text in _NO_ANSWERS)
        one, other = (each if isinstance(each, list) else None for each in wrong)
        return scores if one == other != scores else refused

    def _attempt(self, chains: Sequence[Chain], shape: Shape, reference: Any = None) -> Outcome:
        """`reference` is a list of the one value to give in place of each chain's own."""
        as_sent = is_own_trainer(self._signature, chains[0]) and self._signature.style is TRL
        # Token ids that are only offered are None, and a tripwire tells if that broke the call.
        guards_ids = "completion_ids" in self._signature.required
        aliases, uses = not as_sent, list[None]()
        while True:
            started = self._start(chains, shape, aliases, reference, uses if guards_ids else None)
            [result] = finished([started])
            if uses:
                return [NO_IDS] * len(chains)
            if not aliases and _asks_for(result, _ALIASES):
                aliases = True
            elif not guards_ids and self._signature.style is TRL and _broke_on_none(result):
                guards_ids = True
            else:
                break
        return self._read(result, chains)

    def _start(
        self,
        chains: Sequence[Chain],
        shape: Shape,
        aliases: bool = True,
        reference: Any = None,
        uses: list[None] | None = None,
    ) -> Any:
        signature = self._signature
        this_process.before_call()
        try:
            arguments = arguments_for(signature, chains, shape, aliases=aliases)
            for name in signature.references if reference else ():
                arguments[name] = (
                    reference * len(chains) if signature.style.batched else reference[0]
                )
            if uses is not None and "completion_ids" in arguments:
                given = arguments["completion_ids"]
                arguments["completion_ids"] = [_tripwire(uses) if x is None else x for x in given]
            positional = [arguments.pop(k) for k in signature.positional if k in arguments]
            return self._function(*positional, **arguments)
        except BaseException as error:
            if is_interrupt(error):
                raise
            return error

    def _read(self, result: Any, chains: Sequence[Chain]) -> Outcome:
        if not isinstance(result, BaseException):
            return read_results(result, chains, self._signature)
        if _asks_for(result, REFERENCE_COLUMNS) and all(reference_of(c) is None for c in chains):
            return [NO_REFERENCE] * len(chains)
        return result


def as_scores(outcome: Outcome, count: int) -> list[Score]:
    if isinstance(outcome, list):
        return outcome
    if isinstance(outcome, MissingColumn):
        reason = f"no column: the function asks for the column {outcome.args[0]!r}, and the row "
        return [unscored(reason + "has none. Add it, or give a value with --set")] * count
    return [unscored(f"function raised: {describe_error(outcome)}")] * count


def _broke_on_none(result: Any) -> bool:
    return isinstance(result, TypeError) and "NoneType" in str(result)


def _asks_for(result: Any, names: Sequence[str]) -> bool:
    return isinstance(result, KeyError) and any(str(key) in names for key in result.args)
