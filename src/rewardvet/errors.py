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


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{module} is not installed. In your rewardvet checkout, run: pip install ".[{extra}]"'
        ) from error
