"""The `data` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import DATA, DataArgument, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result


@with_options(*DATA)
def command(
    source: DataArgument,
    out: Annotated[
        Path | None,
        typer.Option("--out", help="Write the native chains here: .jsonl, .jsonl.gz or .csv."),
    ] = None,
    **options: Any,
) -> "Result":
    """Show how a file is read and graded, and write it as native chains.

    Example: rewardvet data rollouts.csv --column problem=query --out chains.jsonl
    """
    from rewardvet.api.data import data

    return data(source, out=out, **options)
