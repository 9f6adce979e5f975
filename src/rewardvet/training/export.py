"""Write a trained model as a stock transformers checkpoint, with its adapter merged in."""

import copy
from pathlib import Path
from typing import Any

import torch
import transformers

from rewardvet.errors import InputError
from rewardvet.rewards.description import Description
from rewardvet.rewards.folders import write_model_folder
from rewardvet.rewards.formats.catalog import builtin_formats
from rewardvet.rewards.names import DESCRIPTION_FILE
from rewardvet.runs.files import make_folder
from rewardvet.training.base import Base
from rewardvet.training.prm import PrmLearner


def check_export(base: Base, folder: Path, *, overwrite: bool) -> None:
    """Refuse an export that cannot work, before the training and not after it."""
    learner = base.learner
    if folder.resolve() == learner.checkpoint.folder:
        raise InputError(f"{folder} holds the base model. Give --export another folder.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        is_export = (folder / DESCRIPTION_FILE).is_file() and (folder / "config.json").is_file()
        if not (overwrite and is_export):
            remedy = "another folder, or add --overwrite" if is_export else "a new folder"
            raise InputError(f"{folder} is not empty. Give --export {remedy}.")
    if isinstance(learner, PrmLearner) and learner.has_own_head:
        _classifier(learner)


def export_model(base: Base, folder: Path) -> str:
    """Returns the transformers class that loads it. A `model.toml` beside it keeps the settings."""
    learner, info = base.learner, base.info
    model = learner.network(merged=True)
    make_folder(folder)
    if isinstance(learner, PrmLearner):
        tokenizer, format = learner.model.layout.encoder.tokenizer, learner.model.format
        model = _filled(learner, model) if learner.has_own_head else learner.language_model
        name = format.name if format.name in builtin_formats() else "trl"
        stock = builtin_formats()[name].model_dump()
        keys = format.model_dump(exclude={"name", "examples", "threshold", "aggregate"})
        settings = {key: value for key, value in keys.items() if value != stock[key]}
        description = Description(model="./", format=name, settings=settings)
    else:
        tokenizer = learner.checkpoint.tokenizer
        settings = learner.settings() | {"prompt": learner.keep_prompt(folder)}
        description = Description(model="judge:./", format=info.format, settings=settings)

    for stale in [*folder.glob("model*.safetensors*"), folder / DESCRIPTION_FILE]:
        stale.unlink(missing_ok=True)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    kept = {"aggregate": info.aggregate, "threshold": info.threshold, "split": info.split}
    write_model_folder(folder, description.model_copy(update=kept))
    return type(model).__name__


def _classifier(learner: PrmLearner) -> Any:
    """An empty stock classifier whose head has the names of the format's."""
    format, config = learner.model.format, copy.deepcopy(learner.checkpoint.config)
    config.num_labels = format.outputs
    mapping = getattr(transformers, f"MODEL_FOR_{_snake(format.stock_class)}_MAPPING", {})
    if type(config) in mapping:
        with torch.device("meta"):
            model = mapping[type(config)](config)
        if len(format.layers) == 1 and len(_heads(model)) == 1:
            return model
    raise InputError(
        f"transformers has no stock class for a {config.model_type} model with the head of the "
        f"format {format.name}. Leave out --export, and use the MODEL folder or `rewardvet serve`."
    )


def _snake(stock_class: str | None) -> str:
    return str(stock_class).replace("Classification", "_CLASSIFICATION").upper()


def _heads(model: Any) -> list[str]:
    return [name for name, part in model.named_children() if isinstance(part, torch.nn.Linear)]


def _filled(learner: PrmLearner, backbone: Any) -> Any:
    model, last = _classifier(learner), learner.model.head.last
    [name] = _heads(model)
    setattr(model, model.base_model_prefix, backbone)
    setattr(model, name, last)
    return model
