"""Whether a function takes strings or messages: as the row was written, or else found by trying."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.rewards.function.arguments import MissingColumn, Shape, is_own_trainer
from rewardvet.rewards.function.messages import which_are_messages
from rewardvet.rewards.function.signatures import TRL, Signature

Outcome = list[Score] | BaseException


class Shapes:
    """The wrong shape may give a silent 0. So another shape than the row's is taken only on
    evidence: an error that speaks of shape, or scores that heed the text only in that shape."""

    def __init__(
        self, signature: Signature, attempt: Callable[[Sequence[Chain], Shape], Outcome]
    ) -> None:
        self._signature, self._attempt = signature, attempt
        self.known: dict[tuple[bool, bool], Shape] = {}

    def first(self, chain: Chain) -> Shape:
        """The shape to try first, which after a call is the one that worked."""
        if (conversational := self._signature.conversational) is not None:
            return "messages" if conversational else "text"
        return self.known.get(which_are_messages(chain), "written") if self.known else "written"

    def settle(self, chains: Sequence[Chain], outcome: Outcome) -> Outcome:
        """The outcome to keep, given that of the first shape."""
        written = which_are_messages(chains[0])
        others = self._others(written)
        if not others or written in self.known or isinstance(outcome, MissingColumn):
            return outcome
        shape: Shape | None
        if isinstance(outcome, BaseException):
            shape, outcome = self._after_error(chains, outcome, others)
        elif self._signature.style is TRL and (
            written[1] or is_own_trainer(self._signature, chains[0])
        ):
            shape = "written"  # TRL would send just this, so even a silent 0 is the true score
        else:
            shape, outcome = self._unless_silent(chains, outcome, others[0])
        if shape:
            self.known[written] = shape
        return outcome

    def _others(self, written: tuple[bool, bool]) -> list[Shape]:
        signature = self._signature
        if signature.conversational is not None:
            return []
        if signature.style is not TRL:
            takes = ("prompt" in signature.roles, "completion" in signature.roles)
            return ["text"] if any(map(min, takes, written)) else []
        others: list[Shape] = [] if all(written) else ["messages"]
        return [*others, "text"] if any(written) else others

    def _after_error(
        self, chains: Sequence[Chain], error: BaseException, others: Sequence[Shape]
    ) -> tuple[Shape | None, Outcome]:
        for shape in others:
            other = self._attempt(chains, shape)
            if isinstance(other, BaseException):
                error = other if _is_of_shape(error) and not _is_of_shape(other) else error
            elif _is_of_shape(error) or self._heeds(chains, shape, other):
                return shape, other
        return None, error

    def _unless_silent(
        self, chains: Sequence[Chain], scores: list[Score], shape: Shape
    ) -> tuple[Shape | None, Outcome]:
        """A function may swallow its error, and then pays every response the same."""
        values = {score.score for score in scores if score.score is not None}
        if len(values) > 1 or (shape == "messages" and any(value > 0 for value in values)):
            return "written", scores
        other = self._attempt(chains, shape)
        if isinstance(other, BaseException):
            return "written" if values else None, scores
        if other == scores:
            return None, scores
        if self._heeds(chains, "written", scores):
            return "written", scores
        return (shape, other) if self._heeds(chains, shape, other) else (None, scores)

    def _heeds(self, chains: Sequence[Chain], shape: Shape, scores: list[Score]) -> bool:
        blank = [replace(chain, steps=(), response="") for chain in chains]
        return self._attempt(blank, shape) != scores


def _is_of_shape(error: BaseException) -> bool:
    """Whether Python, or the function, complains of a string or a list where the other belongs."""
    words = ("string indices", "'str' object", "list", "conversation", "message")
    kinds = (TypeError, AttributeError, ValueError)
    return isinstance(error, kinds) and any(word in str(error) for word in words)
