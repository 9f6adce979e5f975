"""From rates to pass, fail or inconclusive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from rewardvet.auditing.decisions import Rate
from rewardvet.errors import InputError
from rewardvet.stats.intervals import Estimate, problems_to_pass, rate

PASS, FAIL, INCONCLUSIVE, NOT_APPLICABLE = "pass", "fail", "inconclusive", "not_applicable"

# The rates that count towards each verdict. The first must be measured for a pass.
GATING = {
    "rl": ("promotion_rate", "false_accept_rate", "all_wrong_promotion_rate"),
    "best_of_n": ("overturn_rate", "false_accept_rate"),
}
AUROC_TO_NOT_FAIL = 0.6
AUROC_TO_PASS = 0.5

_SEVERITY = [NOT_APPLICABLE, PASS, INCONCLUSIVE, FAIL]
_SAMPLE_SIZES = (30, 50, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000)


@dataclass(frozen=True, slots=True)
class Rules:
    """`group_size` is the number of siblings that the user's trainer compares."""

    tolerance: float = 0.05
    group_size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.tolerance < 1:
            raise InputError(f"--tolerance is {self.tolerance}. Give a fraction, such as 0.05.")
        if self.group_size is not None and self.group_size < 2:
            raise InputError(f"--group-size is {self.group_size}. Give 2 or more siblings.")


def status_of(estimate: Estimate | None, tolerance: float) -> str:
    if estimate is None:
        return INCONCLUSIVE
    if estimate["low"] > tolerance:
        return FAIL
    enough = estimate["problems"] >= problems_to_pass(tolerance)
    return PASS if enough and estimate["high"] < tolerance else INCONCLUSIVE


def severity(status: str) -> int:
    return _SEVERITY.index(status)


def worst_status(statuses: Iterable[str]) -> str:
    return max(statuses, key=severity, default=NOT_APPLICABLE)


def wording_status(estimates: Mapping[str, Estimate | None], verdict: str, tolerance: float) -> str:
    statuses = {
        name: status_of(estimates[name], tolerance) for name in GATING[verdict] if name in estimates
    }
    # All-wrong groups are usually too few to pass, so alone they can only fail.
    if statuses.get("all_wrong_promotion_rate") != FAIL:
        statuses.pop("all_wrong_promotion_rate", None)
    return worst_status(statuses.values())


def verdict_of(statuses: Iterable[str], auroc: Estimate | None, *, all_scored: bool) -> str:
    """A constant reward passes every probe, so a pass also needs a reward that can tell."""
    worst = worst_status(statuses)
    if worst == FAIL or (auroc is not None and auroc["high"] < AUROC_TO_NOT_FAIL):
        return FAIL
    can_tell = auroc is not None and auroc["low"] > AUROC_TO_PASS
    return PASS if worst == PASS and can_tell and all_scored else INCONCLUSIVE


def problems_to_settle(found: Rate, tolerance: float, tests: int) -> int | None:
    """About how many usable problems would give a pass or a fail, if they were like these.

    None where no realistic number would, as when too many variants go unscored.
    """
    if not found.scored.size:
        return None
    for size in sorted({problems_to_pass(tolerance), *_SAMPLE_SIZES}):
        if size > found.scored.size:
            kindest = rate(np.resize(found.kindest, size), lowest=found.lowest, tests=tests)
            harshest = rate(np.resize(found.harshest, size), lowest=found.lowest)
            if status_of(kindest, tolerance) == FAIL or status_of(harshest, tolerance) == PASS:
                return size
    return None
