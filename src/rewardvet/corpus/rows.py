"""A row of a file, the limits on it, and the error that a bad one raises."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

MOST_ROW_CHARACTERS = 16 * 2**20
MOST_NESTING = 64
MOST_STEPS = 10_000

TOO_LARGE = f"the row is over the limit of {MOST_ROW_CHARACTERS // 2**20} MB"
TOO_DEEP = f"the row is nested more than {MOST_NESTING} levels deep"

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")

Warnings = Counter[str]


class RowError(Exception):
    """What is wrong with one row. The loader adds the place and the remedy."""


class TableCells(dict[str, str]):
    """A row of CSV or TSV, where a missing value has to be spelled as text."""


class RawRow(NamedTuple):
    """`fields` is a RowError where the row could not be parsed, so that reading can go on."""

    place: str
    fields: Mapping[str, Any] | RowError


def bad_field(name: str, fault: str) -> RowError:
    return RowError(f"field {shown(name)} {fault}")


def shown(value: object) -> str:
    """A value for a message: short, on one line, with no control characters."""
    text = repr(value[:80] if isinstance(value, str | list) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def whole_characters(value: Any, text: str) -> Any:
    """The value parsed from JSON `text`, with any half of a surrogate pair replaced.

    A response that was cut off inside an emoji leaves one, and it cannot be saved or tokenized.
    """
    if not _SURROGATE_ESCAPE.search(text):
        return value
    mended, count = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
    return json.loads(mended) if count else value


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
