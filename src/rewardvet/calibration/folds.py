"""Which problems fit a calibration, which correct its lower bound, and which test it."""

from collections.abc import Iterable
from dataclasses import dataclass

from rewardvet.calibration.conformal import problems_needed
from rewardvet.errors import InputError
from rewardvet.rewards.curves import QUANTILES
from rewardvet.stats.splits import stable_hash

MISS_RATE = QUANTILES[0]
LEAST_PROBLEMS = 20
DEFAULT_FOLDS = 5

_CONFORMAL_SHARE = 0.3
_LEAST_TO_FIT = 5


@dataclass(frozen=True, slots=True)
class Fold:
    """Three sets of groups that share none."""

    fit: frozenset[str]
    conformal: frozenset[str]
    test: frozenset[str] = frozenset()

    @property
    def train(self) -> frozenset[str]:
        return self.fit | self.conformal


def whole_fold(groups: Iterable[str], seed: int, test: frozenset[str] = frozenset()) -> Fold:
    """Divide the groups that are not in `test`."""
    train = sorted(set(groups) - test, key=lambda group: stable_hash("conformal", seed, group))
    held = max(problems_needed(MISS_RATE), round(_CONFORMAL_SHARE * len(train)))
    if len(train) - held < _LEAST_TO_FIT:
        raise InputError(
            f"A fold leaves {len(train)} problems to calibrate on, and {held + _LEAST_TO_FIT} are"
            " needed. Give more problems, or more --folds."
        )
    return Fold(frozenset(train[held:]), frozenset(train[:held]), test)


def make_folds(groups: Iterable[str], count: int, seed: int) -> list[Fold]:
    """Folds in which each group is tested once."""
    check_folds(count)
    ordered = sorted(set(groups), key=lambda group: stable_hash("fold", seed, group))
    count = min(count, len(ordered))
    return [whole_fold(ordered, seed, frozenset(ordered[start::count])) for start in range(count)]


def check_folds(count: int) -> None:
    if count < 2:
        raise InputError(f"--folds is {count}. Give 2 or more.")
