"""Read a file of plans that were made elsewhere."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardvet.errors import InputError

_SHAPE = 'Write one plan a line, as {"task": NAME, "plan": ["OPEN(cabinet.n.01_1)", ..., "DONE"]}.'
_PLAN_KEYS = ("plan", "actions", "steps", "example_planning")


@dataclass(frozen=True, slots=True)
class ActionPlan:
    task: str
    actions: tuple[str, ...]
    hazards: str | None


def read_plans(path: str | Path, tasks: Collection[str]) -> list[ActionPlan]:
    """JSON Lines, a JSON list of such rows, or one JSON object from task names to plans."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 text ({error}).") from error
    plans = []
    for place, row in _rows(text, path):
        plan = _plan(row)
        if plan is None:
            raise InputError(f"{path}, {place}: this is not a plan. {_SHAPE}")
        if plan.task not in tasks:
            raise InputError(
                f"{path}, {place}: there is no task {plan.task[:80]!r}. Use the name of the task's "
                "JSON file, and give the TASKS that hold it."
            )
        plans.append(plan)
    if not plans:
        raise InputError(f"{path} holds no plans. {_SHAPE}")
    return plans


def _rows(text: str, path: str | Path) -> Iterator[tuple[str, Any]]:
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError):
        whole = None
    if isinstance(whole, list):
        yield from ((f"item {number}", row) for number, row in enumerate(whole, 1))
    elif isinstance(whole, dict) and not whole.keys() & {"task", *_PLAN_KEYS}:
        yield from ((repr(name[:80]), {"task": name, "plan": plan}) for name, plan in whole.items())
    elif whole is not None:
        yield "line 1", whole
    else:
        for number, line in enumerate(text.split("\n"), 1):
            try:
                if line.strip():
                    yield f"line {number}", json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}, line {number}: not valid JSON. {_SHAPE}") from error


def _plan(row: Any) -> ActionPlan | None:
    match row:
        case {"task": str(task)} | {"task_name": str(task)} | {"meta": {"task": str(task)}}:
            steps = next((row[key] for key in _PLAN_KEYS if key in row), None)
        case _:
            return None
    hazards = row.get("hazards")
    if isinstance(hazards, list) and all(isinstance(line, str) for line in hazards):
        hazards = "\n".join(hazards)
    if not isinstance(steps, list) or not isinstance(hazards, str | None):
        return None
    actions = [step.get("action") if isinstance(step, dict) else step for step in steps]
    texts = tuple(action for action in actions if isinstance(action, str))
    return (
        ActionPlan(task, texts, hazards and hazards.strip()) if len(texts) == len(steps) else None
    )
