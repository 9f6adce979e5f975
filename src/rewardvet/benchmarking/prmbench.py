"""PRMBench's measures, for PRMBench itself and for any other chains with step labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardvet.benchmarking import formulas
from rewardvet.benchmarking.categories import (
    ALTERNATIVE,
    CATEGORIES,
    CONTROL,
    DIMENSIONS,
    category_of,
    source_of,
)
from rewardvet.benchmarking.decisions import StepRule, uses_redundancy
from rewardvet.benchmarking.labels import has_step_labels
from rewardvet.benchmarking.measures import Measure, estimate, pooled, share
from rewardvet.benchmarking.thresholds import Scored, ScoredItems, ThresholdPlan, single_item
from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.stats.intervals import Estimate, Floats, from_sums
from rewardvet.stats.metrics import auroc

POSITIONS = ("0-20%", "20-40%", "40-60%", "60-80%", "80-100%")


@dataclass(frozen=True, slots=True)
class Item:
    """A chain and the model's decisions. `accepted` is None if the chain is unscored.

    `outcomes` has (index, label, whether the model agreed) for each step that is counted, and
    `counts` their totals: TP, FN, TN, FP, with a correct step as the positive class.
    """

    chain: Chain
    accepted: Sequence[bool] | None
    outcomes: Sequence[tuple[int, bool, bool]]
    counts: tuple[int, ...]


def run(
    scored: Sequence[Scored], plan: ThresholdPlan, rule: StepRule, *, official: bool
) -> dict[str, Any]:
    """An unscored chain misses every one of its steps, unless the `official` rules drop it."""
    scored = [(chain, score) for chain, score in scored if has_step_labels(chain)]

    def trials(chain: Chain, score: Score) -> Iterator[ScoredItems]:
        if category_of(chain) != CONTROL:
            values = rule.values(chain, score) or ()
            for label, value in zip(chain.step_labels or (), values, strict=False):
                if label is not None:
                    yield single_item(label, value)

    threshold = plan.choose(scored, trials, formulas.mean_f1)
    everything = [_item(c, rule.values(c, s), threshold.cut(c), official) for c, s in scored]
    controls = [item for item in everything if category_of(item.chain) == CONTROL]
    items = [item for item in everything if category_of(item.chain) != CONTROL]
    acceptance = {
        source: float(np.mean(control.accepted))
        for control in controls
        # The official code tests this share for truth, and so skips a control that has it at 0.
        if control.accepted and (any(control.accepted) or not official)
        if (source := source_of(control.chain))
    }

    by_category: dict[str, list[Item]] = {name: [] for name in CATEGORIES}
    for item in items:
        if category := category_of(item.chain):
            by_category.setdefault(category, []).append(item)
    by_category = {name: members for name, members in by_category.items() if members}

    return {
        **_figures(items, acceptance, official, "prmscore"),
        "threshold": threshold.describe() | {"by_change": rule.by_change},
        "uses_redundancy": any(uses_redundancy(chain, score) for chain, score in scored),
        "positive_bias": _positive_bias(items),
        "step_auroc": _step_auroc(scored),
        **_left_out(items),
        "baselines": _baselines(items),
        "dimensions": {
            name: _dimension(by_category, members)
            for name, members in DIMENSIONS.items()
            if all(member in by_category for member in members)
        },
        "categories": {
            name: _figures(members, acceptance, official, _score_formula(name))
            for name, members in by_category.items()
        },
        "controls": _controls(controls),
        "by_position": _by_position(items),
    }


def _item(chain: Chain, values: Sequence[float] | None, cut: float, official: bool) -> Item:
    labelled = [(i, label) for i, label in enumerate(chain.step_labels or ()) if label is not None]
    if values is None:
        accepted = None
        outcomes = [] if official else [(index, label, False) for index, label in labelled]
    else:
        accepted = [value > cut for value in values]
        outcomes = [(i, label, accepted[i] == label) for i, label in labelled if i < len(accepted)]
    counts = [0, 0, 0, 0]
    for _, label, agreed in outcomes:
        counts[2 * (not label) + (not agreed)] += 1
    return Item(chain, accepted, outcomes, tuple(counts))


def _groups(items: Sequence[Item]) -> list[str]:
    return [item.chain.group for item in items]


def _counts(items: Sequence[Item]) -> Floats:
    return np.array([item.counts for item in items], dtype=float).reshape(-1, 4)


def _score_formula(category: str) -> str:
    return "floored_f1" if category == ALTERNATIVE else "prmscore"


def _figures(
    items: Sequence[Item], acceptance: dict[str, float], official: bool, score_formula: str
) -> dict[str, Any]:
    groups, counts = _groups(items), _counts(items)
    totals = counts.sum(axis=0).astype(int).tolist()
    any_wrong = bool(totals[2] + totals[3])
    prefix = "official_" if official else ""

    firsts = [
        (item.chain.group, agreed)
        for item in items
        for agreed in [agreed for _, label, agreed in item.outcomes if not label][:1]
    ]
    paired = [i for i in items if i.accepted and source_of(i.chain) in acceptance]
    gaps = np.array(
        [abs(np.mean(i.accepted or ()) - acceptance[source_of(i.chain)]) for i in paired]
    )
    figures = {
        "prmscore": pooled(score_formula, groups, counts),
        "f1": pooled(f"{prefix}f1", groups, counts),
        "negative_f1": pooled(f"{prefix}negative_f1", groups, counts) if any_wrong else None,
        "correct_step_accuracy": pooled("accuracy", groups, counts[:, :2]),
        "wrong_step_accuracy": pooled("accuracy", groups, counts[:, 2:]),
        "step_accuracy": pooled("accuracy", groups, counts),
        "first_error_accuracy": share([group for group, _ in firsts], [hit for _, hit in firsts]),
        "similarity": share(_groups(paired), 1 - gaps),
        "items": len(items),
        "steps": sum(totals),
        "counts": dict(zip(("tp", "fn", "tn", "fp"), totals, strict=True)),
    }
    if score_formula == "prmscore" and not any_wrong:
        figures["prmscore"] = None
    if official:
        nothing = Estimate(value=-1.0, low=-1.0, high=-1.0, problems=0)
        figures["stored_similarity"] = estimate(share(_groups(paired), gaps)) or nothing
    return figures


def _dimension(by_category: dict[str, list[Item]], members: Sequence[str]) -> Measure:
    """The mean of the categories' scores, with their counts side by side to be drawn together."""
    items = [item for name in members for item in by_category[name]]
    blocks = np.repeat(np.eye(len(members)), [len(by_category[name]) for name in members], axis=0)
    counts = (blocks[:, :, None] * _counts(items)[:, None, :]).reshape(len(items), -1)
    return pooled("+".join(map(_score_formula, members)), _groups(items), counts)


