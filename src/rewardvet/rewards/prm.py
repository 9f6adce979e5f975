"""Open a discriminative reward model: a PRM or an outcome model, here or on a server."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rewardvet.errors import InputError
from rewardvet.inference.checkpoint import Checkpoint, open_checkpoint
from rewardvet.options import ModelOptions
from rewardvet.progress import log
from rewardvet.rewards.formats.base import FormatModel
from rewardvet.rewards.formats.catalog import get_format, known_model, recognize
from rewardvet.rewards.formats.local import LocalModel, LocalSettings, open_local
from rewardvet.rewards.formats.schema import Format, explain, parse_format
from rewardvet.rewards.formats.served import ServedSettings, open_served
from rewardvet.rewards.preflight import Check

__all__ = ["LocalModel", "load"]

Settings = TypeVar("Settings", bound=BaseModel)

_TEXT_KEYS = ("separator", "between")


def load(name: str, url: str | None, options: ModelOptions) -> FormatModel:
    """`options.settings` may change any key of the format. See docs/formats.md."""
    given = dict(options.settings)
    keys = {key: given.pop(key) for key in options.settings if key in Format.model_fields}
    source = given.pop("tokenizer", None)
    if url is None:
        return _load_local(name, options, keys, source, _settings(LocalSettings, given, name))

    if options.dtype or options.device:  # no error: another part of the MODEL may run here
        log.warning("%s runs on a server, so --device and --dtype do not reach it.", name)
    settings = _settings(ServedSettings, given, f"{name}@{url}")
    try:
        checkpoint = open_checkpoint(
            str(source or name), replace(options, device="cpu", dtype=None)
        )
    except InputError as error:
        raise InputError(
            f"{error} For a served model, --set tokenizer=NAME says where its config and "
            "tokenizer are."
        ) from error
    known = known_model(name) or known_model(checkpoint.name)
    format, vocabulary, notes = _choose(checkpoint, known, options, keys, None, is_served=True)
    model = open_served(name, url, checkpoint, format, options, settings, vocabulary=vocabulary)
    model.notes += notes
    return model


def _load_local(
    name: str, options: ModelOptions, keys: dict[str, Any], source: Any, settings: LocalSettings
) -> LocalModel:
    checkpoint = open_checkpoint(name, options)
    known = known_model(name)
    if settings.adapter or settings.head:
        keys = {"examples": ()} | keys  # published for other weights
    format, vocabulary, notes = _choose(checkpoint, known, options, keys, source, is_served=False)
    is_known = bool(checkpoint.commit and known and known[0] == format.name)
    model = open_local(
        checkpoint, format, options, settings, vocabulary=vocabulary, is_known=is_known
    )
    model.notes += notes
    return model


def _choose(
    checkpoint: Checkpoint,
    known: tuple[str, dict[str, Any]] | None,
    options: ModelOptions,
    keys: Mapping[str, Any],
    source: Any,
    *,
    is_served: bool,
) -> tuple[Format, Checkpoint | None, list[Check]]:
    """The format, the checkpoint that holds its tokenizer if another does, and what was assumed."""
    notes, own = [], {}
    if known and options.format in (None, known[0]):
        format, own = get_format(known[0]), known[1]
    elif options.format:
        format = get_format(options.format)
    else:
        format = recognize(checkpoint, has_weights=not is_served or checkpoint.has_weights_here)
        if format.stock_class == "TokenClassification" and "separator" not in keys:
            detail = (
                f"A token classifier does not record its step separator, so TRL's default "
                f"{format.separator!r} is assumed. Confirm it with --format trl, or give the one "
                "that it was trained with: --set separator=TEXT."
            )
            log.warning("%s: %s", checkpoint.name, detail)
            notes.append(Check("format", "warn", detail))
    default_source = own.pop("tokenizer", None)
    source = source or default_source
    # A shell passes \n as two characters.
    keys = {k: str(v).replace("\\n", "\n") if k in _TEXT_KEYS else v for k, v in keys.items()}
    format = parse_format(format.model_dump() | own | keys, f"{checkpoint.name}: --set")
    vocabulary = open_checkpoint(str(source), ModelOptions(device="cpu")) if source else None
    return format, vocabulary, notes


def _settings(schema: type[Settings], given: Mapping[str, Any], place: str) -> Settings:
    if unknown := sorted(given.keys() - schema.model_fields.keys()):
        raise InputError(
            f"{place} has no setting {unknown[0]!r}. Choose from {', '.join(schema.model_fields)}, "
            "tokenizer, and the keys of a format in docs/formats.md."
        )
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{place}: setting {explain(error)}.") from error
