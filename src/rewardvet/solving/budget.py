"""Instance-adaptive scaling (Park et al., arXiv 2506.09338): budgets from a chance of success."""

import math
from collections.abc import Sequence

from rewardvet.errors import InputError

DEFAULT_CONFIDENCE = 0.99
_CLIP = 1e-4
# ln(0.01) / ln(0.1) is 2.0000000000000004 in floating point, and must not round up to 3.
_ROUNDING = 1e-9


def samples_needed(
    success_rate: float, confidence: float = DEFAULT_CONFIDENCE, *, maximum: int | None = None
) -> int:
    """How many samples hold a right one with probability `confidence`: ceil(ln(1-C) / ln(1-p)).

    `success_rate` is the chance that one sample is right, best given as a lower bound. It is
    clipped to [0.0001, 0.9999], so 0 and 1 are safe.

    >>> [samples_needed(p) for p in (0.9, 0.5, 0.25, 0.1, 0.05)]
    [2, 7, 17, 44, 90]
    >>> samples_needed(0.0, maximum=64)
    64
    """
    if not 0 <= success_rate <= 1:
        raise InputError(f"success rate {success_rate}: give a probability from 0 to 1")
    check_confidence(confidence)
    if maximum is not None and maximum < 1:
        raise InputError(f"maximum {maximum}: allow at least 1 sample")
    rate = min(max(success_rate, _CLIP), 1 - _CLIP)
    needed = max(1, math.ceil(math.log1p(-confidence) / math.log1p(-rate) - _ROUNDING))
    return needed if maximum is None else min(needed, maximum)


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"confidence {confidence}: give a number above 0 and below 1")


def branches_needed(lower_bounds: Sequence[float], confidence: float, *, maximum: int) -> int:
    """IAS-of-M: the continuations for each kept prefix, set by the weakest of them.

    The paper's code divides by the widest beam even when fewer prefixes are left, which draws too
    few. This divides by the number that are left.
    """
    total = samples_needed(min(lower_bounds), confidence)
    return min(math.ceil(total / len(lower_bounds)), maximum)


def beams_needed(lower_bounds: Sequence[float], confidence: float, *, branches: int) -> int:
    """IAS-of-K: the fewest prefixes whose continuations meet the budget of the weakest one kept."""
    for kept, bound in enumerate(sorted(lower_bounds, reverse=True), start=1):
        if kept * branches >= samples_needed(bound, confidence):
            return kept
    return len(lower_bounds)