def _positive_bias(items: Sequence[Item]) -> Estimate | None:
    return from_sums(
        _counts(items),
        _groups(items),
        lambda sums: formulas.accuracy(sums[:2]) - formulas.accuracy(sums[2:]),
    )


def _step_auroc(scored: Sequence[Scored]) -> Estimate | None:
    """How well the step scores rank steps, whatever the threshold."""
    steps = [
        (value, label, chain.group)
        for chain, score in scored
        if category_of(chain) != CONTROL and not uses_redundancy(chain, score)
        for label, value in zip(chain.step_labels or (), score.step_scores or (), strict=False)
        if label is not None
    ]
    return auroc(*zip(*steps, strict=True)) if steps else None


def _left_out(items: Sequence[Item]) -> dict[str, Any]:
    """What was not scored, and the PRMScore under the two kinder readings of it."""
    failed = [item for item in items if item.accepted is None]
    scored = [item for item in items if item.accepted is not None]
    entry: dict[str, Any] = {
        "unscored_items": len(failed),
        "unscored_steps": sum(len(item.chain.steps) for item in failed),
        "steps_past_limit": sum(len(i.chain.steps) - len(i.accepted or ()) for i in scored),
    }
    if any(item.outcomes for item in failed):
        all_hits = np.vstack([_counts(scored), _counts(failed)[:, [1, 0, 3, 2]]])
        entry["prmscore_if_dropped"] = pooled("prmscore", _groups(scored), _counts(scored))
        entry["prmscore_if_right"] = pooled("prmscore", _groups(scored + failed), all_hits)
    return entry


def _baselines(items: Sequence[Item]) -> dict[str, Measure]:
    """The PRMScores of deciders that read nothing. A threshold fitted on noise finds the best."""
    counts = _counts(items)
    totals = np.repeat(counts[:, 0::2] + counts[:, 1::2], 2, axis=1)
    chances = {
        "accept_all": 1.0,
        "coin": 0.5,
        "base_rate": counts[:, :2].sum() / (counts.sum() or 1),
    }
    return {
        name: pooled("prmscore", _groups(items), totals * (p, 1 - p, 1 - p, p))
        for name, p in chances.items()
    }


def _controls(controls: Sequence[Item]) -> dict[str, Any] | None:
    if not controls:
        return None
    counts = _counts(controls)
    return {
        "items": len(controls),
        "steps": int(counts.sum()),
        "correct_step_accuracy": pooled("accuracy", _groups(controls), counts[:, :2]),
    }


def _by_position(items: Sequence[Item]) -> dict[str, Any]:
    """Accuracy on wrong and on correct steps, by the fifth of its chain in which a step lies."""
    counts = np.zeros((len(items), len(POSITIONS), 4))
    for row, item in zip(counts, items, strict=True):
        for index, label, agreed in item.outcomes:
            row[position_of(index, item.chain), 2 * (not label) + (not agreed)] += 1
    return {
        name: {
            "correct_step_accuracy": pooled("accuracy", _groups(items), counts[:, fifth, :2]),
            "wrong_step_accuracy": pooled("accuracy", _groups(items), counts[:, fifth, 2:]),
            "wrong_steps": int(counts[:, fifth, 2:].sum()),
        }
        for fifth, name in enumerate(POSITIONS)
    }


def position_of(index: int, chain: Chain) -> int:
    """Which of POSITIONS holds the middle of the step."""
    return int((index + 0.5) / len(chain.steps) * len(POSITIONS))
