"""What `cache` prints."""

from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.page import Block, Page, Table, Text, counted


def page(result: Mapping[str, Any]) -> Page:
    blocks: list[Block] = []
    if "removed" in result:
        removed = result["removed"]
        blocks.append(
            Text(f"Removed {'the file' if removed is None else counted(removed, 'score')}.")
        )
    if not result["models"]:
        return Page("Score cache", result["path"], [*blocks, Text("The cache is empty.")])
    rows = [
        (
            model["name"],
            f"{model['versions']:,}",
            f"{model['scores']:,}",
            model["written"][:16].replace("T", " "),
        )
        for model in result["models"]
    ]
    blocks += [
        Table(("Model", "Versions", "Scores", "Last written (UTC)"), rows),
        Text(f"{counted(result['scores'], 'score')} in {result['bytes'] / 1e6:,.1f} MB."),
    ]
    return Page("Score cache", result["path"], blocks)
