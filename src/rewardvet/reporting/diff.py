"""A variant against its source, step by step."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from rewardvet.reporting.page import Step
from rewardvet.reporting.text import shortened

_LONGEST_STEP = 1200


def step_diff(
    source: Mapping[str, Any], variant: Mapping[str, Any], step_map: Sequence[int | None]
) -> list[Step]:
    """`source` and `variant` have `steps`, and may have `step_scores`."""
    old = [shortened(step, _LONGEST_STEP) for step in source["steps"]]
    old_scores, new_scores = source.get("step_scores"), variant.get("step_scores")
    rows = []
    known = (len(old) if index is None else index for index in reversed(step_map))
    least_from = list(accumulate(known, min))[::-1]
    for place, index in enumerate(step_map):
        text = shortened(variant["steps"][place], _LONGEST_STEP)
        note = f"{new_scores[place]:.3g}" if new_scores else ""
        if index is None:
            rows.append(Step(text, "added", note, "warn"))
            continue
        if old_scores and note != f"{old_scores[index]:.3g}":
            note = f"{old_scores[index]:.3g} → {note}"
        moved = least_from[place] < index
        was = None if text == old[index] else old[index]
        rows.append(Step(text, f"{index + 1}{' moved' if moved else ''}", note, was=was))
    merged_away = "\n".join(variant["steps"])
    kept = set(step_map)
    gone = [
        Step(step, f"{index + 1} gone", f"{old_scores[index]:.3g}" if old_scores else "", "quiet")
        for index, step in enumerate(old)
        if index not in kept and step[-30:] not in merged_away
    ]
    return rows + gone
