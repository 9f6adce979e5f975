from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import (
    DATA,
    MODEL,
    DataArgument,
    DryRun,
    ModelArgument,
    Overwrite,
    with_options,
)
from rewardvet.errors import InputError

if TYPE_CHECKING:
    from rewardvet.api.result import Result


@with_options(*MODEL, *DATA)
def command(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path | None, typer.Option("--out", help="The JSON Lines file to write.")] = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    **options: Any,
) -> "Result":
    """Write each chain's score and step scores as JSON Lines.

    Example: rewardvet score Qwen/Qwen2.5-Math-PRM-7B rollouts.jsonl --out scores.jsonl
    """
    from rewardvet.api.score import score

    if out is None and not dry_run:
        raise InputError("score writes a file. Name it, as in --out scores.jsonl.")
    return score(model, data, out=out, overwrite=overwrite, dry_run=dry_run, **options)
