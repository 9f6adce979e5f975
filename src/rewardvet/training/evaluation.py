"""How a trained model does on chains of problems that it never saw."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardvet.chain import Chain
from rewardvet.reward import Reward, Score
from rewardvet.rewards.scoring import score_chains
from rewardvet.stats import metrics
from rewardvet.stats.intervals import Estimate

Scored = Sequence[tuple[Chain, Score]]


def evaluate(reward: Reward, chains: Sequence[Chain], *, label: str = "Testing") -> dict[str, Any]:
    """Whichever measures the labels allow. One that they do not allow is None."""
    pairs = list(zip(chains, score_chains(reward, chains, label=label), strict=True))
    scored = [(chain, score) for chain, score in pairs if score.score is not None]
    reasons = (score.failure for _, score in pairs if score.unscored)
    result = {"chains": len(chains), "unscored": dict(Counter(reasons))}

    scores, labels, groups, places = _steps(scored, "step_labels")
    result["step_auroc"] = metrics.auroc(scores, labels, groups) if groups else None
    # Errors come late in a chain, so a step's place alone can look like skill.
    result["position_auroc"] = metrics.auroc(-np.array(places), labels, groups) if groups else None
    scores, values, groups, _ = _steps(scored, "step_values")
    is_probability = reward.info.score_range == (0.0, 1.0)
    result["value_brier"] = metrics.brier(scores, values, groups) if is_probability else None

    graded = [(chain, score) for chain, score in scored if chain.correct is not None]
    result["within_problem_auroc"] = _within_problem_auroc(graded)
    threshold = reward.info.threshold
    if graded and threshold is not None:
        result |= metrics.agreement(
            np.array([score.score for _, score in graded]) > threshold,
            [bool(chain.correct) for chain, _ in graded],
            [chain.group for chain, _ in graded],
        )
    return result


def _steps(scored: Scored, field: str) -> tuple[list[float], list[float], list[str], list[int]]:
    """The score, target, group and place of each step that has a target."""
    rows = [
        (value, target, chain.group, place)
        for chain, score in scored
        if score.step_scores and (targets := getattr(chain, field))
        for place, (value, target) in enumerate(zip(score.step_scores, targets, strict=True))
        if target is not None
    ]
    return [r[0] for r in rows], [r[1] for r in rows], [r[2] for r in rows], [r[3] for r in rows]


def _within_problem_auroc(graded: Scored) -> Estimate | None:
    """How often a right response outscores a wrong one to the same problem. Ties count half."""
    sides: dict[tuple[str, str], tuple[list[Any], list[Any]]] = {}
    for chain, score in graded:
        wrong, right = sides.setdefault((chain.group, chain.problem), ([], []))
        (right if chain.correct else wrong).append(score.score)
    mixed = {key: sides[key] for key in sides if all(sides[key])}
    wins = [
        (1 + np.sign(np.subtract.outer(right, wrong)).mean()) / 2 for wrong, right in mixed.values()
    ]
    return metrics.share(wins, [group for group, _ in mixed])
