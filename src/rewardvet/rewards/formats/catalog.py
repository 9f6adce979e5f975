"""Find a format: by name, in a user's TOML file, by Hub id, or from a checkpoint's contents."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from rewardvet.errors import InputError, check_version
from rewardvet.inference.checkpoint import Checkpoint
from rewardvet.rewards.formats.schema import FORMAT_VERSION, Format, Record, parse_format


class Match(Record):
    by_weights: bool = False
    architectures: tuple[str, ...] = ()
    model_type: str | None = None
    config_key: str | None = None


@cache
def _entries() -> dict[str, dict[str, Any]]:
    return tomllib.loads((resources.files(__package__) / "builtin.toml").read_text("utf-8"))


@cache
def builtin_formats() -> dict[str, Format]:
    formats: dict[str, Format] = {}
    for name, entry in _entries().items():
        keys = {key: value for key, value in entry.items() if key not in ("ids", "match")}
        formats[name] = _extended({"name": name} | keys, formats, name)
    return formats


def get_format(name: str) -> Format:
    """A built-in format, or the one in a TOML file."""
    formats = builtin_formats()
    if name in formats:
        return formats[name]
    if not name.endswith(".toml"):
        raise InputError(f"--format {name}: use one of {', '.join(formats)}, or a TOML file.")
    try:
        keys = tomllib.loads(Path(name).expanduser().read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"--format {name}: cannot read it as TOML: {error}.") from error
    check_version(name, keys.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    if str(keys.get("reference")).startswith(("./", "../")):
        keys["reference"] = str(Path(name).expanduser().parent / keys["reference"])
    return _extended({"name": Path(name).stem} | keys, formats, name)


def _extended(keys: dict[str, Any], formats: Mapping[str, Format], place: str) -> Format:
    base = keys.pop("extends", None)
    if base is not None and str(base) not in formats:
        raise InputError(f"{place}: extends {base!r} is not one of {', '.join(formats)}.")
    return parse_format((formats[base].model_dump() if base else {}) | keys, place)


def known_model(name: str) -> tuple[str, dict[str, Any]] | None:
    """The format of a Hub id, and the keys in which that checkpoint differs from it."""
    for format_name, entry in _entries().items():
        for known, keys in entry.get("ids", {}).items():
            if known.lower() == name.lower():  # as the Hub compares them
                return format_name, dict(keys)
    return None


def recognize(checkpoint: Checkpoint, *, has_weights: bool = True) -> Format:
    """The one format that fits the config and the weight names. Otherwise, ask for --format."""
    config, by_weights, by_architecture = checkpoint.raw_config, [], []
    for name, format in builtin_formats().items():
        match = Match(**_entries()[name].get("match", {}))
        if match.model_type not in (None, config.get("model_type")):
            continue
        if match.config_key is not None and match.config_key not in config:
            continue
        if match.by_weights and has_weights and _has_head(checkpoint, format):
            by_weights.append(format)
        elif any(each.endswith(match.architectures) for each in checkpoint.architectures) and (
            format.stock_class is None or checkpoint.config.num_labels == format.outputs
        ):
            by_architecture.append(format)
    candidates = by_weights or by_architecture
    if len(candidates) != 1:
        raise InputError(f"{checkpoint.name}: {_advice(checkpoint, candidates)}")
    return candidates[0]


def _has_head(checkpoint: Checkpoint, format: Format) -> bool:
    names = [f"{layer}.weight" for layer in format.layers]
    if not checkpoint.weight_names.issuperset(names):
        return False
    return len(checkpoint.tensors(names[-1:])[names[-1]]) == format.outputs


def _advice(checkpoint: Checkpoint, candidates: list[Format]) -> str:
    kind = "".join(checkpoint.architectures[:1])
    if candidates:
        return f"it fits {' and '.join(f.name for f in candidates)}. Choose one with --format."
    if kind.endswith("ForSequenceClassification"):
        return (
            f"this classifier has {checkpoint.config.num_labels} labels. Say which is the reward, "
            "as in --format sequence-classifier --set normalize=softmax --set weights=[0,1]."
        )
    if kind.endswith("ForTokenClassification"):
        return (
            f"a token classifier with {checkpoint.config.num_labels} labels does not say how its "
            "steps are written. Give --format math-minos (one label), or --format FILE.toml."
        )
    if kind.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")):
        names = [name for name, format in builtin_formats().items() if format.kind != "linear"]
        return (
            f"a language model does not say how it gives rewards. Give --format {'|'.join(names)} "
            "or a TOML file, or put judge:, critic: or likelihood: before its name."
        )
    return (
        f"no format is known for {kind or 'this checkpoint'}. "
        f"Give --format {'|'.join(builtin_formats())} or a TOML file."
    )
