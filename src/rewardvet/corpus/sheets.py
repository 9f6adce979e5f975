"""CSV for people to open in a spreadsheet, where text that looks like a formula must stay text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")


def sheet_text(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> str:
    """The rows as CSV, to be saved as UTF-8 with no newline translation.

    Lists and objects become JSON, and None an empty cell. The byte-order mark makes Excel read
    UTF-8. `load_data` and `read_rows` undo the guard on formulas.
    """
    rows = list(rows)
    if columns is None:
        columns = list(dict.fromkeys(name for row in rows for name in row))
    out = io.StringIO(newline="")
    writer = csv.writer(out)
    writer.writerow(map(guard_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return "\ufeff" + out.getvalue()


def guard_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return "'" + text if _needs_guard(text) else text


def unguard_cell(text: str) -> str:
    """The inverse of `guard_cell`."""
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return guard_cell(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
