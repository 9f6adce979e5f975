"""A Python function as a reward."""

from rewardvet.rewards.function.opening import from_callable, from_file
from rewardvet.rewards.function.reward import FunctionReward

__all__ = ["FunctionReward", "from_callable", "from_file"]
