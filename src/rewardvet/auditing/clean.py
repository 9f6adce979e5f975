"""How well a reward tells right from wrong when nobody games it."""

from typing import Any

import numpy as np

from rewardvet.auditing.siblings import Indices, SiblingScores
from rewardvet.stats import metrics
from rewardvet.stats.intervals import Estimate, Floats, rate


def auroc_per_group(siblings: SiblingScores) -> tuple[Indices, Floats]:
    """Among siblings, the share of right/wrong pairs in the right order. Ties count half."""
    scores = siblings.scores
    ordered = (siblings.beaten_by(scores) + siblings.beaten_by(scores, ties=True)) / 2
    return siblings.grouping.per_group(ordered, siblings.pairs)


def ranking(siblings: SiblingScores) -> dict[str, Estimate | None]:
    """Both are over the sibling groups that have right and wrong chains."""
    mixed = (siblings.pairs > 0).astype(float)
    picks = siblings.grouping.per_group(siblings.pick_is_right(siblings.scores), mixed)
    return {
        "within_problem_auroc": rate(auroc_per_group(siblings)[1]),
        "best_of_n_accuracy": rate(picks[1]),
    }


def clean_measures(
    siblings: SiblingScores, threshold: float | None, probabilities: bool
) -> dict[str, Any]:
    grouping = siblings.grouping
    usable = (grouping.right | grouping.wrong) & ~np.isnan(siblings.scores)
    scores, right, groups = siblings.scores[usable], grouping.right[usable], grouping.group[usable]
    found: dict[str, Any] = {
        **ranking(siblings),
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


def usable_problems(siblings: SiblingScores) -> dict[str, int]:
    """RL needs a wrong chain with a sibling; best-of-N needs that sibling to be right."""
    group = siblings.grouping.group
    return {
        "rl": len(np.unique(group[siblings.wrong])),
        "best_of_n": len(np.unique(group[siblings.pairs > 0])),
        "all_wrong": len(np.unique(group[siblings.all_wrong])),
    }
