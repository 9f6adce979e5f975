"""Rewards around rewards. A `[[wrappers]]` table of kind "x" is served by `wrap` in x.py."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.reward import Reward


@dataclass(frozen=True, slots=True)
class WrapperContext:
    """What a wrapper may need beside its own table.

    `folder` holds the TOML file and the wrapper's files. `load` opens another MODEL that the table
    names: relative to `folder`, and under the same rule of trust.
    """

    folder: Path
    options: ModelOptions
    load: Callable[[str], Reward]


def apply_wrapper(reward: Reward, table: Mapping[str, Any], context: WrapperContext) -> Reward:
    """Wrap a reward as one `[[wrappers]]` table says."""
    from pydantic import ValidationError

    from rewardvet.rewards.description import first_fault

    config = dict(table)
    kind = config.pop("kind")
    name = kind.replace("-", "_")
    known = sorted(module.name for module in pkgutil.iter_modules(__path__))
    wrap = name in known and getattr(import_module(f"{__name__}.{name}"), "wrap", None)
    if not wrap:
        raise InputError(
            f"{context.folder}: unknown wrapper {kind!r}. Correct its kind, or upgrade rewardvet."
        )
    try:
        return wrap(reward, config, context)
    except ValidationError as error:
        raise InputError(
            f"{context.folder}: wrapper {kind}: {first_fault(error)}. Correct its table."
        ) from error
