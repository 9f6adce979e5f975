"""The page for `solve`."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.reporting.calibrate import unscored_note
from rewardvet.reporting.page import (
    Block,
    Card,
    Cards,
    Code,
    Line,
    LinePlot,
    Page,
    Plots,
    Table,
    Text,
    counted,
    percent,
)
from rewardvet.reporting.sample import failures_note

_RULES = {
    "agreement": "Agreement",
    "ias": "IAS (the paper's)",
    "ias-m": "IAS-of-M",
    "ias-k": "IAS-of-K",
    "mixed": "Each fold's own rule",
}
_CURVES = {"fixed": "Fixed N", "majority": "Majority vote", **_RULES}


def page(result: Mapping[str, Any]) -> Page:
    beam = result["beam"]
    search = (
        f"beam search ({beam['width']} x {beam['branches']})"
        if beam
        else f"best-of-{result['samples']}"
    )
    title = (
        f"{'Adaptive' if result['adaptive'] else 'Fixed'} {search} with {result['model']['name']}"
    )
    source = (
        f"sampled from {result['policy']}"
        if result["policy"]
        else f"replayed in {counted(result['orders'], 'order')}"
    )
    subtitle = f"{counted(result['problems'], 'problem')} of {result['data']['name']}, {source}"
    answers = Code(f"head {shlex.quote(result['out'] + '/answers.jsonl')}", "Next: read the picks.")
    summary = [_cards(result), _table(result), *_provenance(result), *_cautions(result), answers]
    return Page(title, subtitle, summary, _plots(result))


def _points(estimate: Mapping[str, Any] | None) -> str:
    if estimate is None:
        return "-"
    value, low, high = (f"{100 * estimate[key]:+z.1f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _share(estimate: Mapping[str, Any] | None) -> str:
    return "-" if estimate is None else f"{estimate['value']:.0%}"


def _cards(result: Mapping[str, Any]) -> Cards:
    note = "" if result["accuracy"] else "DATA has no reference answers"
    cards = [Card("Accuracy", percent(result["accuracy"]), note)]
    if result["adaptive"]:
        if result["accuracy_change"]:
            cards.append(
                Card("Against fixed", _points(result["accuracy_change"]), "points, paired")
            )
        cards.append(Card("Samples spent", percent(result["budget_share"]), "of the fixed budget"))
    return Cards(cards)


def _labels(result: Mapping[str, Any]) -> dict[str, str]:
    return {
        **_RULES,
        **{f"{name}_uncalibrated": f"{label}, uncalibrated" for name, label in _RULES.items()},
        "fixed": "Fixed beam" if result["beam"] else f"Fixed best-of-{result['samples']}",
        "fixed_same_budget": f"Fixed best-of-{result.get('same_budget_samples')}",
        "majority": "Majority vote",
        "majority_of_drawn": "Majority of those drawn",
        "first": "One sample",
    }


def _table(result: Mapping[str, Any]) -> Table:
    methods, labels = dict(result["methods"]), _labels(result)
    if adaptive := result["adaptive"]:
        name = adaptive["rule"]
        if not adaptive["calibration"] or (
            name not in methods and f"{name}_uncalibrated" in methods
        ):
            name = f"{name}_uncalibrated"
        labels["adaptive"] = f"* {labels[name]}"
        methods.pop(name, None)
    rows = [
        [
            labels[name],
            percent(figures["accuracy"]),
            "" if name == "fixed" else _points(figures["change"]),
            f"{figures['samples']:.1f} ({_share(figures['budget_share'])})",
            f"{figures['tokens']:,.0f}"
            + (f" ({_share(figures['token_share'])})" if figures["token_share"] else ""),
        ]
        for name, figures in methods.items()
    ]
    caption = "* is the rule in use. " if result["adaptive"] else ""
    caption += "Samples and tokens are means a problem."
    if result["tokens_estimated"]:
        caption += " Tokens are estimated as four characters each."
    return Table(["", "Accuracy", "Points against fixed", "Samples", "Tokens"], rows, caption)


def _provenance(result: Mapping[str, Any]) -> Iterator[Block]:
    """Where the calibration and thresholds came from decides what the figures are worth."""
    adaptive = result["adaptive"]
    if not adaptive:
        return
    source, seen = adaptive["calibration"], adaptive["fitted_on_problems"]
    overlap = f"The folder was fitted on {seen:,} of these problems"
    if source == "folds":
        text = (
            f"The calibration{' and its thresholds were' if adaptive['tuned'] else ' was'} fitted"
            f" inside {len(adaptive['thresholds'])} folds: no fit judges a problem that it saw."
        )
        yield Text(f"{overlap}, so its own fit was set aside. {text}" if seen else text, "quiet")
    elif seen:
        yield Text(f"{overlap}, so these figures are optimistic. Test it on others.", "warn")
    elif source == "folder":
        yield Text("The folder's calibration was fitted on other problems.", "quiet")
    else:
        needs = "Monte Carlo values from `rewardvet sample`" if result["beam"] else "graded samples"
        text = (
            "Scores are taken at face value, so an overconfident model stops too early. Run"
            f" `rewardvet calibrate` on {needs} first."
        )
        yield Text(text, "warn")
    if adaptive.get("tuned") and adaptive["tuned_for_samples"] != result["samples"]:
        text = f"The thresholds were chosen for best-of-{adaptive['tuned_for_samples']}."
        yield Text(f"{text} At another N they may lose more, or save less.", "warn")
    if "fixed" not in result["methods"]:
        yield Text("To measure the fixed budget's accuracy too, add --compare.", "quiet")


def _cautions(result: Mapping[str, Any]) -> Iterator[Block]:
    if result["policy_warning"]:
        yield Text(result["policy_warning"], "warn")
    vote = result["methods"].get("majority", {}).get("change")
    if vote and vote["low"] > 0:
        yield Text("A plain majority vote is more accurate than this model's picks.", "warn")
    if result["unscored"]:
        text = "They count as spent, and are picked only where there is no other."
        yield Text(f"{unscored_note(result['unscored'])} {text}", "warn")
    if result["spent"] and result["spent"]["failed"]:
        left_out = f"{counted(result['unanswered'], 'problem')} had no sample at all."
        yield Text(f"{failures_note(result['spent'])} {left_out}", "warn")
    for key, noun, text in (
        ("undecided", "sample", "could not be graded. Such a pick does not count as right."),
        ("cut_off", "sample", "ran out of tokens. Such a pick counts as wrong."),
        ("short_problems", "problem", "had fewer than N samples, and used all that there were."),
    ):
        if result.get(key):
            yield Text(f"{counted(result[key], noun)} {text}", "quiet")


def _plots(result: Mapping[str, Any]) -> list[Block]:
    if not result["curves"]:
        return []
    chosen = result["methods"].get("adaptive")
    plots = []
    for cost in ("samples", "tokens"):
        lines = [
            Line(_CURVES[name], curve[cost], curve["accuracy"], dashed=True)
            for name, curve in result["curves"].items()
        ]
        if chosen:
            lines.append(Line("In use", [chosen[cost]], [chosen["accuracy"]["value"]]))
        title = f"Accuracy against {cost}"
        plots.append(
            LinePlot(title, lines, f"{cost} a problem", "accuracy", log_x=cost == "samples")
        )
    note = "A rule's curve sweeps its threshold. A point picked from it by eye is optimistic."
    return [Plots(plots), *([Text(note, "quiet")] if chosen else [])]
