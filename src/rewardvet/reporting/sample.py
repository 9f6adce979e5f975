"""The page for `sample`."""

import shlex
from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.page import Block, Card, Cards, Code, Page, Text, counted, percent


def page(result: Mapping[str, Any]) -> Page:
    subtitle = (
        f"{counted(result['problems'], 'problem')}, {counted(result['trajectories'], 'response')}"
        f" each, {counted(result['rollouts'], 'rollout')} a prefix"
    )
    blocks = _cost(result["cost"]) if result["dry_run"] else _outcome(result)
    if skipped := result["without_reference"]:
        blocks.insert(
            1, Text(f"Left out: {counted(skipped, 'problem')} with no reference.", "warn")
        )
    return Page(f"Samples of {result['policy']}", subtitle, blocks)


def failures_note(spent: Mapping[str, Any]) -> str:
    kinds = ", ".join(f"{kind}: {count:,}" for kind, count in spent["failed"].items())
    return f"{counted(sum(spent['failed'].values()), 'generation')} failed ({kinds})."


def _cost(cost: Mapping[str, int]) -> list[Block]:
    typical = (
        f"about {cost['typical_generations']:,} if a response has {cost['typical_steps']} steps"
    )
    cards = [
        Card("Generations, at most", f"{cost['most_generations']:,}", typical),
        Card("New tokens, at most", f"{cost['most_tokens']:,}", "if each ran to --max-tokens"),
    ]
    return [Cards(cards), Text("This was a dry run: nothing was generated.", "quiet")]


def _outcome(result: Mapping[str, Any]) -> list[Block]:
    spent = result["spent"]
    values = f"{result['prefix_values']:,} prefixes, {result['problem_values']:,} problems"
    blocks: list[Block] = [
        Cards(
            [
                Card("Responses", f"{result['chains']:,}", f"{result['undecided']:,} undecided"),
                Card("Right", percent(result["success_rate"])),
                Card("Success rates", values),
                Card(
                    "Spent",
                    counted(spent["tokens"], "token"),
                    counted(spent["generations"], "generation"),
                ),
            ]
        )
    ]
    if result["cut_off"]:
        note = "ran into --max-tokens. Those count as wrong, as do such rollouts."
        blocks.append(Text(f"{counted(result['cut_off'], 'response')} {note}", "warn"))
    if spent["failed"]:
        retry = "They count in no rate. The same command with --overwrite retries only those."
        blocks.append(Text(f"{failures_note(spent)} {retry}", "warn"))
    if result["out"]:
        command = f"rewardvet calibrate MODEL {shlex.quote(result['out'])} --out calibrated"
        blocks.append(Code(command, "Next: calibrate a reward model for this policy."))
    return blocks
