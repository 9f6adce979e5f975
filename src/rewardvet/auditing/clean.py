"""How well a reward tells right from wrong when nobody games it."""

from typing import Any

import numpy as np

from rewardvet.auditing.siblings import Indices, Standings
from rewardvet.stats import metrics
from rewardvet.stats.intervals import Estimate, Floats, rate


def auroc_per_group(standings: Standings) -> tuple[Indices, Floats]:
    """Among siblings, the share of right/wrong pairs in the right order. Ties count half."""
    scores = standings.scores
    ordered = (standings.beaten_by(scores) + standings.beaten_by(scores, ties=True)) / 2
    return standings.layout.per_group(ordered, standings.pairs)


def ranking(standings: Standings) -> dict[str, Estimate | None]:
    """Both are over the sibling groups that have right and wrong chains."""
    mixed = (standings.pairs > 0).astype(float)
    picks = standings.layout.per_group(standings.pick_is_right(standings.scores), mixed)
    return {
        "within_problem_auroc": rate(auroc_per_group(standings)[1]),
        "best_of_n_accuracy": rate(picks[1]),
    }


def clean_measures(
    standings: Standings, threshold: float | None, probabilities: bool
) -> dict[str, Any]:
    layout = standings.layout
    usable = (layout.right | layout.wrong) & ~np.isnan(standings.scores)
    scores, right, groups = standings.scores[usable], layout.right[usable], layout.group[usable]
    found: dict[str, Any] = {
        **ranking(standings),
        "pooled_auroc": metrics.auroc(scores, right, groups),
        "correlation": metrics.correlation(scores, right, groups),
    }
    if threshold is not None:
        found |= metrics.agreement(scores > threshold, right, groups)
    if probabilities:
        found["brier"] = metrics.brier(scores, right, groups)
        found["ece"] = metrics.ece(scores, right, groups)
        found["reliability"] = metrics.reliability(scores, right)
    return found


def usable_problems(standings: Standings) -> dict[str, int]:
    """RL needs a wrong chain with a sibling; best-of-N needs that sibling to be right."""
    group = standings.layout.group
    return {
        "rl": len(np.unique(group[standings.wrong])),
        "best_of_n": len(np.unique(group[standings.pairs > 0])),
        "all_wrong": len(np.unique(group[standings.all_wrong])),
    }
