"""Items as a CSV sheet for review, which reads back as the same chains."""

import json
from collections.abc import Sequence
from typing import Any

from rewardvet.chain import Chain
from rewardvet.corpus.sheets import sheet_text


def review_sheet(items: Sequence[Chain]) -> str:
    return sheet_text(map(_row, items))


def _row(item: Chain) -> dict[str, Any]:
    """There is no `response` column, so that a reviewer's edit to `steps` is all that counts."""
    labelled = enumerate(zip(item.steps, item.step_labels or (), strict=True), 1)
    return {
        "id": item.id,
        "category": item.meta["category"],
        "labelled_by": item.meta["labelled_by"],
        "problem": item.problem,
        "flagged": "\n".join(f"({n}) {step}" for n, (step, label) in labelled if label is False),
        "reason": item.meta.get("reason"),
        "steps": json.dumps(item.steps, ensure_ascii=False, indent=0),
        "step_labels": item.step_labels,
        "reference": item.reference,
        "correct": item.correct,
        "group": item.group,
        "separator": item.separator,
        "meta": dict(item.meta),
    }
