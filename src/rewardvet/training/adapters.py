"""LoRA adapters on the upper layers of any transformers model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from rewardvet.errors import InputError

# "model.layers.11.mlp.up_proj" is in layer 11 of the stack "model.layers".
_LAYER = re.compile(r"(.*?)\.(\d+)\.")


@dataclass(frozen=True, slots=True)
class Lora:
    """Adapters on every linear map of the top `layers` layers (of each stack), or of all.

    Gradients stop at the lowest adapter, so fewer layers train faster and in less memory.
    """

    rank: int = 16
    layers: int | None = None

    def __post_init__(self) -> None:
        for flag, value in (("--lora-rank", self.rank), ("--lora-layers", self.layers)):
            if value is not None and value < 1:
                raise InputError(f"{flag} is {value}: give a positive number")


def add_lora(model: torch.nn.Module, lora: Lora, *, seed: int) -> Any:
    """Freeze `model` and give it float32 adapters, in place, that start by changing nothing.

    Go on calling `model`. The result is peft's wrapper, for `save_pretrained` and
    `merge_and_unload`.
    """
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(
        r=lora.rank, lora_alpha=2 * lora.rank, target_modules=_targets(model, lora.layers)
    )
    torch.manual_seed(seed)
    return get_peft_model(model, config)


def continue_lora(model: torch.nn.Module, folder: Path) -> Any:
    """Like `add_lora`, but with the shape and the weights of a saved adapter."""
    from peft import PeftConfig, get_peft_model

    config = PeftConfig.from_pretrained(str(folder))
    config.base_model_name_or_path, config.inference_mode = None, False
    adapted = get_peft_model(model, config)
    report = adapted.load_adapter(str(folder), "default", is_trainable=True)
    if wrong := report.missing_keys or report.unexpected_keys:
        raise InputError(f"{folder} is not an adapter for this model: {wrong[0]} does not fit")
    return adapted


def save_lora(adapted: Any, folder: Path) -> None:
    # As a set they would be written in any order, and equal adapters would not share a cache.
    config = adapted.peft_config["default"]
    if isinstance(config.target_modules, set):
        config.target_modules = sorted(config.target_modules)
    # Left to decide about embeddings, peft asks the Hub for the base model's config.
    adapted.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # a model card with nothing filled in


def trainable(**modules: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    """The parameters that take gradients, by name."""
    return {
        f"{prefix}.{name}": weight
        for prefix, module in modules.items()
        for name, weight in module.named_parameters()
        if weight.requires_grad
    }


def _targets(model: torch.nn.Module, layers: int | None) -> list[str]:
    from transformers.pytorch_utils import Conv1D

    places = {
        name: (match[1], int(match[2]))
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and (match := _LAYER.match(name))
    }
    if not places:
        raise InputError(f"{type(model).__name__} has no layers to adapt: train a head alone")
    top: dict[str, int] = {}
    for stack, layer in places.values():
        top[stack] = max(layer, top.get(stack, 0))
    return [
        name
        for name, (stack, layer) in places.items()
        if layers is None or layer > top[stack] - layers
    ]
