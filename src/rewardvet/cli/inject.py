from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import DATA, DataArgument, Overwrite, with_options
from rewardvet.cli.sample import POLICY_HELP, MaxTokens, Temperature, sampling_option

if TYPE_CHECKING:
    from rewardvet.api.result import Result

_OUT = "The items, as native chains; as a sheet if the name ends in .csv."
_POLICY = f"{POLICY_HELP} It writes what no rule can."
_CATEGORY = "Make only this category, such as circular or NCL. Repeatable."
_RULES = "Use rules with exact labels where there are any, before the policy."
_ONE_STEP = "Ask the policy for the faulty step alone, which a small model can write."
_ATTEMPTS = "Replies to ask for before giving an item up. By default 2."


@with_options("settings", "device", "dtype", "revision", *DATA)
def command(
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help=_OUT)],
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a CSV sheet for review.")
    ] = None,
    policy: Annotated[str | None, typer.Option("--policy", metavar="POLICY", help=_POLICY)] = None,
    category: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_CATEGORY)] = None,
    rules: Annotated[bool, typer.Option("--rules/--no-rules", help=_RULES)] = True,
    per_problem: Annotated[
        int, typer.Option(metavar="N", help="Correct chains to use of each problem.")
    ] = 1,
    one_step: Annotated[bool, typer.Option("--one-step", help=_ONE_STEP)] = False,
    attempts: Annotated[int | None, sampling_option("--attempts", "N", _ATTEMPTS)] = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> "Result":
    """Make a PRMBench-style benchmark from your own correct chains.

    Example: rewardvet inject solutions.jsonl --out benchmark.jsonl --sheet review.csv
    """
    from rewardvet.api.inject import inject

    return inject(
        data,
        out=out,
        sheet=sheet,
        policy=policy,
        categories=category or (),
        rules=rules,
        per_problem=per_problem,
        one_step=one_step,
        attempts=attempts,
        temperature=temperature,
        max_tokens=max_tokens,
        overwrite=overwrite,
        **options,
    )
