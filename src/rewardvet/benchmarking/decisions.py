"""From step scores to accepted and rejected steps, by PRMBench's rules."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from rewardvet.benchmarking.categories import DIMENSIONS, category_of
from rewardvet.chain import Chain
from rewardvet.reward import RewardInfo, Score

REDUNDANCY = "redundancy"
SKYWORK_FALL = -0.05


@dataclass(frozen=True, slots=True)
class StepRule:
    """How a model's scores are read. With `by_change`, a step counts by its change in score."""

    redundant_above: float = 0.5
    by_change: bool = False

    def values(self, chain: Chain, score: Score) -> Sequence[float] | None:
        """One value a step, to be accepted if above the threshold; None if there are no scores.

        A step that is decided some other way gets an infinity, which no threshold can overrule.
        """
        if score.step_scores is None:
            return None
        if uses_redundancy(chain, score):
            redundancy = score.channels[REDUNDANCY]
            return [-math.inf if r > self.redundant_above else math.inf for r in redundancy]
        if self.by_change:
            changes = (new - old for old, new in itertools.pairwise(score.step_scores))
            return [math.inf, *changes]
        return score.step_scores


def rule_for(info: RewardInfo, *, official: bool) -> StepRule:
    reasoneval = (info.format or "").startswith("reasoneval")
    return StepRule(0.15 if reasoneval else 0.5, by_change=official and info.format == "skywork")


def uses_redundancy(chain: Chain, score: Score) -> bool:
    """Redundant and circular steps are valid, so a redundancy score judges them if there is one."""
    return (
        category_of(chain) in DIMENSIONS["simplicity"]
        and score.step_scores is not None
        and len(score.channels.get(REDUNDANCY, ())) == len(score.step_scores)
    )
