"""What the commands share: their common options, and how a run starts and ends.

A command takes the fields of `ModelOptions` and `DataOptions` as keywords, in `**options`.
"""

import dataclasses
import json
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rewardvet.api.result import Result
from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.redaction import hidden, remember
from rewardvet.reward import Reward, RewardInfo
from rewardvet.runs.files import write_text
from rewardvet.runs.folder import FORMAT_VERSION, finish_run, scratch

Model = str | Path | Reward | Callable[..., Any] | Sequence[Any] | Mapping[str, Any]
Data = str | Path | Iterable[Chain | Mapping[str, Any]]

LEAST_BUDGET = 50

_MODEL_KEYS = {field.name for field in dataclasses.fields(ModelOptions)}
_DATA_KEYS = {field.name for field in dataclasses.fields(DataOptions)}


def parse_options(options: Mapping[str, Any]) -> tuple[ModelOptions, DataOptions]:
    """The common options of a command that takes a model and data."""
    model = {key: value for key, value in options.items() if key in _MODEL_KEYS}
    rest = {key: value for key, value in options.items() if key not in _MODEL_KEYS}
    return model_options(model), data_options(rest)


def model_options(options: Mapping[str, Any]) -> ModelOptions:
    parsed = ModelOptions(**_given(options, _MODEL_KEYS))
    remember(parsed.settings)
    return parsed


def data_options(options: Mapping[str, Any]) -> DataOptions:
    parsed = DataOptions(**_given(options, _DATA_KEYS))
    if parsed.limit is not None and parsed.limit < 1:
        raise InputError(f"--limit is {parsed.limit}. It counts groups, so give 1 or more.")
    if parsed.seed < 0:
        raise InputError(f"--seed is {parsed.seed}. Give 0 or more.")
    return parsed


def _given(options: Mapping[str, Any], known: set[str]) -> dict[str, Any]:
    if unknown := sorted(options.keys() - known):
        raise InputError(f"This command has no option {', '.join(map(repr, unknown))}.")
    return {key: value for key, value in options.items() if value is not None}


def with_splitter_of(reward: Reward, options: DataOptions) -> DataOptions:
    """Split as the MODEL folder was made to, unless the user chose a splitter."""
    if options.split == "auto" and reward.info.split:
        return dataclasses.replace(options, split=reward.info.split)
    return options


def resumable(options: ModelOptions, folder: Path) -> ModelOptions:
    """With the cache off, keep scores in the run folder until it is finished."""
    if options.cache is False:
        return dataclasses.replace(options, cache=scratch(folder) / "scores.sqlite")
    return options


def describe_reward(info: RewardInfo) -> dict[str, Any]:
    """The `model` entry of a result or a manifest."""
    lists = {"terms": [list(term) for term in info.terms], "unaudited": list(info.unaudited)}
    return dataclasses.asdict(info) | lists


def spec_of(given: object) -> str | None:
    """A MODEL or DATA as it would be written in a command, if it can be."""
    return str(given) if isinstance(given, str | Path) else None


def flags_of(options: ModelOptions | DataOptions) -> str:
    """The flags that give the same model or the same reading of DATA, for a suggested command."""
    words: list[str] = []
    for field in dataclasses.fields(options):
        value, flag = getattr(options, field.name), f"--{field.name.replace('_', '-')}"
        if isinstance(value, Mapping):
            flag = {"settings": "--set", "columns": "--column"}[field.name]
            for key, item in (hidden(value) if flag == "--set" else value).items():
                text = item if isinstance(item, str | Path) else json.dumps(item, default=str)
                words += [flag, f"{key}={text}"]
        elif field.name == "weights":
            words += [f"--weight={weight}" for weight in value]
        elif value != field.default and field.name not in ("cache", "limit"):
            words += [flag] if value is True else [flag, str(value)]
    return "".join(f" {shlex.quote(word)}" for word in words)


def finish(
    command: str,
    values: Mapping[str, Any],
    *,
    folder: Path | None = None,
    file: str | Path | None = None,
    rows: Sequence[Mapping[str, Any]] | None = None,
) -> Result:
    """Make the result. A run `folder` also gets the report, the summary and `result.json`."""
    path = folder or (None if file is None else Path(file))
    head = {"format_version": FORMAT_VERSION, "command": command}
    result = Result({**head, **values, "out": None if path is None else str(path)}, path, rows)
    if folder is not None:
        write_report(result, folder)
        finish_run(folder, dict(result))
    return result


def write_report(result: Result, folder: Path) -> None:
    write_text(folder / "report.html", result.to_html())
    write_text(folder / "summary.md", result.to_markdown())
