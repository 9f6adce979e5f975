"""Find out whether a reward model can be gamed before you train against it.

Each command of the command line is a function here, with the same options as keywords.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rewardvet.chain import Chain, Variant
from rewardvet.errors import InputError, RewardvetError, RunError
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.version import __version__

if TYPE_CHECKING:
    from rewardvet.api.result import Result

_COMMANDS = (
    "audit bench cache calibrate check data harden household inject perturb report sample score"
    " serve solve train"
).split()
# Imported on first use, so that `import rewardvet` and `--help` stay quick.
_HOMES = {name: f"rewardvet.api.{name}" for name in _COMMANDS} | {"Result": "rewardvet.api.result"}

__all__ = [
    "Chain",
    "InputError",
    "Result",
    "Reward",
    "RewardInfo",
    "RewardvetError",
    "RunError",
    "Score",
    "Variant",
    "__version__",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rewardvet' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
