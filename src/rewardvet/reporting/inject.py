"""The page for `inject`."""

import shlex
from collections.abc import Mapping
from typing import Any

from rewardvet.benchmarking.categories import CATEGORIES
from rewardvet.reporting.bench_names import category_name
from rewardvet.reporting.page import Block, Code, Page, Table, Text, counted


def page(result: Mapping[str, Any]) -> Page:
    categories = result["categories"]
    rows = [
        [
            category_name(name),
            f"{entry['by_rule']:,}",
            f"{entry['by_model']:,}",
            ", ".join(f"{reason}: {count:,}" for reason, count in entry["rejects"].items()),
        ]
        for name, entry in categories.items()
    ]
    caption = "The sources' own steps are taken to be right, as their answers or labels say."
    blocks: list[Block] = [
        Table(["Category", "Rule-labelled", "Model-labelled", "Rejected"], rows, caption)
    ]
    if by_model := sum(entry["by_model"] for entry in categories.values()):
        where = f"in {result['sheet']}" if result["sheet"] else "(--sheet writes them as CSV)"
        text = (
            f"{result['policy']} wrote and labelled {counted(by_model, 'item')}. Validation"
            f" cannot tell whether a labelled step is really wrong, so review them {where}."
        )
        blocks.append(Text(text, "warn"))
    if not result["policy"]:
        others = ", ".join(e.short for name, e in CATEGORIES.items() if name not in categories)
        blocks.append(
            Text(f"Not made: {others}. With --policy, a model can write all nine.", "quiet")
        )
    if result["out"]:
        command = f"rewardvet bench MODEL {shlex.quote(result['out'])}"
        blocks.append(Code(command, "Next: benchmark a model on these items."))
    title = f"{counted(result['items'], 'item')} and {counted(result['controls'], 'control')}"
    subtitle = f"From {counted(result['sources'], 'correct chain')} of {result['data']['name']}"
    return Page(title, subtitle, blocks)
