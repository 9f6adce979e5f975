"""Writing a MODEL folder around any MODEL."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.redaction import hidden
from rewardvet.reward import Reward
from rewardvet.rewards.configured import Configured
from rewardvet.rewards.description import (
    FORMAT_VERSION,
    Description,
    locate,
    relocate,
    source_digest,
)
from rewardvet.rewards.function import FunctionReward
from rewardvet.rewards.function.importing import find_source, is_installed
from rewardvet.rewards.function.opening import source_of
from rewardvet.rewards.layers import layers
from rewardvet.rewards.loading import Model, load_reward
from rewardvet.rewards.names import DESCRIPTION_FILE, ModelName, exists, parse_model
from rewardvet.rewards.terms import is_sum, listed_terms
from rewardvet.runs.files import write_text


def describe_model(
    model: Model, options: ModelOptions, *, split: str | None = None, reward: Reward | None = None
) -> Description:
    """A MODEL and the options that decide its scores, in a form that holds in any directory.

    Call it before long work: it refuses a model that no file can name. If `reward`, the loaded
    MODEL, is given, its aggregation and Hub commit are stored even where the user chose none.
    """
    if isinstance(model, Configured) and model.origin:
        inner = describe_model(*model.origin, reward=model)
        return Description(
            model=inner, aggregate=options.aggregate, threshold=options.threshold, split=split
        )
    if is_sum(model):
        parts = [
            describe_model(term.model, term.options).model_copy(
                update={"name": term.name, "weight": term.weight}
            )
            for term in listed_terms(model, options)
        ]
        threshold = None if options.threshold is None else float(options.threshold)
        return Description(parts=parts, threshold=threshold, split=split)
    name = parse_model(str(model)) if isinstance(model, str | Path) else _name_of(model)
    if name.kind == "python" and not is_installed(str(path := find_source(name.name))):
        name = ModelName("python", str(path), function=name.function)

    aggregate, revision = options.aggregate, options.revision
    is_plain = name.kind != "recorded" and name.description_file() is None
    if is_plain and reward is None and name.kind != "python":
        reward = load_reward(model, options)
    if is_plain and reward is not None:
        # A function that has not been called yet may turn out to give no step scores.
        functions = [layer for layer in layers(reward) if isinstance(layer, FunctionReward)]
        if all(function.scores_steps for function in functions):
            aggregate = aggregate or reward.info.aggregate
        if not name.url and not exists(name.name):
            revision = next(filter(None, (layer.commit for layer in layers(reward))), revision)
    description = Description(
        model=str(name),
        format=options.format,
        aggregate=aggregate,
        threshold=None if options.threshold is None else float(options.threshold),
        split=split,
        dtype=options.dtype,
        revision=revision,
        digest=source_digest(name),
        settings=dict(options.settings),
        term_weights=[float(weight) for weight in options.weights],
    )
    return relocate(description, lambda path: locate(path, [Path.cwd()]))


def _name_of(function: Any) -> ModelName:
    """The file and name under which a function can be imported again."""
    source = source_of(function)
    if home := source.module or source.file:
        return ModelName("python", str(home), function=source.attribute)
    raise InputError(
        "A MODEL folder must name its model, and this object exists only in memory. Put the "
        "function in a file of its own, and give python:FILE.py:FUNCTION."
    )


def write_model_folder(
    folder: str | Path, description: Description, wrappers: Sequence[Mapping[str, Any]] = ()
) -> Path:
    """Write `model.toml`, with `wrappers` outside the description's own. Returns its path.

    Write the wrappers' files first: the folder is a MODEL once this file is there. Other files are
    referred to and not copied, so the folder may move with them or alone.
    """
    home = Path(folder).resolve()

    def relative(name: str) -> str:
        path = Path(name)
        if not path.is_absolute() or path.parts[:2] != home.parts[:2]:
            return name
        text = Path(os.path.relpath(path, home)).as_posix()
        return text if text.startswith("..") else f"./{text}"

    if _includes(description, home):
        raise InputError(f"{folder} is the MODEL itself. Give --out another folder.")
    table = relocate(description, relative).model_dump(exclude_defaults=True)
    table = {"format_version": FORMAT_VERSION, **table, "written_in": str(home)}
    if every := [*description.wrappers, *wrappers]:
        table["wrappers"] = every
    write_text(home / DESCRIPTION_FILE, tomli_w.dumps(_as_toml(table)))
    return Path(folder) / DESCRIPTION_FILE


def _includes(description: Description, home: Path) -> bool:
    if isinstance(description.model, str):
        path = parse_model(description.model).description_file()
        return path is not None and path.is_absolute() and path == home / DESCRIPTION_FILE
    inner = [description.model] if description.model else description.parts
    return any(_includes(each, home) for each in inner)


def _as_toml(value: Any) -> Any:
    """TOML has no null, no path and no numpy number, and a file is no place for a key."""
    if isinstance(value, Mapping):
        if isinstance(value.get("settings"), Mapping):
            value = {**value, "settings": hidden(value["settings"])}
        return {key: _as_toml(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_toml(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value
