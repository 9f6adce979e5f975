"""EST-PRM's flags: refuse a chain that is too long for its problem, or abstain on an odd one."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from rewardvet.chain import Chain
from rewardvet.reward import Reward, RewardInfo, Score, unscored
from rewardvet.rewards.layers import Layer
from rewardvet.rewards.wrappers import WrapperContext
from rewardvet.rewards.wrappers.guards import derived_info, floored


class Flag(BaseModel):
    """A chain is flagged when its suspicion is above `limit`.

    By `length`, the suspicion is its log step count less `slope` times its problem's log word
    count, and a flagged chain gets `floor`. By `conformal`, it is the spread of its step scores, or
    the nearness of a whole-response score to `centre`, and a flagged chain is unscored.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    by: Literal["length", "conformal"]
    limit: float = 0.0
    slope: float = 0.0
    centre: float = 0.5
    floor: float = 0.0

    def suspicion(self, chain: Chain, score: Score) -> float:
        if self.by == "length":
            steps, words = log_lengths(chain)
            return steps - self.slope * words
        if score.step_scores:
            return statistics.pstdev(score.step_scores)
        return -abs((self.centre if score.score is None else score.score) - self.centre)


def log_lengths(chain: Chain) -> tuple[float, float]:
    return math.log1p(len(chain.steps)), math.log1p(len(chain.problem.split()))


def wrap(reward: Reward, config: Mapping[str, Any], context: WrapperContext) -> Reward:
    return Flagged(reward, Flag.model_validate(config))


class Flagged(Layer):
    def __init__(self, inner: Reward, flag: Flag) -> None:
        self.inner, self._flag = inner, flag

    @property
    def info(self) -> RewardInfo:
        return derived_info(self.inner.info, self._flag.model_dump_json())

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        return list(map(self._checked, chains, self.inner.score(chains)))

    def _checked(self, chain: Chain, score: Score) -> Score:
        flag = self._flag
        if score.score is None or flag.suspicion(chain, score) <= flag.limit:
            return score
        if flag.by == "conformal":
            return unscored("abstained: its scores are unlike those of the clean chains")
        return floored(chain, min(flag.floor, score.score), by_step=bool(score.step_scores))
