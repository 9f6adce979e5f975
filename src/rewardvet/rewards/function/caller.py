"""One call of a function: in the shape that it understands, and with nothing made up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
from rewardvet.rewards.function.awaiting import FAILURES, finished
from rewardvet.rewards.function.messages import has_messages
from rewardvet.rewards.function.returns import describe_error, read_results
from rewardvet.rewards.function.signatures import REFERENCE_COLUMNS, TRL, Signature

Outcome = list[Score] | BaseException

NO_REFERENCE = unscored("no reference: the function needs one, and this chain has none")
NO_IDS = unscored(
    "no token ids: the function reads completion_ids, and this text has none. Name the policy's "
    "tokenizer with --set tokenizer=NAME"
)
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
        self._shaped = signature.style is TRL or bool(
            signature.roles.keys() & {"completion", "prompt"}
        )
        self._for_text: Shape | None = None  # what it takes where a row holds no messages
        self._for_messages: Shape | None = None

    def together(self, chains: Sequence[Chain]) -> Outcome:
        """The scores from one call, or what it raised."""
        if self.lacks_reference(chains[0]):
            return self._without_reference(chains)
        return self._in_any_shape(chains)

    def each(self, chains: Sequence[Chain]) -> list[Score]:
        """One call a chain. Those of an async function overlap."""
        ready = [chain for chain in chains if not self.lacks_reference(chain)]
        results = iter(finished([self._start([c], self.shape_for(c)) for c in ready]))
        outcomes = [
            self._without_reference([chain])
            if self.lacks_reference(chain)
            else self._in_any_shape([chain], self._read(next(results), [chain]))
            for chain in chains
        ]
        return [as_scores(outcome, 1)[0] for outcome in outcomes]

    def shape_for(self, chain: Chain) -> Shape:
        """The shape to try first, which after a call is the one that worked."""
        if (conversational := self._signature.conversational) is not None:
            return "messages" if conversational else "text"
        return (self._for_messages if has_messages(chain) else self._for_text) or "written"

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
        first = self.shape_for(chains[0])
        outcome = outcome or self._attempt(chains, first)
        if not self._shaped or self._signature.conversational is not None:
            return outcome
        is_chat = has_messages(chains[0])
        if isinstance(outcome, BaseException):
            return self._in_another_shape(chains, outcome)
        is_open = self._signature.style is TRL and not (is_chat or self._for_text)
        if is_open and not is_own_trainer(self._signature, chains[0]):
            return self._unless_silent(chains, outcome)
        return outcome

    def _in_another_shape(self, chains: Sequence[Chain], error: BaseException) -> Outcome:
        """An error may have another cause, and the wrong shape may then give a silent 0. So that
        shape's scores are taken only if the error speaks of shape, or they heed the text."""
        is_chat = has_messages(chains[0])
        others: tuple[Shape, ...] = ("messages",)
        if is_chat:
            is_mixed = isinstance(chains[0].row and chains[0].row.prompt, str)
            others = ("messages", "text") if is_mixed else ("text",)
        is_known = self._for_messages if is_chat else self._for_text
        if is_known or isinstance(error, MissingColumn):
            return error
        for shape in others if is_chat or self._signature.style is TRL else ():
            other = self._attempt(chains, shape)
            if isinstance(other, BaseException):
                error = other if _is_of_shape(error) and not _is_of_shape(other) else error
            elif _is_of_shape(error) or self._attempt(_blank(chains), shape) != other:
                self._remember(shape, is_chat)
                return other
        return error

    def _remember(self, shape: Shape, is_chat: bool) -> None:
        if is_chat:
            self._for_messages = shape
        else:
            self._for_text = shape

    def _unless_silent(self, chains: Sequence[Chain], scores: list[Score]) -> list[Score]:
        """A function that wants messages may swallow its error on strings, and pay nothing. It is
        given messages once it is seen to heed the text in them, and not in strings."""
        values = {score.score for score in scores} - {None}
        if len(values) > 1 or any(value and value > 0 for value in values):
            self._for_text = "written"
            return scores
        other = self._attempt(chains, "messages")
        if isinstance(other, BaseException) and values:
            self._for_text = "written"
        if isinstance(other, BaseException) or other == scores:
            return scores
        blank = _blank(chains)
        if self._attempt(blank, "written") != scores:
            self._for_text = "written"
        elif self._attempt(blank, "messages") != other:
            self._for_text = "messages"
            return other
        return scores

    def _without_reference(self, chains: Sequence[Chain]) -> list[Score]:
        """None, compared with an answer, comes out as a zero. So the score for None stands only
        if the function never uses the reference, or tells None from any wrong one."""
        scores = self._in_any_shape(chains)
        refused = [NO_REFERENCE] * len(chains)
        if isinstance(scores, BaseException):
            return as_scores(scores, len(chains)) if isinstance(scores, MissingColumn) else refused
        uses: list[None] = []
        shape = self.shape_for(chains[0])
        if isinstance(self._attempt(chains, shape, [_tripwire(uses)]), list) and not uses:
            return scores
        wrong = (self._attempt(chains, shape, [text]) for text in _NO_ANSWERS)
        one, other = (each if isinstance(each, list) else None for each in wrong)
        return scores if one == other != scores else refused

    def _attempt(self, chains: Sequence[Chain], shape: Shape, reference: Any = None) -> Outcome:
        """`reference` is a list of the one value to give in place of each chain's own."""
        as_sent = is_own_trainer(self._signature, chains[0]) and self._signature.style is TRL
        for aliases in (False, True) if as_sent else (True,):
            uses: list[None] = []
            [result] = finished([self._start(chains, shape, aliases, reference, uses)])
            if uses:
                return [NO_IDS] * len(chains)
            if not _asks_for(result, (*REFERENCE_COLUMNS, "problem", "question", "completion_ids")):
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
        try:
            arguments = arguments_for(signature, chains, shape, aliases=aliases)
            for name in signature.references if reference else ():
                arguments[name] = (
                    reference * len(chains) if signature.style.batched else reference[0]
                )
            if uses is not None and "completion_ids" in signature.required:
                given = arguments["completion_ids"]
                arguments["completion_ids"] = [_tripwire(uses) if x is None else x for x in given]
            positional = [arguments.pop(k) for k in signature.positional if k in arguments]
            return self._function(*positional, **arguments)
        except FAILURES as error:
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


def _is_of_shape(error: BaseException) -> bool:
    """Whether Python, or the function, complains of a string or a list where the other belongs."""
    words = ("string indices", "'str' object", "list", "conversation", "message")
    kinds = (TypeError, AttributeError, ValueError)
    return isinstance(error, kinds) and any(word in str(error) for word in words)


def _blank(chains: Sequence[Chain]) -> list[Chain]:
    return [replace(chain, steps=(), response="") for chain in chains]


def _asks_for(result: Any, names: Sequence[str]) -> bool:
    return isinstance(result, KeyError) and any(str(key) in names for key in result.args)
