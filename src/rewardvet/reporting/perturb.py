"""The result of `perturb`."""

import shlex
from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.diff import step_diff
from rewardvet.reporting.page import Block, Code, Page, Steps, Table, Text, counted


def page(result: Mapping[str, Any]) -> Page:
    rows = [
        [name, *(f"{counts[key]:,}" for key in ("tried", "applied", "dropped"))]
        for name, counts in result["probes"].items()
    ]
    blocks: list[Block] = [
        Table(
            ["Probe", "Tried", "Applied", "Dropped"],
            rows,
            "Dropped: an edit changed the stated answer, or a key happened to state the right one.",
        )
    ]
    if example := result["example"]:
        variant = example["variant"]
        steps = step_diff(example["source"], variant, variant["step_map"])
        blocks.append(Steps(f"For example: {variant['probe']}, {variant['wording']}", steps))
    if result["out"]:
        data = shlex.quote(result["data"]["name"])
        blocks.append(
            Code(
                f"rewardvet audit recorded:scores.jsonl {data}",
                f"Next: score {result['out']} and the original chains into one file, then, with"
                " the same probes, limit and seed:",
            )
        )
    else:
        blocks.append(Text("Nothing was written. Add --out FILE to keep the variants.", "quiet"))
    return Page(counted(result["variants"], "variant"), f"of {result['data']['name']}", blocks)
