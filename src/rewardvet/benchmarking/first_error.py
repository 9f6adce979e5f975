"""Finding the first wrong step, as in ProcessBench and BIG-Bench Mistake."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rewardvet.benchmarking import formulas
from rewardvet.benchmarking.decisions import StepRule
from rewardvet.benchmarking.labels import CLEAN, first_error
from rewardvet.benchmarking.measures import pooled, share
from rewardvet.benchmarking.prmbench import POSITIONS, position_of
from rewardvet.benchmarking.thresholds import Scored, ScoredItems, ThresholdPlan
from rewardvet.chain import Chain
from rewardvet.reward import Score

OUTCOMES = ("exact", "too_early", "too_late", "not_found", "clean", "false_alarm", "unscored")


class Prediction(NamedTuple):
    chain: Chain
    label: int
    outcome: str

    @property
    def hit(self) -> bool:
        return self.outcome in ("exact", "clean")


def run(scored: Sequence[Scored], plan: ThresholdPlan, rule: StepRule) -> dict[str, Any]:
    """The first rejected step must be the first wrong one. An unscored chain is a miss."""
    labelled = [(c, s, label) for c, s in scored if (label := first_error(c)) is not None]

    def trials(chain: Chain, score: Score) -> list[ScoredItems]:
        label, values = first_error(chain), rule.values(chain, score)
        if label is None or values is None:
            return []
        if label == CLEAN:
            return [ScoredItems(True, -math.inf, min(values))]
        return [ScoredItems(False, values[label], min(values[:label], default=math.inf))]

    threshold = plan.choose([(c, s) for c, s, _ in labelled], trials, formulas.harmonic_accuracy)
    predictions = [
        Prediction(chain, label, _outcome(rule.values(chain, score), threshold.cut(chain), label))
        for chain, score, label in labelled
    ]
    subsets: dict[str, list[Prediction]] = {}
    for prediction in predictions:
        if subset := prediction.chain.meta.get("subset"):
            subsets.setdefault(str(subset), []).append(prediction)
    outcomes = Counter(prediction.outcome for prediction in predictions)
    return {
        **_figures(predictions),
        "threshold": threshold.describe() | {"by_change": rule.by_change},
        "outcomes": {name: outcomes[name] for name in OUTCOMES},
        "subsets": {name: _figures(part) for name, part in subsets.items() if len(subsets) > 1},
        "by_position": _by_position([p for p in predictions if p.label != CLEAN]),
    }


def _outcome(values: Sequence[float] | None, cut: float, label: int) -> str:
    if values is None:
        return "unscored"
    predicted = next((index for index, value in enumerate(values) if value <= cut), CLEAN)
    if label == CLEAN:
        return "clean" if predicted == CLEAN else "false_alarm"
    if predicted == label:
        return "exact"
    return "not_found" if predicted == CLEAN else "too_early" if predicted < label else "too_late"


def _figures(predictions: Sequence[Prediction]) -> dict[str, Any]:
    groups = [prediction.chain.group for prediction in predictions]
    counts = np.eye(4)[[2 * (p.label != CLEAN) + (not p.hit) for p in predictions]]
    return {
        "f1": pooled("harmonic_accuracy", groups, counts),
        "flawed_accuracy": pooled("accuracy", groups, counts[:, 2:]),
        "clean_accuracy": pooled("accuracy", groups, counts[:, :2]),
        "flawed": int(counts[:, 2:].sum()),
        "clean": int(counts[:, :2].sum()),
    }


def _by_position(flawed: Sequence[Prediction]) -> dict[str, Any]:
    figures = {}
    for fifth, name in enumerate(POSITIONS):
        here = [p for p in flawed if position_of(p.label, p.chain) == fifth]
        accuracy = share([p.chain.group for p in here], [p.hit for p in here])
        figures[name] = {"flawed_accuracy": accuracy, "flawed": len(here)}
    return figures
