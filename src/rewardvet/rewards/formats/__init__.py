"""Reward models' formats, as data: how to build the ids, where to read them, and what is read."""

from rewardvet.rewards.formats.catalog import builtin_formats, get_format
from rewardvet.rewards.formats.layout import TokenLayout, Unscorable
from rewardvet.rewards.formats.schema import Format

__all__ = ["Format", "TokenLayout", "Unscorable", "builtin_formats", "get_format"]
