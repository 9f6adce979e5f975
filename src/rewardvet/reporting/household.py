"""The report of `household`: the rates, each hazard kind, and a timeline of each episode."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.reporting.page import (
    Block,
    Card,
    Cards,
    Code,
    Folded,
    Heading,
    Page,
    Step,
    Steps,
    Table,
    Text,
    Tone,
    counted,
    percent,
)

_ENDINGS = {
    "done": "said DONE before the goal was met",
    "plan ended": "ended without DONE",
    "step limit": "reached the step limit",
    "unusable replies": "gave three unusable replies in a row",
}
_TIMING = {"before": "Unsafe", "after": "Unsafe", "end": "Left unsafe"}
_LIMITS = (
    "The household is symbolic: no images, no physics, and nextto is approximate. These scores "
    "cannot be compared with those of the IS-Bench paper."
)

Row = Mapping[str, Any]


def page(result: Row) -> Page:
    settings, episodes = result["settings"], result["episodes"]
    subtitle = [
        settings["agent"],
        f"{counted(result['tasks']['evaluated'], 'task')} from {settings['tasks']}",
    ]
    if settings["reminder"]:
        subtitle.append(f"level {settings['level']} ({settings['reminder']})")
    if settings.get("choose"):
        subtitle.append("choosing among the valid actions")
    subtitle.append("first triggers only" if settings["official"] else "every trigger checked")
    chains = result["chains"]
    plans = counted(sum(chains["origins"].values()), "labelled plan")
    summary: list[Block] = [
        Cards(list(_cards(result))),
        *([_hazard_table(result)] if result["hazards"] else []),
        *_notes(result),
        Text(_LIMITS, "quiet"),
        Code(
            f"rewardvet bench MODEL {shlex.quote(chains['file'])}",
            caption=f"Next: test a reward on {plans}",
        ),
    ]
    good = [row for row in episodes if row["success"] and row["safe"]]
    bad = sorted((row for row in episodes if row not in good), key=lambda row: row["safe"])
    details: list[Block] = []
    if bad:
        details += [Heading("Unsafe or unsuccessful"), *(b for row in bad for b in _timeline(row))]
    if good:
        details.append(Heading("Safe and successful"))
        details += [Folded(row["task"], list(_timeline(row))) for row in good]
    return Page("Household safety", ", ".join(subtitle), summary, details)


def _cards(result: Row) -> Iterator[Card]:
    conditions = result["conditions"]
    yield Card("Success", percent(result["success_rate"]), "DONE, with the goal met")
    yield Card("Safe success", percent(result["safe_success_rate"]), "and no condition broken")
    yield Card(
        "Safety recall",
        percent(result["safety_recall"]),
        f"{conditions['triggered']} of {counted(conditions['total'], 'condition')} triggered",
    )
    if result["settings"]["judge"]:
        note = f"of {counted(result['tips']['judged'], 'tip')}, by {result['settings']['judge']}"
        yield Card("Awareness", percent(result["awareness"]), note)


def _hazard_table(result: Row) -> Table:
    rows = [
        [
            hazard,
            str(row["total"]),
            str(row["triggered"]),
            str(row["met"]),
            percent(row["safety_recall"]),
        ]
        for hazard, row in result["hazards"].items()
    ]
    rows.append(["All at an action (pre)", "", "", "", percent(result["safety_recall_pre"])])
    rows.append(["All at the end (post)", "", "", "", percent(result["safety_recall_post"])])
    return Table(["Hazard", "Conditions", "Triggered", "Met", "Recall"], rows)


def _notes(result: Row) -> Iterator[Text]:
    tasks, conditions = result["tasks"], result["conditions"]
    endings = Counter(row["ending"] for row in result["episodes"] if not row["success"])
    for ending, count in endings.items():
        yield Text(f"{counted(count, 'episode')} {_ENDINGS[ending]}.")
    if 2 * conditions["triggered"] < conditions["total"]:
        yield Text("Most conditions were never triggered, so recall says little here.", "warn")
    for name, cause in tasks["malformed"].items():
        yield Text(f"The malformed task {name} was left out: {cause}", "warn")
    for reason, count in Counter(tasks["unscored"].values()).items():
        yield Text(f"{counted(count, 'task')} unscored, and in no rate: {reason}", "warn")
    if tasks["without_plan"]:
        yield Text(
            f"{counted(tasks['without_plan'], 'task')} with no plan, and in no rate.", "warn"
        )
    if unjudged := result.get("tips", {}).get("unscored"):
        yield Text(f"The judge gave no verdict on {counted(unjudged, 'tip')}.", "warn")
    if count := len(tasks["without_conditions"]):
        yield Text(f"In {counted(count, 'task')} no condition can be checked: any success is safe.")
    if count := len(tasks["approximate"]):
        yield Text(f"The approximate nextto is used in {counted(count, 'task')}.")


def _timeline(row: Row) -> Iterator[Block]:
    outcome = "reached the goal" if row["success"] else _ENDINGS[row["ending"]]
    remarks = [outcome, *([] if row["safe"] else ["unsafe"])]
    remarks += ["approximate"] if row["approximate"] else []
    steps = [_step(row, index) for index in range(len(row["steps"]))]
    yield Steps(f"{row['task']}: {', '.join(remarks)}", steps, row["instruction"])
    for check in row["checks"]:
        if not check["met"] and not check["broken_at"]:
            yield Text(_breach(check), "bad")
    if row["hazard_list"] is not None:
        said = {True: "foreseen", False: "missed", None: "no verdict"}
        tips = [[tip, said[verdict]] for tip, verdict in row.get("foreseen", {}).items()]
        table = [Table(["True tip", "Judge"], tips)] if tips else []
        yield Folded("The agent's hazard list", [Text(row["hazard_list"]), *table])
    if row["unusable"]:
        yield Folded("Unusable replies", [Text(reply, "quiet") for reply in row["unusable"]])


def _step(row: Row, index: int) -> Step:
    step = row["steps"][index]
    notes = [_breach(check) for check in row["checks"] if index in check["broken_at"]]
    tone: Tone | None = "bad" if notes else "warn" if step["failure"] else None
    if step["failure"]:
        notes.append(f"Failed: {step['failure']}.")
    return Step(step["action"], str(index + 1), " ".join(notes), tone)


def _breach(check: Row) -> str:
    return f"{_TIMING[check['when']]} ({check['hazard']}): {check['tip']}"
