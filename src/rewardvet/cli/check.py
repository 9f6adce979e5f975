from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import DATA, MODEL, ModelArgument, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result


@with_options(*(name for name in MODEL if name != "cache"), *DATA)
def command(
    model: ModelArgument,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Also try one of these chains.")
    ] = None,
    show_prompt: Annotated[
        bool,
        typer.Option("--show-prompt", help="Print what the model sees, and where it is read."),
    ] = False,
    **options: Any,
) -> "Result":
    """Find out whether a model is wired up correctly.

    Example: rewardvet check Qwen/Qwen2.5-Math-PRM-7B --show-prompt
    """
    from rewardvet.api.check import check

    return check(model, data, show_prompt=show_prompt, **options)
