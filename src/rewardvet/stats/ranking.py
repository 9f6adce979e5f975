"""What best-of-N picks among siblings, computed exactly rather than by drawing subsets."""

import numpy as np
from numpy.typing import ArrayLike


def best_of_n(scores: ArrayLike, correct: ArrayLike, n: int | None = None) -> float:
    """The chance that the top-scoring of `n` siblings, drawn without replacement, is right.

    Ties are averaged. With no `n`, or fewer siblings than that, all of them compete.
    """
    _, level, counts = np.unique(np.asarray(scores), return_inverse=True, return_counts=True)
    accuracy = np.bincount(level, np.asarray(correct, dtype=float)) / counts
    total = len(level)
    drawn = total if n is None else min(n, total)
    # The top score of a draw is at most a level when all of it comes from that level or below.
    shrinking = np.maximum(np.cumsum(counts)[:, None] - np.arange(drawn), 0)
    at_most = (shrinking / (total - np.arange(drawn))).prod(axis=1)
    return float(np.clip(np.diff(at_most, prepend=0.0) @ accuracy, 0.0, 1.0))
