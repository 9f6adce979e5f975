from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rewardvet.cli.common import DATA, DATA_HELP, Overwrite, with_options

if TYPE_CHECKING:
    from rewardvet.api.result import Result

_MODEL = ("format", "aggregate", "threshold", "settings", "device", "dtype", "revision", "trust")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Training")


@with_options(*_MODEL, *DATA)
def command(
    base: Annotated[
        str,
        typer.Argument(
            metavar="BASE",
            help="A language model to give a PRM head, a reward model, judge:NAME, or a folder"
            " that train wrote.",
        ),
    ],
    data: Annotated[str | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None,
    out: Annotated[
        Path | None, typer.Option(help="The MODEL folder. By default a new one in runs/.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(
            help="Write a stock transformers checkpoint here. With no DATA, do only that."
        ),
    ] = None,
    overwrite: Overwrite = False,
    method: Annotated[
        Literal["lora", "head"], _option("NAME", "lora, or head for a head on a frozen backbone.")
    ] = "lora",
    labels: Annotated[
        Literal["auto", "steps", "values", "outcomes"],
        _option("KIND", "steps, values (Monte Carlo) or outcomes. auto takes the finest."),
    ] = "auto",
    epochs: Annotated[
        int | None, _option("N", "Passes over DATA. By default 1, or 20 for a head.")
    ] = None,
    batch_size: Annotated[
        int | None, _option("N", "Chains an update. By default 16, or 64 for a head.")
    ] = None,
    learning_rate: Annotated[
        float | None, _option("X", "The peak rate. By default 3e-4, or 2e-3 for a head.")
    ] = None,
    lora_rank: Annotated[int | None, _option("N", "The adapters' rank. By default 16.")] = None,
    lora_layers: Annotated[int | None, _option("N", "Adapt only the top N layers.")] = None,
    augment: Annotated[
        float,
        _option("SHARE", "First sentences as negatives, per chain. Master-RM uses 0.125."),
    ] = 0.0,
    holdout: Annotated[float, _option("SHARE", "The problems to keep for testing.")] = 0.1,
    checkpoint_every: Annotated[int, _option("N", "Updates between checkpoints.")] = 25,
    gradient_checkpointing: Annotated[
        bool,
        typer.Option(
            "--gradient-checkpointing",
            help="Run each layer again in the backward pass: less memory, more time.",
            rich_help_panel="Training",
        ),
    ] = False,
    **options: Any,
) -> "Result":
    """Train a step-level reward model or a judge.

    Example: rewardvet train HuggingFaceTB/SmolLM2-135M generated --method head --out my-prm
    """
    from rewardvet.api.train import train

    return train(
        base,
        data,
        out=out,
        export=export,
        overwrite=overwrite,
        method=method,
        labels=labels,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        lora_rank=lora_rank,
        lora_layers=lora_layers,
        augment=augment,
        holdout=holdout,
        checkpoint_every=checkpoint_every,
        gradient_checkpointing=gradient_checkpointing,
        **options,
    )
