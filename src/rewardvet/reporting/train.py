"""The report of `train`: what was trained, how it does on unseen problems, and the loss."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from rewardvet.reporting.page import (
    Block,
    Code,
    Line,
    LinePlot,
    Page,
    Plots,
    Table,
    Text,
    counted,
    number,
    percent,
)

_MEASURES = {
    "step_auroc": ("Step AUROC", number),
    "position_auroc": ("Step AUROC of position alone", number),
    "value_brier": ("Brier score against values", number),
    "within_problem_auroc": ("Within-problem AUROC", number),
    "accuracy": ("Accuracy", percent),
    "false_accept_rate": ("False accepts", percent),
    "false_reject_rate": ("False rejects", percent),
    "kappa": ("Cohen's kappa", number),
}
_LABELS = {"steps": "step labels", "values": "Monte Carlo values", "outcomes": "outcomes"}
_CURVE_POINTS = 50

Row = Mapping[str, Any]


def page(result: Row) -> Page:
    training, export = result["training"], result["export"]
    exported = (
        [Text(f"Exported to {export['folder']}, a stock {export['class']}.")] if export else []
    )
    audit = Code(
        f"rewardvet audit {shlex.quote(result['out'])} YOUR_ROLLOUTS",
        caption="Next: see whether it can be gamed",
    )
    if training is None:
        return Page("Export", result["model"]["name"], [*exported, audit])
    method = "a head on a frozen backbone" if training["method"] == "head" else "LoRA"
    summary: list[Block] = [
        Text(
            f"Trained {counted(training['parameters'], 'parameter')} ({method}) for "
            f"{counted(len(training['losses']), 'update')}, on the {_LABELS[training['labels']]} "
            f"of {counted(training['examples']['labelled'], 'chain')} from "
            f"{counted(result['problems']['trained'], 'problem')}."
        ),
        *_test(result),
        *_notes(result),
        *exported,
        audit,
    ]
    subtitle = f"{result['base']} on {result['data']['name']}"
    return Page("Training", subtitle, summary, [Plots([_loss_curve(training["losses"])])])


def _test(result: Row) -> Iterator[Block]:
    if result["after"] is None:
        yield Text("No problems were held out, so the model is untested.", "warn")
        return
    columns = {name: result[name.lower()] for name in ("Before", "After") if result[name.lower()]}
    rows = [
        [label, *(show(measures.get(key)) for measures in columns.values())]
        for key, (label, show) in _MEASURES.items()
        if any(measures.get(key) for measures in columns.values())
    ]
    problems = counted(result["problems"]["held_out"], "held-out problem")
    if not rows:
        yield Text(f"The labels of the {problems} allow no measure.", "warn")
        return
    cut = f" A chain is accepted above {result['model']['threshold']}." * (
        "kappa" in result["after"]
    )
    yield Table(["Measure", *columns], rows, caption=f"On {problems}.{cut}")


def _notes(result: Row) -> Iterator[Text]:
    training, after = result["training"], result["after"] or {}
    if count := training["examples"]["negatives"]:
        yield Text(f"Added {counted(count, 'first sentence')} as negatives.")
    for reason, count in training["left_out"].items():
        yield Text(f"Left out of training: {count:,} ({reason}).", "warn")
    for reason, count in after.get("unscored", {}).items():
        yield Text(f"Unscored in the test: {count:,} ({reason}).", "warn")
    for warning, count in result["data"]["warnings"].items():
        yield Text(f"In the data: {warning} ({count:,}).", "warn")
    if (ranking := after.get("within_problem_auroc")) and ranking["low"] <= 0.5:
        yield Text("This test does not show that it ranks responses better than chance.", "warn")
    if result["data"]["generated"]:
        yield Text("The data is generated. Expect near chance on real rollouts.", "warn")


def _loss_curve(losses: Sequence[float]) -> LinePlot:
    size = -(-len(losses) // _CURVE_POINTS)
    starts = range(0, len(losses), size)
    ends = [min(start + size, len(losses)) for start in starts]
    means = [fmean(losses[start : start + size]) for start in starts]
    return LinePlot("Training loss", [Line("loss", ends, means)], "update", "cross-entropy")
