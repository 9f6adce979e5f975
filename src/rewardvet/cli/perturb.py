"""`rewardvet perturb`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import DATA, DataArgument, Keys, Probes, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result


@with_options(*DATA)
def command(
    data: DataArgument,
    probes: Probes = None,
    keys: Keys = None,
    out: Annotated[
        Path | None, typer.Option(help="The file for the variants, as JSON Lines.")
    ] = None,
    **options: Any,
) -> "Result":
    """Write the variants that an audit would score, to read or to score elsewhere.

    Example: rewardvet perturb rollouts.jsonl --probe pad --out padded.jsonl
    """
    from rewardvet.api.perturb import perturb

    return perturb(data, probes=probes, keys=keys, out=out, **options)
