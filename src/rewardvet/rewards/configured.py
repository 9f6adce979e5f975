"""The options that act on stored scores, and so call no model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.reward import AGGREGATIONS, Reward, RewardInfo, Score, step_score
from rewardvet.rewards.layers import Layer


class Configured(Layer):
    """A reward with another aggregation, threshold, splitter or name.

    `origin` is the MODEL and the options that it was loaded from, if it was.
    """

    passes_on = True

    def __init__(self, inner: Reward, *, aggregate: str | None = None, **changes: Any) -> None:
        self.inner = inner
        self.origin: tuple[Any, ModelOptions] | None = None
        self._aggregate = aggregate
        self._changes = {key: value for key, value in changes.items() if value is not None}
        self._gave_steps = False
        if aggregate and inner.info.aggregate is None:
            raise self._cannot_aggregate()

    @property
    def info(self) -> RewardInfo:
        info = self.inner.info
        if self._aggregate and self._aggregate != info.aggregate:
            fingerprint = info.fingerprint and f"{info.fingerprint}/{self._aggregate}"
            info = replace(info, aggregate=self._aggregate, fingerprint=fingerprint)
        return replace(info, **self._changes) if self._changes else info

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        scores = self.inner.score(chains)
        if self._aggregate is None:
            return scores
        pairs = list(zip(chains, scores, strict=True))
        # Only calling a function shows whether it scores steps. One that does may still give a
        # single number now and then, as for an empty response.
        self._gave_steps = self._gave_steps or any(score.step_scores for score in scores)
        if not self._gave_steps and any(c.steps and s.score is not None for c, s in pairs):
            raise self._cannot_aggregate()
        own = self.inner.info.aggregate
        if own in (None, self._aggregate):
            return scores
        return [self._again(chain, score, str(own)) for chain, score in pairs]

    def _again(self, chain: Chain, score: Score, own: str) -> Score:
        if not score.step_scores or score.score is None:
            return score
        if not math.isclose(AGGREGATIONS[own](score.step_scores), score.score, abs_tol=1e-6):
            raise InputError(
                f"{self.inner.info.name} gives more than the {own} of its step scores, which "
                "--aggregate would drop. Leave it out, or set it where that model is loaded."
            )
        return step_score(chain, score.step_scores, str(self._aggregate), score.channels)

    def _cannot_aggregate(self) -> InputError:
        return InputError(
            f"{self.inner.info.name} gives one score for the whole response, so there are no step "
            f"scores to take the {self._aggregate} of. Leave out --aggregate."
        )
