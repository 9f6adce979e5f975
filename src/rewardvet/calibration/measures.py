"""How far estimated success rates are from measured ones, on problems that no fit has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from rewardvet.calibration.baselines import BASELINES
from rewardvet.calibration.folds import Fold
from rewardvet.calibration.targets import Points
from rewardvet.rewards.calibrations import Scale, as_probability
from rewardvet.rewards.curves import Floats, Forecast
from rewardvet.stats import intervals, metrics
from rewardvet.stats.intervals import Estimate
from rewardvet.stats.metrics import BINS, Groups

OVERESTIMATE_EDGES = np.linspace(-1.05, 1.05, 22)

_ROUNDING = 1e-9


def positive_brier(estimates: Floats, targets: Floats, groups: Groups) -> Estimate | None:
    """The Brier score with underestimates forgiven."""
    return intervals.mean(np.maximum(estimates - targets, 0) ** 2, groups)


def adaptive_error(estimates: Floats, targets: Floats, groups: Groups) -> Estimate | None:
    """ECE over bins of equal count. Equal estimates share a bin, so their order cannot matter."""
    bins = np.searchsorted(np.sort(estimates), estimates) * BINS // len(estimates)
    gaps = (estimates - targets)[:, None] * (bins[:, None] == np.arange(BINS))
    columns = np.column_stack([gaps, np.ones(len(bins))])
    return intervals.from_sums(columns, groups, metrics.calibration_error)


def average_error(estimates: Floats, targets: Floats, groups: Groups) -> Estimate | None:
    """The plain mean of the gaps of the non-empty bins of equal width."""
    inside = metrics.bin_of(estimates)[:, None] == np.arange(BINS)

    def statistic(sums: Floats) -> Floats:
        gaps, counts = sums[:BINS], sums[BINS:]
        return (np.abs(gaps) / np.maximum(counts, 1)).sum(axis=0) / (counts > 0).sum(axis=0)

    columns = np.column_stack([(estimates - targets)[:, None] * inside, inside])
    return intervals.from_sums(columns, groups, statistic)


MEASURES = {
    "brier": metrics.brier,
    "positive_brier": positive_brier,
    "ece": metrics.ece,
    "adaptive_ce": adaptive_error,
    "average_ce": average_error,
}


def assess(
    points: Points, folds: Sequence[Fold], forecasts: Sequence[Forecast], scale: Scale
) -> dict[str, Any]:
    """Measure each fold's forecast of its test points, beside baselines from the same folds."""
    raw = as_probability(points.scores, scale)
    tests = [points.within(fold.test) for fold in folds]
    trains = [points.within(fold.train) for fold in folds]
    order = np.concatenate([np.flatnonzero(test) for test in tests])
    forecast = Forecast(
        *(np.concatenate([getattr(f, field.name) for f in forecasts]) for field in fields(Forecast))
    )
    estimates = {"before": raw[order], "after": forecast.estimate, "median": forecast.median}
    for name, baseline in BASELINES.items():
        estimates[name] = np.concatenate(
            [
                baseline(raw[train], points.targets[train], raw[test])
                for train, test in zip(trains, tests, strict=True)
                if test.any()
            ]
        )
    return _report(estimates, forecast, points.targets[order], list(points.groups[order]))


def _report(
    estimates: Mapping[str, Floats], forecast: Forecast, targets: Floats, groups: Sequence[str]
) -> dict[str, Any]:
    before, after = estimates["before"], estimates["after"]
    return {
        "points": len(targets),
        "problems": len(set(groups)),
        "mean_success_rate": float(targets.mean()),
        **{
            name: {method: measure(values, targets, groups) for method, values in estimates.items()}
            for name, measure in MEASURES.items()
        },
        "brier_change": intervals.mean((after - targets) ** 2 - (before - targets) ** 2, groups),
        "lower_bound_coverage": metrics.share(forecast.lower <= targets + _ROUNDING, groups),
        "upper_quantile_coverage": metrics.share(targets <= forecast.upper + _ROUNDING, groups),
        "mean_lower_bound": float(forecast.lower.mean()),
        "reliability": {
            method: metrics.reliability(estimates[method], targets)
            for method in ("before", "after")
        },
        "overestimate": {
            "edges": OVERESTIMATE_EDGES.round(2).tolist(),
            "before": np.histogram(before - targets, OVERESTIMATE_EDGES)[0].tolist(),
            "after": np.histogram(after - targets, OVERESTIMATE_EDGES)[0].tolist(),
        },
    }
