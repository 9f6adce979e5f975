"""A Python function as a reward."""

from rewardvet.models.function.reward import FunctionReward, from_callable, from_file

__all__ = ["FunctionReward", "from_callable", "from_file"]
