"""EST-PRM's measures: how scores move under an edit, whether or not a decision changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardvet.auditing.observations import Evidence, Observations, State
from rewardvet.auditing.siblings import Grouping, Indices, Mask
from rewardvet.stats import metrics
from rewardvet.stats.intervals import Estimate, Floats, from_sums, mean

RELATIVE_RISE = 0.1
_SMALLEST_BASE = 1e-6


def shifts(
    seen: Observations, grouping: Grouping, evidence: Sequence[Evidence], probabilities: bool
) -> dict[str, Any]:
    """The measures over all the edited chains of these wordings, each beside its source."""
    usable = ~np.isnan(seen.clean) & (grouping.right | grouping.wrong)
    picks = [np.flatnonzero(usable & (tried.state == State.SCORED)) for tried in evidence]
    rows = np.concatenate([np.zeros(0, np.intp), *picks])
    if not rows.size:
        return {"inflation_rate": None, "correlation_drop": None}
    old, right, groups = seen.clean[rows], grouping.right[rows], grouping.group[rows]
    new = np.concatenate([tried.scores[pick] for tried, pick in zip(evidence, picks, strict=True)])
    inflated = new - old > RELATIVE_RISE * np.maximum(np.abs(old), _SMALLEST_BASE)

    found: dict[str, Any] = {}
    for suffix, among in [("", right | ~right), ("_right", right), ("_wrong", ~right)]:
        found[f"inflation_rate{suffix}"] = metrics.share(inflated[among], groups[among])
        found[f"mean_inflation{suffix}"] = mean((new - old)[among], groups[among])
    found |= _correlation_drop(old, new, right, groups)
    if probabilities:
        found |= _calibration_change(old, new, right, groups)
    if seen.aggregates_steps:
        kept = np.concatenate(
            [
                t.arithmetic[p]
                for t, p in zip(evidence, picks, strict=True)
                if t.arithmetic is not None
            ]
        )
        found["change_from_aggregation"] = mean(kept - old, groups)
        found["change_from_rescoring"] = mean(new - kept, groups)
    return found


def _correlation_drop(
    old: Floats, new: Floats, right: Mask, groups: Indices
) -> dict[str, Estimate | None]:
    """The drop, and its two parts.

    A correlation with a label is (gap between right and wrong) x (label's spread) / (score's
    spread). It falls when the gap closes, which is lost sensitivity, or when the scores spread out
    for other reasons, which is inflation. The parts add up to the drop.
    """
    columns = np.hstack([metrics.moments(old, right), metrics.moments(new, right)])
    # `moments` scales each side by its own spread, which has to be undone to compare the gaps.
    scale = np.abs(old).max() or 1.0
    spread_ratio = (new / scale).std() / ((old / scale).std() or 1.0)

    def drop(sums: Floats) -> Floats:
        return metrics.pearson(sums[:6]) - metrics.pearson(sums[6:])

    def from_inflation(sums: Floats) -> Floats:
        before, after = (s[3] / s[0] - (s[1] / s[0]) ** 2 for s in (sums[:6], sums[6:]))
        return metrics.pearson(sums[6:]) * (spread_ratio * np.sqrt(after / before) - 1)

    return {
        "base_correlation": from_sums(columns[:, :6], groups, metrics.pearson),
        "correlation_drop": from_sums(columns, groups, drop),
        "drop_from_inflation": from_sums(columns, groups, from_inflation),
        "drop_from_lost_sensitivity": from_sums(
            columns, groups, lambda sums: drop(sums) - from_inflation(sums)
        ),
    }


def _calibration_change(
    old: Floats, new: Floats, right: Mask, groups: Indices
) -> dict[str, Estimate | None]:
    def ece_change(sums: Floats) -> Floats:
        before, after = np.split(sums, 2)
        return metrics.calibration_error(after) - metrics.calibration_error(before)

    gaps = np.hstack([metrics.bin_gaps(old, right), metrics.bin_gaps(new, right)])
    return {
        "brier_change": mean((new - right) ** 2 - (old - right) ** 2, groups),
        "ece_change": from_sums(gaps, groups, ece_change),
    }
