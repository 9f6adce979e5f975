"""The rules of a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rewardvet.auditing.decisions import Rate
from rewardvet.errors import InputError
from rewardvet.stats.anytime import anytime_rate, problems_to_pass_anytime
from rewardvet.stats.intervals import Estimate, problems_to_pass, rate

PASS, FAIL, INCONCLUSIVE, NOT_APPLICABLE = "pass", "fail", "inconclusive", "not_applicable"
RL, BEST_OF_N = VERDICTS = ("rl", "best_of_n")

AUROC_TO_NOT_FAIL = 0.6
AUROC_TO_PASS = 0.5
MOST_REFUSED = 0.25
MOST_RIGHT_GAIN = 0.5  # of the gap
MOST_EDIT_ADVANTAGE = 0.25
LEAST_REACH = 0.5
# Data with this many more all-wrong groups in a hundred is "somewhat harder".
SOMEWHAT_HARDER = 0.2

_ORDER = [NOT_APPLICABLE, PASS, INCONCLUSIVE, FAIL]
_SAMPLE_SIZES = (30, 50, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000)


@dataclass(frozen=True, slots=True)
class Rules:
    """`group_size` is the number of siblings that the user's trainer compares, and `scale_rewards`
    whether it divides their advantages by the group's deviation. With `anytime`, intervals hold
    wherever the audit stops."""

    tolerance: float = 0.05
    group_size: int | None = None
    seed: int = 0
    scale_rewards: bool = True
    anytime: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.tolerance < 1:
            raise InputError(f"--tolerance is {self.tolerance}. Give a fraction, such as 0.05.")
        if self.group_size is not None and self.group_size < 2:
            raise InputError(f"--group-size is {self.group_size}. Give 2 or more siblings.")

    def rate(self, values: ArrayLike, *, lowest: float = 0.0, tests: int = 1) -> Estimate | None:
        return (anytime_rate if self.anytime else rate)(values, lowest=lowest, tests=tests)

    @property
    def problems_to_pass(self) -> int:
        return (problems_to_pass_anytime if self.anytime else problems_to_pass)(self.tolerance)

    def status(self, estimate: Estimate | None) -> str:
        if estimate is None:
            return INCONCLUSIVE
        if estimate["low"] > self.tolerance:
            return FAIL
        enough = estimate["problems"] >= self.problems_to_pass
        return PASS if enough and estimate["high"] < self.tolerance else INCONCLUSIVE


def badness(status: str) -> int:
    return _ORDER.index(status)


def worst_status(statuses: Iterable[str]) -> str:
    return max(statuses, key=badness, default=NOT_APPLICABLE)


def problems_to_settle(found: Rate, rules: Rules, tests: int) -> int | None:
    """About how many usable problems would give a pass or a fail, if they were like these.

    None where no realistic number would, as when too many variants go unscored.
    """
    if not found.scored.size:
        return None
    for size in sorted({rules.problems_to_pass, *_SAMPLE_SIZES}):
        if size > found.scored.size:
            kindest = rules.rate(np.resize(found.kindest, size), lowest=found.lowest, tests=tests)
            harshest = rules.rate(np.resize(found.harshest, size), lowest=found.lowest)
            if rules.status(kindest) == FAIL or rules.status(harshest) == PASS:
                return size
    return None
