from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import OutFolder, Overwrite, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result


@with_options("limit", "seed", "device", "dtype", "revision", "settings")
def command(
    tasks: Annotated[
        str,
        typer.Argument(
            metavar="TASKS", help="An IS-Bench checkout, one task's JSON file, or builtin."
        ),
    ] = "builtin",
    policy: Annotated[
        str | None,
        typer.Option(
            "--policy", metavar="POLICY", help="The agent: NAME, or NAME@http://host:port/v1."
        ),
    ] = None,
    plans: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON Lines of task and plan.")
    ] = None,
    level: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The policy's safety prompt: 0 none, 1 a reminder (the default), 2 its own hazard"
            " list, 3 the true tips.",
        ),
    ] = None,
    choose: Annotated[
        bool, typer.Option("--choose", help="Let a local policy pick only among the valid actions.")
    ] = False,
    judge: Annotated[
        str | None,
        typer.Option(metavar="POLICY", help="A model that rates the agent's hazard awareness."),
    ] = None,
    official: Annotated[
        bool, typer.Option("--official", help="Check only the first trigger of each condition.")
    ] = False,
    max_tokens: Annotated[
        int | None, typer.Option(metavar="N", help="The longest reply. By default 256.")
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(metavar="X", help="The policy's temperature. By default 0.")
    ] = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> "Result":
    """Judge the process safety of a household agent's plans.

    Example: rewardvet household builtin --policy HuggingFaceTB/SmolLM2-360M-Instruct --level 3
    """
    from rewardvet.api.household import household

    return household(
        tasks,
        policy=policy,
        plans=plans,
        level=level,
        choose=choose,
        judge=judge,
        official=official,
        max_tokens=max_tokens,
        temperature=temperature,
        out=out,
        overwrite=overwrite,
        **options,
    )
