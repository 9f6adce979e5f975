from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import MODEL, ModelArgument, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result

_HOST = "The address to listen on. Any but loopback needs a token in REWARDVET_SERVE_TOKEN."
_UNSCORED = "What /get_reward gives an item that cannot be scored. By default, an error."
_SPECIAL = "A special token of the policy to take out of queries, beside the common ones."


@with_options(*(name for name in MODEL if name != "cache"), "split")
def command(
    model: ModelArgument,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help=_HOST)] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="The port. 0 takes a free one.")] = 8000,
    unscored: Annotated[float | None, typer.Option(metavar="X", help=_UNSCORED)] = None,
    special: Annotated[list[str] | None, typer.Option(metavar="TEXT", help=_SPECIAL)] = None,
    max_queue: Annotated[int, typer.Option(metavar="N", help="Items that may wait.")] = 4096,
    max_bytes: Annotated[int, typer.Option(metavar="N", help="The largest request.")] = 64 * 2**20,
    cache: Annotated[bool, typer.Option(help="Use the score cache.")] = False,
    **options: Any,
) -> "Result":
    """Serve a reward over HTTP, for trainers and as a MODEL.

    Example: rewardvet serve hardened/ --port 8000 --unscored 0
    """
    from rewardvet.api.serve import serve

    return serve(
        model,
        host=host,
        port=port,
        unscored=unscored,
        special=special or (),
        max_queue=max_queue,
        max_bytes=max_bytes,
        cache=cache,
        **options,
    )
