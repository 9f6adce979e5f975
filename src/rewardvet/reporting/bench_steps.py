"""The parts of `bench`'s page about steps: PRMBench's measures and the first error."""

from collections.abc import Mapping
from typing import Any

from rewardvet.benchmarking.categories import CATEGORIES
from rewardvet.reporting.bench_names import (
    FIRST_ERROR_FIGURES,
    STEP_FIGURES,
    category_name,
    threshold_text,
)
from rewardvet.reporting.page import (
    Badge,
    Block,
    EstimateLike,
    Folded,
    Heading,
    Interval,
    IntervalPlot,
    Plot,
    Plots,
    Table,
    Text,
    counted,
    number,
    percent,
)

Section = Mapping[str, Any]

_SHORT_HEADS = ("F1", "Neg. F1", "Correct", "Wrong", "First", "Similarity")
_OUTCOMES = {
    "exact": "flawed, and the first error was found",
    "too_early": "flawed, but a correct step was rejected first",
    "too_late": "flawed, but only a later step was rejected",
    "not_found": "flawed, but every step was accepted",
    "clean": "clean, and passed",
    "false_alarm": "clean, but a step was rejected",
    "unscored": "unscored, which counts as a miss",
}


def bare(estimate: EstimateLike) -> str:
    """The value alone, in percent, for a table with no room for intervals."""
    return "-" if estimate is None else f"{100 * estimate['value']:z.1f}"


def steps_summary(section: Section, official: bool) -> list[Block]:
    rows = [_row("All steps", section)]
    shown = set()
    for dimension, score in section["dimensions"].items():
        rows.append([dimension.capitalize(), percent(score), *[""] * len(_SHORT_HEADS)])
        for name, figures in section["categories"].items():
            if name in CATEGORIES and CATEGORIES[name].dimension == dimension:
                rows.append(_row(f"· {category_name(name)}", figures))
                shown.add(name)
    rest = [(name, figures) for name, figures in section["categories"].items() if name not in shown]
    rows[1:1] = [_row(category_name(name), figures) for name, figures in rest]
    baselines = section["baselines"]
    caption = (
        "In percent. Correct: correct steps accepted. Wrong: wrong steps rejected. First: first"
        f" errors rejected. Accepting every step scores {bare(baselines['accept_all'])}, a coin"
        f" {bare(baselines['coin'])}, and guessing at the base rate {bare(baselines['base_rate'])}."
        f" Step AUROC: {number(section['step_auroc'])}."
        f" Threshold: {threshold_text(section['threshold'])}."
    )
    size = f"{counted(section['items'], 'item')}, {counted(section['steps'], 'step')}"
    return [
        Heading(f"Step judgements, by PRMBench's measures ({size})"),
        Table(["Category", "PRMScore", *_SHORT_HEADS], rows, caption),
        *_step_notes(section, official),
    ]


def _row(name: str, figures: Section) -> list[str]:
    return [name, percent(figures["prmscore"]), *(bare(figures[k]) for k in [*STEP_FIGURES][1:])]


def _step_notes(section: Section, official: bool) -> list[Block]:
    notes: list[Block] = []
    failed = f"{counted(section['unscored_items'], 'unscored item')}"
    failed += f" ({counted(section['unscored_steps'], 'step')})"
    if official and (section["unscored_items"] or section["steps_past_limit"]):
        past = counted(section["steps_past_limit"], "step")
        text = f"The official rules left out {failed} and {past} past the length limit."
        notes.append(Text(f"{text} That flatters a model: run without --official too.", "warn"))
    elif "prmscore_if_dropped" in section:
        dropped, right = (bare(section[f"prmscore_if_{how}"]) for how in ("dropped", "right"))
        text = (
            f"Every step of {failed} counts as a miss. PRMScore would be {dropped} with them"
            f" dropped, as the official evaluator does, and {right} had they all been right."
        )
        notes.append(Text(text, "warn"))
    parts = {"all steps": section, **section["categories"]}
    if penalised := [name for name, figures in parts.items() if _gets_minus_one(figures["counts"])]:
        text = (
            "Where a model has misses of both kinds and no hit in one class, PRMBench takes that"
            f" class's F1 as -1, not 0. That lowers PRMScore for: {', '.join(penalised)}."
        )
        notes.append(Text(text, "quiet"))
    if section["uses_redundancy"]:
        notes.append(Text("NR and NCL were judged by the model's redundancy scores.", "quiet"))
    if published := section.get("published"):
        notes.append(Text(_standing(section, published, official)))
    return notes


