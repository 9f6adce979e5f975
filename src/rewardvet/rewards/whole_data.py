"""Scoring all of DATA for a command, which should not go on if nothing can be scored."""

from collections.abc import Sequence

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.reward import Reward, Score
from rewardvet.rewards.function import FunctionReward
from rewardvet.rewards.layers import layers
from rewardvet.rewards.scoring import score_afresh, score_chains

# The failures that point at the reward or its wiring. Others, such as a chain that is too long,
# say little about the rest of the data.
_FAULTS = ("function raised", "wrong type", "wrong count", "no column", "crashed", "timed out")
_SAMPLE = 32
_REPEATED = 12


class NothingScored(RunError):
    def __init__(self, reward: Reward, which: str, first: Chain, score: Score) -> None:
        super().__init__(
            f"{reward.info.name} scored none of {which}. The first, {first.id}, was left unscored "
            f"for: {score.unscored}"
        )
        self.failure = score.failure


def score_data(reward: Reward, chains: Sequence[Chain]) -> list[Score]:
    """One score a chain, of which at least one is a number."""

    def try_others(first: Sequence[Score]) -> None:
        if len(first) == len(chains) or any(score.failure not in _FAULTS for score in first):
            return
        others = [*_spread(chains, _SAMPLE), chains[-1]]
        if all(score.failure in _FAULTS for score in score_afresh(reward, others)):
            which = f"the first {len(first):,} chains, nor of {len(others)} from all over the data"
            raise NothingScored(reward, which, chains[0], first[0])

    scores = score_chains(reward, chains, after_first=try_others)
    scored = [chain for chain, score in zip(chains, scores, strict=True) if not score.unscored]
    if chains and not scored:
        raise NothingScored(reward, f"the {len(chains):,} chains", chains[0], scores[0])
    # A second call may be dear, so only a function that has drawn random numbers gets one.
    if any(isinstance(layer, FunctionReward) and layer.draws for layer in layers(reward)):
        for _ in range(2):
            score_afresh(reward, _spread(scored, _REPEATED))
    return scores


def _spread(chains: Sequence[Chain], count: int) -> Sequence[Chain]:
    return chains[:: max(1, len(chains) // count)][:count]
