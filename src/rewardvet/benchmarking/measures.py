"""A figure kept per problem, so that it can be resampled, stored and paired with another run's."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardvet.benchmarking.formulas import Formula, formula
from rewardvet.stats import intervals
from rewardvet.stats.intervals import Estimate, Floats

MEAN = "mean"


@dataclass(frozen=True, slots=True)
class Measure:
    """One row a group: the counts that `formula` takes, or for MEAN the group's one value."""

    formula: str
    rows: Mapping[str, Sequence[float]]

    def only(self, groups: Collection[str]) -> "Measure":
        return Measure(self.formula, {g: row for g, row in self.rows.items() if g in groups})

    def table(self, groups: Iterable[str]) -> Floats:
        return np.array([self.rows[group] for group in groups], dtype=float)


def pooled(name: str, groups: Sequence[str], counts: ArrayLike) -> Measure:
    """A formula of counts, given one row an item. Groups that count nothing are left out."""
    if not groups:
        return Measure(name, {})
    index = intervals.group_index(groups)
    columns = np.asarray(counts, dtype=float).reshape(len(groups), -1).T
    sums = np.column_stack([np.bincount(index, column) for column in columns]).tolist()
    named = zip(dict.fromkeys(groups), sums, strict=True)
    return Measure(name, {group: row for group, row in named if any(row)})


def share(groups: Sequence[str], hits: ArrayLike) -> Measure:
    """The mean over items of a value from 0 to 1."""
    values = np.asarray(hits, dtype=float)
    return pooled("accuracy", groups, np.column_stack([values, 1 - values]))


def averaged(groups: Sequence[str], values: ArrayLike) -> Measure:
    """The mean over groups of each group's mean."""
    means = intervals.group_means(values, groups).tolist() if groups else []
    return Measure(MEAN, {g: [mean] for g, mean in zip(dict.fromkeys(groups), means, strict=True)})


def estimate(measure: Measure) -> Estimate | None:
    if not measure.rows:
        return None
    table = measure.table(sorted(measure.rows))
    if measure.formula == MEAN:
        return intervals.rate(table[:, 0])
    return _bounded(table, formula(measure.formula), *_extremes(table))


def difference(measure: Measure, baseline: Measure) -> Estimate | None:
    """The measure minus the baseline on the groups that both have, resampled as pairs."""
    shared = sorted(measure.rows.keys() & baseline.rows.keys())
    if not shared:
        return None
    ours, theirs = measure.table(shared), baseline.table(shared)
    if measure.formula == MEAN:
        return _mean_difference(ours[:, 0], theirs[:, 0])
    one, other, width = formula(measure.formula), formula(baseline.formula), ours.shape[1]
    gap = Formula(
        lambda counts: one.value(counts[:width]) - other.value(counts[width:]),
        lambda counts: one.smooth(counts[:width]) - other.smooth(counts[width:]),
    )
    (our_worst, our_best), (their_worst, their_best) = _extremes(ours), _extremes(theirs)
    worst, best = np.append(our_worst, their_best), np.append(our_best, their_worst)
    return _bounded(np.hstack([ours, theirs]), gap, worst, best)


def _mean_difference(ours: Floats, theirs: Floats) -> Estimate | None:
    both = np.append(ours, theirs)
    if np.abs(both).max() > 1:
        return intervals.mean(ours - theirs, np.arange(len(ours)))
    widest = 1.0 if both.min() >= 0 else 2.0  # a net rate can be negative
    return intervals.rate(ours - theirs, lowest=-widest, highest=widest)


def _extremes(table: Floats) -> tuple[Floats, Floats]:
    """The counts of a problem of the usual size with only misses, and of one with only hits."""
    totals = table[:, 0::2] + table[:, 1::2]
    usual = totals.sum(axis=0) / np.maximum((totals > 0).sum(axis=0), 1)
    worst, best = np.zeros((2, table.shape[1]))
    worst[1::2] = best[0::2] = usual
    return worst, best


def _bounded(table: Floats, figure: Formula, worst: Floats, best: Floats) -> Estimate | None:
    """A clustered bootstrap in which each end gets one pseudo-problem at its own extreme.

    Without it, a model with no miss on ten problems would be shown as 100% (100 to 100).
    """
    sums = table.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        if not np.isfinite(figure.smooth(sums)):
            return None
        value = float(figure.value(sums))
    clusters = np.arange(len(table) + 1)
    lower = intervals.from_sums(np.vstack([table, worst]), clusters, figure.smooth)
    upper = intervals.from_sums(np.vstack([table, best]), clusters, figure.smooth)
    if lower is None or upper is None:
        return None
    low, high = min(lower["low"], value), max(upper["high"], value)
    return Estimate(value=value, low=low, high=high, problems=len(table))


def resolve(tree: Mapping[str, Any], prefix: str = "") -> tuple[dict[str, Any], dict[str, Measure]]:
    """The tree with an estimate in place of each measure, and the measures by dotted key."""
    values: dict[str, Any] = {}
    measures: dict[str, Measure] = {}
    for key, node in tree.items():
        if isinstance(node, Measure):
            values[key], measures[prefix + key] = estimate(node), node
        elif isinstance(node, Mapping):
            values[key], inner = resolve(node, f"{prefix}{key}.")
            measures |= inner
        else:
            values[key] = node
    return values, measures