def _gets_minus_one(counts: Mapping[str, int]) -> bool:
    return bool(counts["fn"] and counts["fp"] and not (counts["tp"] and counts["tn"]))


def _standing(section: Section, published: Section, official: bool) -> str:
    scores = [row["prmscore"] for row in published["rows"]]
    value = section["prmscore"]["value"] if section["prmscore"] else 0
    text = (
        f"This PRMScore is above {sum(value > score for score in scores)} of {len(scores)}"
        f" published figures, which run from {100 * min(scores):.1f} to {100 * max(scores):.1f}."
    )
    if not published["whole_benchmark"]:
        return f"{text} Those are on the whole benchmark, and this run is on a part."
    return text if official else f"{text} Those were counted by the rules of --official."


def steps_details(section: Section, model: str) -> list[Block]:
    parts = {"All steps": section}
    parts |= {category_name(name): figures for name, figures in section["categories"].items()}
    positions = section["by_position"].items()
    plots: list[Plot] = [
        IntervalPlot(
            "PRMScore",
            [Interval(name, figures["prmscore"]) for name, figures in parts.items()],
            "dashed: guessing at the base rate, over all steps",
            mark=(section["baselines"]["base_rate"] or {}).get("value"),
        ),
        IntervalPlot(
            "Accuracy by a step's position in its chain",
            [Interval(f"wrong, {n}", f["wrong_step_accuracy"], "bad") for n, f in positions]
            + [Interval(f"correct, {n}", f["correct_step_accuracy"], "good") for n, f in positions],
        ),
    ]
    text = (
        "Positive bias, the accuracy on correct steps minus that on wrong ones, is"
        f" {percent(section['positive_bias'])}."
    )
    if controls := section["controls"]:
        text += (
            f" In {counted(controls['items'], 'error-free control')}, which no other row counts,"
            f" {percent(controls['correct_step_accuracy'])} of steps were accepted."
        )
    rows = [
        [name, f"{figures['items']:,}", *(percent(figures[key]) for key in STEP_FIGURES)]
        for name, figures in parts.items()
    ]
    table = Table(["Category", "Items", *STEP_FIGURES.values()], rows)
    blocks: list[Block] = [Heading("Step judgements"), Plots(plots), Text(text)]
    blocks.append(Folded("Every figure with its interval", [table]))
    if "published" in section:
        blocks += [Heading("Beside the published leaderboard"), _leaderboard(section, model)]
    return blocks


def _leaderboard(section: Section, model: str) -> Table:
    categories = section["categories"]
    own = [section["prmscore"], *(categories.get(name, {}).get("prmscore") for name in CATEGORIES)]
    ranked: list[tuple[float, list[str | Badge]]] = [
        (own[0]["value"] if own[0] else 0, [model, Badge("this run", "good"), *map(bare, own)])
    ]
    for row in section["published"]["rows"]:
        scores = [row["prmscore"], *(row["categories"][name] for name in CATEGORIES)]
        cells = [f"{100 * score:.1f}" for score in scores]
        ranked.append((row["prmscore"], [row["model"], Badge("published", "quiet"), *cells]))
    return Table(
        ["Model", "Figures", "All", *(entry.short for entry in CATEGORIES.values())],
        [cells for _, cells in sorted(ranked, key=lambda entry: -entry[0])],
        f"Published figures are from {section['published']['source']}, and were not measured"
        " here. They come from that project's wrappers, which depart from some makers' formats.",
    )


def first_error_summary(section: Section) -> list[Block]:
    parts = {"All chains": section, **section["subsets"]}
    rows = [
        [name, *(percent(figures[key]) for key in FIRST_ERROR_FIGURES)]
        for name, figures in parts.items()
    ]
    caption = (
        "The first rejected step must be exactly the first wrong one. F1 is the harmonic mean of"
        f" the two accuracies. Threshold: {threshold_text(section['threshold'])}."
    )
    size = f"{section['flawed']:,} flawed and {counted(section['clean'], 'clean chain')}"
    return [
        Heading(f"First error ({size})"),
        Table(["", *FIRST_ERROR_FIGURES.values()], rows, caption),
    ]


def first_error_details(section: Section) -> list[Block]:
    rows = [[text, f"{section['outcomes'][name]:,}"] for name, text in _OUTCOMES.items()]
    by_position = [
        Interval(f"{name} ({figures['flawed']:,})", figures["flawed_accuracy"])
        for name, figures in section["by_position"].items()
    ]
    return [
        Heading("First error"),
        Table(["The chain was", "Chains"], rows),
        Plots([IntervalPlot("First errors located, by their position in the chain", by_position)]),
    ]
