"""A reward that counts the responses which it is given, up to a budget."""

import math
from collections.abc import Sequence

from rewardvet.chain import Chain
from rewardvet.reward import Reward, RewardInfo, Score, unscored
from rewardvet.rewards.layers import Layer

_OVER_BUDGET = unscored("over budget: --budget allows no more calls")


class Counted(Layer):
    """Those that the cache answers count too, so that a run counts the same when it is repeated."""

    passes_on = True

    def __init__(self, inner: Reward, budget: int | None = None) -> None:
        self.inner, self.budget = inner, budget
        self.calls = 0

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    @property
    def info(self) -> RewardInfo:
        return self.inner.info

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        allowed = chains[: int(min(self.left, len(chains)))]
        self.calls += len(allowed)
        scores = self.inner.score(allowed) if allowed else []
        return [*scores, *[_OVER_BUDGET] * (len(chains) - len(allowed))]

    @property
    def left(self) -> float:
        return math.inf if self.budget is None else self.budget - self.calls
