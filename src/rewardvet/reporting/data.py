"""The page of `data`: how a file was read and graded."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from rewardvet.forms import FREE_TEXT
from rewardvet.reporting.findings import one_line
from rewardvet.reporting.page import (
    Block,
    Card,
    Cards,
    Heading,
    Page,
    Step,
    Steps,
    Table,
    Text,
    counted,
)

_VERDICTS = {True: "right", False: "wrong", None: "undecided"}
_IN_SUMMARY = 5


def page(result: Mapping[str, Any]) -> Page:
    data, grading = result["data"], result["grading"]
    subtitle = f"{data['name']}: {counted(data['rows'], 'row')}, layout: {data['layout']}"
    summary = [
        _cards(data),
        *_reading(result),
        *_grading(data, grading),
        *_doubts(grading, 0, _IN_SUMMARY),
        _example(result["example"]),
    ]
    if result["out"]:
        summary.append(Text(f"Wrote {counted(data['chains'], 'chain')} to {result['out']}."))
    return Page("Data", subtitle, summary, list(_doubts(grading, _IN_SUMMARY, None)))


def _cards(data: Mapping[str, Any]) -> Cards:
    verdicts = f"{data['right']:,} right, {data['wrong']:,} wrong, {data['undecided']:,} undecided"
    siblings = (
        f"{data['mixed_problems']:,} with right and wrong chains, "
        f"{data['all_wrong_problems']:,} all wrong, {data['all_right_problems']:,} all right"
    )
    return Cards(
        [
            Card("Chains", f"{data['chains']:,}", verdicts),
            Card("Problems", f"{data['problems']:,}", siblings),
        ]
    )


def _reading(result: Mapping[str, Any]) -> Iterator[Block]:
    data, steps = result["data"], result["steps"]
    if data["generated"]:
        yield Text("These problems are generated. A real decision needs your own rollouts.", "warn")
    elif result["limit"] is not None:
        yield Text(f"--limit kept {counted(data['groups'], 'group')}. Warnings count all rows.")
    if renamed := [f"{f} from '{name}'" for f, name in result["columns"].items() if f != name]:
        yield Text(f"Fields: {', '.join(renamed)}.")
    if result["unused_columns"]:
        others = _short(", ".join(result["unused_columns"]), 200)
        yield Text(f"Other fields, which only a reward function reads: {others}.", "quiet")
    if "form" in result:
        form = "free text" if result["form"] == FREE_TEXT else one_line(result["form"])
        shown = f"Form of the responses: {form}. " if data["steps"] else ""
        yield Text(f"{shown}Domain: {result['domain']}.")
    if not data["steps"]:
        yield Text(
            "There are no responses. An audit builds its own, and `rewardvet sample` writes a "
            "policy's. If the file has them, name their field with --column response=NAME.",
            "warn",
        )
    else:
        yield Text(
            f"Steps in a chain: {steps['least']} to {steps['most']:,}, median {steps['median']:g}. "
            f"Chains with step labels: {data['with_step_labels']:,}."
        )
    for warning, count in data["warnings"].items():
        yield Text(f"{warning[0].upper()}{warning[1:]}: {count:,}.", "warn")
    for row in result["skipped_rows"]:
        yield Text(f"Skipped {row}.", "quiet")


def _grading(data: Mapping[str, Any], grading: Mapping[str, Any]) -> Iterator[Block]:
    yield Text(
        f"Verdicts: {grading['labelled']:,} given in the data, "
        f"{grading['graded'] - grading['undecided']:,} from the grader."
    )
    if grading["compared"]:
        agreed = grading["compared"] - grading["disagreements"]
        kept = " The data's labels are kept." if grading["disagreements"] else ""
        yield Text(
            f"The grader agrees with {agreed:,} of {counted(grading['compared'], 'label')}.{kept}",
            "warn" if kept else "good",
        )
    if data["steps"] and data["undecided"] and not data["with_reference"]:
        yield Text(
            "There is no reference to grade by. If the file has one, name it with "
            "--column reference=NAME. Undecided chains stay out of an audit's measures.",
            "warn",
        )


def _doubts(grading: Mapping[str, Any], start: int, stop: int | None) -> Iterator[Block]:
    for key, count, caption in (
        ("disagreeing_chains", "disagreements", "The grader disagrees with the label"),
        ("undecided_chains", "undecided", "The grader cannot decide"),
    ):
        if cases := grading[key][start:stop]:
            rows = [
                [
                    case["id"],
                    _VERDICTS[case["correct"]],
                    _short(case["reference"], 40),
                    _stated(case["stated"]),
                    "..." + " ".join(case["ending"].split())[-70:],
                ]
                for case in cases
            ]
            columns = ["Chain", "Verdict", "Reference", "Stated", "The response ends"]
            yield Heading(f"{caption}: {start + 1} to {start + len(cases)} of {grading[count]:,}")
            yield Table(columns, rows)


def _example(chain: Mapping[str, Any]) -> Steps:
    steps = [
        Step(_short(text, 300), str(number), "labelled wrong", "bad")
        if label is False
        else Step(_short(text, 300), str(number))
        for number, (text, label) in enumerate(zip_longest(chain["steps"], chain["step_labels"]), 1)
    ]
    if hidden := chain["step_count"] - len(steps):
        steps.append(Step(f"and {counted(hidden, 'more step')}", tone="quiet"))
    title = (
        f"The first chain, {chain['id']}: {_VERDICTS[chain['correct']]} "
        f"(states {_stated(chain['stated'])}; reference {_short(chain['reference'] or 'none', 40)})"
    )
    return Steps(title, steps, _short(chain["problem"], 400))


def _stated(answers: Sequence[str]) -> str:
    return _short(" or ".join(answers), 40) or "no answer"


def _short(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."
