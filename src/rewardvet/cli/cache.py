from typing import TYPE_CHECKING, Annotated

import typer

from rewardvet.cli.common import with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result


@with_options()
def command(
    clear: Annotated[bool, typer.Option("--clear", help="Remove the stored scores.")] = False,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="NAME", help="Clear only this model, named as listed."),
    ] = None,
) -> "Result":
    """Show or clear the score cache. REWARDVET_CACHE moves it.

    Example: rewardvet cache --clear --model python:reward.py:score
    """
    from rewardvet.api.cache import cache

    return cache(clear=clear, model=model)
