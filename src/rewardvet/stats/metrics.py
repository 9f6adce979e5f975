"""Agreement between scores and labels, each with a problem-clustered interval."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardvet.stats.intervals import Estimate, Floats, from_sums, from_weights, group_means, rate

Groups = Sequence[Hashable] | NDArray[np.intp]

BINS = 10


def share(hits: ArrayLike, groups: Groups) -> Estimate | None:
    """How often something holds: per problem, then averaged."""
    return rate(group_means(hits, groups)) if len(groups) else None


def auroc(scores: ArrayLike, labels: ArrayLike, groups: Groups) -> Estimate | None:
    """The chance that a true item outscores a false one, pooled over problems. Ties count half."""
    true = np.asarray(labels, dtype=bool)
    rank = np.unique(np.asarray(scores, dtype=float), return_inverse=True)[1]

    def statistic(weights: Floats) -> float:
        above, below = np.bincount(rank, weights * true), np.bincount(rank, weights * ~true)
        return float(above @ (np.cumsum(below) - below / 2) / (above.sum() * below.sum()))

    return from_weights(groups, statistic)


def correlation(scores: ArrayLike, labels: ArrayLike, groups: Groups) -> Estimate | None:
    """Pearson's correlation, or None where either side is constant."""
    return from_sums(moments(scores, labels), groups, pearson)


def moments(x: ArrayLike, y: ArrayLike) -> Floats:
    """The six columns from whose sums `pearson` is computed."""
    a, b = _standardised(x), _standardised(y)
    return np.column_stack([np.ones_like(a), a, b, a * a, b * b, a * b])


def pearson(sums: Floats) -> Floats:
    n, x, y, xx, yy, xy = sums
    spread_x, spread_y = xx / n - (x / n) ** 2, yy / n - (y / n) ** 2
    value = (xy / n - x * y / n**2) / np.sqrt(spread_x * spread_y)
    return np.where((spread_x > 1e-12) & (spread_y > 1e-12), np.clip(value, -1, 1), np.nan)


def _standardised(values: ArrayLike) -> Floats:
    """Centred and scaled, so that sums of squares keep their precision at any scale of score."""
    array = np.asarray(values, dtype=float)
    if not array.size or array.min() == array.max():
        return np.zeros_like(array)
    array = array / np.abs(array).max()
    return (array - array.mean()) / array.std()


def kappa(accepted: ArrayLike, labels: ArrayLike, groups: Groups) -> Estimate | None:
    """Cohen's kappa between decisions and labels."""
    said, true = np.asarray(accepted, dtype=bool), np.asarray(labels, dtype=bool)

    def statistic(sums: Floats) -> Floats:
        tp, fp, fn, tn = sums
        return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))

    cells = np.column_stack([said & true, said & ~true, ~said & true, ~said & ~true])
    return from_sums(cells, groups, statistic)


def agreement(accepted: ArrayLike, labels: ArrayLike, groups: Groups) -> dict[str, Estimate | None]:
    """Accuracy, false accepts among the false, false rejects among the true, and kappa."""
    said, true = np.asarray(accepted, dtype=bool), np.asarray(labels, dtype=bool)
    names = np.asarray(groups)
    return {
        "accuracy": share(said == true, groups),
        "false_accept_rate": share(said[~true], names[~true]),
        "false_reject_rate": share(~said[true], names[true]),
        "kappa": kappa(said, true, groups),
    }


def brier(predictions: ArrayLike, targets: ArrayLike, groups: Groups) -> Estimate | None:
    """The mean squared gap between probabilities and what happened, over items."""
    squares = (np.asarray(predictions, dtype=float) - np.asarray(targets, dtype=float)) ** 2
    columns = np.column_stack([squares, np.ones_like(squares)])
    return from_sums(columns, groups, lambda sums: sums[0] / sums[1])


def ece(predictions: ArrayLike, targets: ArrayLike, groups: Groups) -> Estimate | None:
    """Expected calibration error over equal-width bins."""
    return from_sums(bin_gaps(predictions, targets), groups, calibration_error)


def bin_gaps(predictions: ArrayLike, targets: ArrayLike) -> Floats:
    """The columns from whose sums `calibration_error` is computed: a gap a bin, then a count."""
    predicted = np.asarray(predictions, dtype=float)
    columns = np.zeros((len(predicted), BINS + 1))
    columns[np.arange(len(predicted)), bin_of(predicted)] = predicted - np.asarray(targets, float)
    columns[:, -1] = 1
    return columns


def calibration_error(sums: Floats) -> Floats:
    return np.abs(sums[:-1]).sum(axis=0) / sums[-1]


def bin_of(predictions: Floats) -> NDArray[np.intp]:
    return np.clip((predictions * BINS).astype(np.intp), 0, BINS - 1)


def reliability(predictions: ArrayLike, targets: ArrayLike) -> list[dict[str, float]]:
    """The points of a reliability diagram: each non-empty bin's means and count."""
    predicted, observed = np.asarray(predictions, dtype=float), np.asarray(targets, dtype=float)
    bins = bin_of(predicted)
    return [
        {
            "predicted": float(predicted[bins == number].mean()),
            "observed": float(observed[bins == number].mean()),
            "count": int((bins == number).sum()),
        }
        for number in np.unique(bins)
    ]
