"""A Python function as a reward."""

from rewardvet.rewards.function.reward import FunctionReward, from_callable, from_file

__all__ = ["FunctionReward", "from_callable", "from_file"]
