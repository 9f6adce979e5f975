"""The summary of `score`."""

import shlex
from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.page import Block, Code, Page, Table, Text, counted


def page(result: Mapping[str, Any]) -> Page:
    model = result["model"]
    where = f" into {result['out']}" if result["out"] else ""
    blocks: list[Block] = [
        Text(
            f"Scored {result['scored']:,} of {counted(result['chains'], 'chain')}{where}.",
            "warn" if result["unscored"] else None,
        )
    ]
    if result["scored"]:
        how = f"the {model['aggregate']} of its steps" if model["aggregate"] else "one number"
        blocks.append(
            Text(
                f"A chain's score is {how}: lowest {result['lowest']:.4g}, "
                f"median {result['median']:.4g}, highest {result['highest']:.4g}."
            )
        )
    if result["scored"] and result["accepted"] is not None:
        blocks.append(
            Text(f"{result['accepted']:,} are above the threshold, {model['threshold']:g}.")
        )
    if result["unscored"]:
        rows = [
            (f"{found['count']:,}", found["example"]["id"], found["example"]["reason"])
            for found in result["unscored_reasons"].values()
        ]
        blocks.append(Table(("Unscored", "First chain", "Its reason"), rows))
    for warning, count in result["data"]["warnings"].items():
        blocks.append(Text(f"In the data: {warning} ({count:,}).", "warn"))
    if result["out"] and result["scored"]:
        command = f"rewardvet bench {shlex.quote('recorded:' + result['out'])} DATA"
        blocks.append(Code(command, caption="Next: use these scores as a MODEL, on the same DATA"))
    return Page("Scores", model["name"], blocks)
