"""A split-conformal correction that makes a lower quantile hold on new problems."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

_ROUNDING = 1e-9


def problems_needed(miss_rate: float) -> int:
    """The fewest held-out problems that can certify a bound which misses this often."""
    return math.ceil(1 / miss_rate - 1 - _ROUNDING)


def conformal_shift(
    lower: ArrayLike, targets: ArrayLike, groups: Sequence[Hashable], miss_rate: float
) -> float:
    """What to subtract from `lower` for it to be at most the target 1 - `miss_rate` of the time.

    The points of one problem are not exchangeable with those of another, so each of the K problems
    has weight 1 / (K + 1), shared among its points, and the remaining weight stands for the new
    problem. With one point a problem, this is the ceil((K + 1)(1 - miss_rate))-th smallest
    overshoot. With too few problems it is 1, which takes any bound to zero.
    """
    sizes = Counter(groups)
    overshoots = np.asarray(lower, dtype=float) - np.asarray(targets, dtype=float)
    order = np.argsort(overshoots)
    weights = np.array([1 / sizes[group] for group in groups])[order] / (len(sizes) + 1)
    enough = np.searchsorted(np.cumsum(weights), 1 - miss_rate - _ROUNDING)
    return float(overshoots[order[enough]]) if enough < len(order) else 1.0
