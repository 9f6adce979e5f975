"""Reward models' formats, as data: how to build the ids, where to read them, and what is read."""

from rewardvet.models.formats.catalog import builtin_formats, get_format
from rewardvet.models.formats.layout import Layout, Unscorable
from rewardvet.models.formats.schema import Format

__all__ = ["Format", "Layout", "Unscorable", "builtin_formats", "get_format"]
