from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rewardvet.cli.common import Overwrite, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result

_RUNS = "Run folders. Of several, the first is the one that the others are compared with."
_OUT = (
    "A folder, or for one run a file that ends in .html. By default one run's own folder, and a"
    " new one in runs/ for a comparison."
)
_NAME = "What to call the runs in a comparison: once for each, in order."
_MEASURE = "The rows of a comparison's tables, such as 'prmbench.categories.*'. Repeatable."


@with_options()
def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help=_RUNS)],
    out: Annotated[Path | None, typer.Option(help=_OUT)] = None,
    name: Annotated[list[str] | None, typer.Option("--name", metavar="NAME", help=_NAME)] = None,
    measure: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help=_MEASURE)] = None,
    overwrite: Overwrite = False,
    variants: Annotated[
        bool,
        typer.Option("--variants", help="Also write an audit's variants.jsonl from its recipes."),
    ] = False,
) -> "Result":
    """Rebuild one run's report, or set several benchmarks or audits side by side.

    Example: rewardvet report runs/qwen runs/skywork --out comparison
    """
    from rewardvet.api.report import report

    return report(
        *runs,
        out=out,
        names=name or (),
        measures=measure or (),
        overwrite=overwrite,
        variants=variants,
    )
