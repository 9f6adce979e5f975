"""`rewardvet calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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

if TYPE_CHECKING:
    from rewardvet.api.result import Result


def _lora_option(text: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="With --method lora")


@with_options(*(name for name in MODEL if name != "threshold"), *DATA)
def command(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The MODEL folder to write. By default a new one in runs/."
        ),
    ] = None,
    method: Annotated[
        Literal["auto", "head", "lora", "scores"],
        typer.Option(
            metavar="NAME",
            help="head or lora: a quantile head on a local PRM. scores: quantile regression on any"
            " model's scores. auto: head, if the model and DATA allow.",
        ),
    ] = "auto",
    policy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The policy that wrote DATA, if DATA does not say."),
    ] = None,
    folds: Annotated[int, typer.Option(metavar="N", help="Folds of problems to measure in.")] = 5,
    max_loss: Annotated[
        float,
        typer.Option(metavar="X", help="The accuracy that `solve --adaptive` may give up."),
    ] = 0.005,
    epochs: Annotated[int | None, _lora_option("Passes over DATA. By default 3.")] = None,
    batch_size: Annotated[int | None, _lora_option("Chains an update. By default 32.")] = None,
    learning_rate: Annotated[
        float | None, _lora_option("The peak rate. By default 1e-4.", "X")
    ] = None,
    lora_rank: Annotated[int | None, _lora_option("The adapters' rank. By default 2.")] = None,
    lora_layers: Annotated[int | None, _lora_option("Adapt only the top N layers.")] = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    **options: Any,
) -> "Result":
    """Turn a model's scores into a policy's chances of success, with a lower bound that holds.

    Example: rewardvet calibrate Qwen/Qwen2.5-Math-PRM-7B rollouts.jsonl --out calibrated
    """
    from rewardvet.api.calibrate import calibrate

    return calibrate(
        model,
        data,
        out=out,
        method=method,
        policy=policy,
        folds=folds,
        max_loss=max_loss,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        lora_rank=lora_rank,
        lora_layers=lora_layers,
        overwrite=overwrite,
        dry_run=dry_run,
        **options,
    )
