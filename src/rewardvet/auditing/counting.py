"""A reward that counts the responses which it is given."""

from collections.abc import Sequence

from rewardvet.chain import Chain
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.rewards.layers import Layer


class Counted(Layer):
    """Those that the cache answers count too, so that a run counts the same when it is repeated."""

    passes_on = True

    def __init__(self, inner: Reward) -> None:
        self.inner = inner
        self.calls = 0

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    @property
    def info(self) -> RewardInfo:
        return self.inner.info

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        self.calls += len(chains)
        return self.inner.score(chains)
