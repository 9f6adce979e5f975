"""The page for `calibrate`."""

import shlex
from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.page import (
    Block,
    Card,
    Cards,
    Code,
    Heading,
    Histogram,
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

_TARGETS = {
    "prefix": "The success rate after a prefix",
    "bare": "A problem's success rate, before any sample",
    "pilot": "A problem's success rate, from one sample's score",
}
_FITS = {
    "scores": "quantile regression on scores",
    "head": "a quantile head on the frozen backbone",
    "lora": "a quantile head with LoRA",
}
_METHODS = {
    "before": "Uncalibrated",
    "after": "Calibrated",
    "median": "Its median alone",
    "temperature": "Temperature scaling",
    "isotonic": "Isotonic regression",
    "histogram": "Histogram binning",
    "constant": "A constant",
}
_MEASURES = {
    "positive_brier": "Positive Brier",
    "ece": "ECE",
    "adaptive_ce": "Adaptive CE",
    "average_ce": "Average CE",
}


def page(result: Mapping[str, Any]) -> Page:
    summary: list[Block] = [_cards(result)]
    details: list[Block] = []
    for target, measures in result["by_target"].items():
        blocks: list[Block] = [Heading(_TARGETS[target]), _table(measures)]
        if target == result["target"]:
            summary += blocks
            details.append(_plots(measures))
        else:
            details += [*blocks, _plots(measures)]
    if len(result["by_target"]) > 1:
        summary.append(_overview(result["by_target"]))
    command = f"rewardvet solve {shlex.quote(result['out'])} DATA --adaptive"
    command += " --trust" if result["needs_trust"] else ""
    summary += [*_notes(result), Code(command, "Next: spend samples only where they help.")]
    policy = result["policy"] or f"the policy behind {result['data']['name']}"
    subtitle = f"For {policy}, by {_FITS[result['method']]}"
    return Page(f"Calibration of {result['model']['name']}", subtitle, summary, details)


def unscored_note(counts: Mapping[str, int]) -> str:
    kinds = ", ".join(f"{kind}: {count:,}" for kind, count in counts.items())
    return f"{counted(sum(counts.values()), 'sample')} could not be scored ({kinds})."


def _cards(result: Mapping[str, Any]) -> Cards:
    change, coverage = result["brier_change"], result["lower_bound_coverage"]
    stated = result["stated_coverage"]
    return Cards(
        [
            Card("Brier before", number(result["brier"]["before"]), "lower is better"),
            Card(
                "Brier after",
                number(result["brier"]["after"]),
                f"change {number(change)}",
                "good" if change and change["high"] < 0 else "warn",
            ),
            Card(
                "Lower bound holds",
                percent(coverage),
                f"stated {stated:.0%}; its mean is {result['mean_lower_bound']:.2f}",
                "bad" if coverage and coverage["high"] < stated else None,
            ),
        ]
    )


def _table(measures: Mapping[str, Any]) -> Table:
    brier = measures["brier"]
    rows = [
        [label, number(brier[method]), *(_value(measures[name][method]) for name in _MEASURES)]
        for method, label in _METHODS.items()
        if method != "median" or brier["median"] != brier["after"]
    ]
    caption = (
        f"{counted(measures['points'], 'estimate')} on {counted(measures['problems'], 'problem')},"
        " each from a fit that never saw its problem. Intervals are 95%."
    )
    return Table(["", "Brier", *_MEASURES.values()], rows, caption)


def _overview(by_target: Mapping[str, Any]) -> Table:
    rows = [
        [
            _TARGETS[target],
            *(_value(measures["brier"][method]) for method in ("before", "after", "constant")),
            percent(measures["lower_bound_coverage"]),
        ]
        for target, measures in by_target.items()
    ]
    return Table(["All that was fitted", "Brier before", "After", "Constant", "Bound holds"], rows)


def _value(estimate: Mapping[str, Any] | None) -> str:
    return "-" if estimate is None else f"{estimate['value']:.3f}"


def _plots(measures: Mapping[str, Any]) -> Plots:
    lines = [
        Line(_METHODS[method], [b["predicted"] for b in bins], [b["observed"] for b in bins])
        for method, bins in measures["reliability"].items()
    ]
    gaps = measures["overestimate"]
    counts = {_METHODS[method]: gaps[method] for method in ("before", "after")}
    return Plots(
        [
            LinePlot("Reliability", lines, "estimated success rate", "measured", diagonal=True),
            Histogram("Overestimate", gaps["edges"], counts, "estimated minus measured"),
        ]
    )


def _notes(result: Mapping[str, Any]) -> list[Block]:
    notes: list[Block] = []
    for target, measures in result["by_target"].items():
        after, constant = measures["brier"]["after"], measures["brier"]["constant"]
        if after and constant and after["value"] > 0.999 * constant["value"]:
            notes.append(Text(f"{_TARGETS[target]}: no better than a constant.", "warn"))
    if result["mean_lower_bound"] < 0.01:
        text = (
            "The lower bound is about zero everywhere, so IAS will always spend its whole budget."
        )
        notes.append(Text(text, "warn"))
    if result["unscored"]:
        notes.append(Text(f"{unscored_note(result['unscored'])} They were left out.", "warn"))
    if result["raw_scale"] is None:
        text = "The model's scores are not probabilities, so the uncalibrated row is their sigmoid."
        notes.append(Text(text, "quiet"))
    if result["policy"] is None:
        text = "DATA names no policy. With --policy NAME, the folder warns when used with another."
        notes.append(Text(text, "quiet"))
    if stopping := result["stopping"]:
        text = (
            f"For adaptive best-of-{stopping['samples']}, the folder keeps the {stopping['rule']}"
            f" rule, which lost at most {100 * stopping['max_loss']:g} points on this data."
        )
        notes.append(Text(text, "quiet"))
    return notes
