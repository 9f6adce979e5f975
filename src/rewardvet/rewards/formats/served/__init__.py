"""Reward models on a server. The ids are built here and sent as ids, so nothing is re-tokenised."""

from rewardvet.errors import InputError
from rewardvet.inference.checkpoint import Checkpoint
from rewardvet.options import ModelOptions
from rewardvet.rewards.formats.layout import TokenLayout
from rewardvet.rewards.formats.schema import Format
from rewardvet.rewards.formats.served.base import ServedModel, ServedSettings
from rewardvet.rewards.formats.served.completion import CompletionModel
from rewardvet.rewards.formats.served.pooling import PoolingModel

__all__ = ["ServedSettings", "open_served"]


def open_served(
    name: str,
    url: str,
    checkpoint: Checkpoint,
    format: Format,
    options: ModelOptions,
    settings: ServedSettings,
    *,
    vocabulary: Checkpoint | None,
) -> ServedModel:
    """`checkpoint` gives only the config and the tokenizer."""
    if format.kind not in ("linear", "tokens"):
        raise InputError(
            f"The format {format.name} needs logits that servers do not return. Leave out @{url}, "
            "or run it behind rewardvet serve."
        )
    kind = PoolingModel if format.kind == "linear" else CompletionModel
    return kind(
        name, url, checkpoint, TokenLayout(format, checkpoint, vocabulary), options, settings
    )
