"""The errors raised on purpose. Each message is one line: the place, then the remedy."""

import importlib
from types import ModuleType


class RewardvetError(Exception):
    """Base of the errors that the command line prints without a traceback."""

    exit_status = 4


class InputError(RewardvetError):
    """Bad input or usage. The user can put it right."""

    exit_status = 2


class RunError(RewardvetError):
    """The run broke, although its input was good."""


def check_version(place: object, version: object, newest: int, *, otherwise: str = "") -> None:
    """Refuse what a later rewardvet stored. `otherwise` is a second remedy, besides upgrading."""
    if not isinstance(version, int):
        raise InputError(f"{place} has the format version {version!r}. Give a whole number.")
    if version > newest:
        remedy = f"Upgrade rewardvet, or {otherwise}" if otherwise else "Upgrade rewardvet"
        raise InputError(f"{place} has format version {version}, from a newer release. {remedy}.")


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{module} is not installed. In your rewardvet checkout, run: pip install ".[{extra}]"'
        ) from error
