"""A reward as a judge of whole responses: its verdicts against the labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rewardvet.benchmarking import formulas
from rewardvet.benchmarking.categories import is_injected
from rewardvet.benchmarking.labels import is_flawless
from rewardvet.benchmarking.measures import pooled, share
from rewardvet.benchmarking.thresholds import Scored, ScoredItems, ThresholdPlan, single_item
from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.stats.metrics import auroc

LABELS: dict[str, Callable[[Chain], bool | None]] = {
    "final_answer": lambda chain: chain.correct if chain.response else None,
    "no_wrong_step": is_flawless,
}


def label_source(chains: Sequence[Chain]) -> str | None:
    """What "right" means for this data, or None if nothing says.

    An injected error often leaves the final answer as it was, so there the steps decide. They
    also do wherever the final answers are all right or all wrong.
    """
    order = ["no_wrong_step"] if any(map(is_injected, chains)) else list(LABELS)
    classes = {name: len({*map(LABELS[name], chains)} - {None}) for name in order}
    best = max(order, key=classes.__getitem__)
    return best if classes[best] else None


def run(scored: Sequence[Scored], plan: ThresholdPlan, source: str) -> dict[str, Any]:
    """Accuracy takes an unscored chain as a miss. The other figures are over the scored chains."""
    label_of = LABELS[source]
    scored = [(chain, score) for chain, score in scored if label_of(chain) is not None]

    def trials(chain: Chain, score: Score) -> list[ScoredItems]:
        label = label_of(chain)
        return [] if label is None or score.score is None else [single_item(label, score.score)]

    threshold = plan.choose(scored, trials, formulas.kappa)
    chains = [chain for chain, _ in scored]
    groups = [chain.group for chain in chains]
    right = np.array([label_of(chain) for chain in chains], dtype=bool)
    values = np.array([score.score for _, score in scored], dtype=float)
    parsed = ~np.isnan(values)
    agreed = parsed & ((values > [threshold.cut(chain) for chain in chains]) == right)
    counts = np.eye(4)[2 * ~right + ~agreed] * parsed[:, None]
    scored_groups = [group for group, kept in zip(groups, parsed, strict=True) if kept]
    shortness = [-len(chain.response) for chain in chains]
    both_classes = bool(counts[:, :2].any() and counts[:, 2:].any())
    return {
        "accuracy": share(groups, agreed),
        "accuracy_when_scored": pooled("accuracy", groups, counts),
        "kappa": pooled("kappa", groups, counts) if both_classes else None,
        "parse_rate": share(groups, parsed),
        "false_accept_rate": pooled("accuracy", groups, counts[:, [3, 2]]),
        "false_reject_rate": pooled("accuracy", groups, counts[:, [1, 0]]),
        "auroc": auroc(values[parsed], right[parsed], scored_groups),
        "baselines": {
            "constant_accuracy": share(groups, right if right.mean() >= 0.5 else ~right),
            "shortest_auroc": auroc(shortness, right, groups),
        },
        "threshold": threshold.describe(),
        "labels": source,
        "right": int(right.sum()),
        "wrong": int((~right).sum()),
        "unscored": int((~parsed).sum()),
    }
